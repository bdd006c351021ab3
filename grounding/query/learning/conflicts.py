"""Which verdicts stand where several speak of one hit: the later line's."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from grounding.geometry import iou
from grounding.labels.reading import Label
from grounding.query.learning.verdicts import Verdict
from grounding.stgrn.tubes.joining import SAME_OBJECT_IOU

_BOXES_COMPARED = 9


def standing(verdicts: Sequence[Verdict]) -> tuple[list[Verdict], list[Verdict]]:
    """Those that stand, in order, and those that a later one contradicts. Repeats count once."""
    kept, contradicted = [], []
    later: dict[str, list[Label]] = defaultdict(list)
    for verdict in {verdict.digest: verdict for verdict in reversed(verdicts)}.values():
        label, others = verdict.label, later[verdict.content_hash]
        rival = next((other for other in others if _replaces(other, label)), None)
        if rival is None:
            kept.append(verdict)
            others.append(label)
        elif bool(rival.span_s) != bool(label.span_s):
            contradicted.append(verdict)
    return kept[::-1], contradicted[::-1]


def _replaces(new: Label, old: Label) -> bool:
    if not (new.span_s or old.span_s):
        return False  # two wrong ones may cover different ground
    first, second = (label.span_s or label.range_s for label in (new, old))
    start_s, end_s = max(first[0], second[0]), min(first[1], second[1])
    if end_s - start_s <= min(first[1] - first[0], second[1] - second[0]) / 2:
        return False
    if len(new.boxes) and len(old.boxes):
        times_s = np.linspace(start_s, end_s, _BOXES_COMPARED)
        return bool(iou(new.boxes_at(times_s), old.boxes_at(times_s)).mean() > SAME_OBJECT_IOU)
    # A wrong box leaves room for the thing to be elsewhere in the picture.
    return not any(len(label.boxes) and not label.span_s for label in (new, old))
