"""Visual Genome's relationships, from which the paper trains its relation classifier."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from grounding.errors import InputError
from grounding.labels.reading import BadRecords
from grounding.labels.vidstg import Relation, read_json
from grounding.stgrn.config import NO_RELATION
from grounding.training.config import VisualGenome


def read_genome(settings: VisualGenome, bad: BadRecords) -> dict[Path, list[tuple[int, Relation]]]:
    """Each image's relations among the 50 commonest predicates, numbered by how common they are."""
    images = {path.stem: path for path in Path(settings.images).rglob("*.jpg")}
    records = read_json(Path(settings.relationships))
    if not isinstance(records, list):
        raise InputError(
            f"{settings.relationships} is not Visual Genome's relationships.json, which holds a "
            "list."
        )
    found: dict[Path, list[Relation]] = {}
    for number, record in enumerate(records[: settings.limit]):
        try:
            relations = [
                Relation(
                    _box(item["subject"]),
                    " ".join(item["predicate"].lower().split()),
                    _box(item["object"]),
                )
                for item in record["relationships"]
            ]
            found[images[str(record["image_id"])]] = relations
        except (KeyError, TypeError, AttributeError) as error:
            bad.add(
                f"{Path(settings.relationships).name} record {number}", f"no field or image {error}"
            )
    counts = Counter(relation.predicate for relations in found.values() for relation in relations)
    numbers = {name: number for number, (name, _) in enumerate(counts.most_common(NO_RELATION))}
    return {
        image: kept
        for image, relations in found.items()
        if (kept := [(numbers[r.predicate], r) for r in relations if r.predicate in numbers])
    }


def _box(thing: dict[str, Any]) -> NDArray[np.float64]:
    return np.array(
        [[0, thing["x"], thing["y"], thing["x"] + thing["w"], thing["y"] + thing["h"]]], float
    )
