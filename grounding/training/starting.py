"""The model that training starts from: fresh, or a checkpoint widened for new data."""

import logging
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch

from grounding.errors import InputError
from grounding.language.values import Token
from grounding.language.vocabulary import RESERVED_IDS, Vocabulary
from grounding.stgrn.checkpoint import load_checkpoint
from grounding.stgrn.config import FEATURES_VERSION
from grounding.stgrn.default import DEFAULT_CHECKPOINT
from grounding.stgrn.network.model import STGRN
from grounding.training.config import TrainingConfig

_FIXED_BY_CHECKPOINT = (
    "width",
    "frame_width",
    "word_width",
    "layers",
    "clip_widths",
    "evidence",
    "subgraphs",
    "explicit",
    "query",
)
log = logging.getLogger(__name__)


def named_checkpoint(name: str) -> Path:
    return DEFAULT_CHECKPOINT if name == "default" else Path(name)


def starting_model(
    config: TrainingConfig, words: Mapping[str, Token], *, appearance: int, trust: float
) -> STGRN:
    """`words` are those to give embeddings. The keywords are the data's defaults for the config."""
    torch.manual_seed(config.schedule.seed)
    asked = config.model.model_dump(exclude_unset=True)
    if asked.get("appearance", appearance) not in (0, appearance):
        raise InputError(
            f"model.appearance is {asked['appearance']}, but the regions have {appearance} "
            "features."
        )
    settings = {
        "appearance": appearance,
        "trust": trust,
        "features_version": FEATURES_VERSION,
        "vocabulary": tuple(sorted(words)),
    } | asked
    if config.start_from:
        model = _widened(load_checkpoint(named_checkpoint(config.start_from)), settings, words)
    else:
        model = STGRN(config.model.model_copy(update=settings))
    if config.glove:
        _load_glove(model, Path(config.glove))
    return model


def _widened(old: STGRN, settings: dict[str, object], words: Mapping[str, Token]) -> STGRN:
    """It answers as before: new inputs get zero weights, and new words their class's embedding.

    Heads that are to be trusted more are made smaller by as much.
    """
    for name in (*_FIXED_BY_CHECKPOINT, *(["appearance"] if old.config.appearance else [])):
        if settings.get(name, getattr(old.config, name)) != getattr(old.config, name):
            raise InputError(
                f"model.{name} is {settings[name]}, but the checkpoint's is "
                f"{getattr(old.config, name)}."
            )
    added = sorted(words.keys() - set(old.config.vocabulary))
    model = STGRN(
        old.config.model_copy(update=settings | {"vocabulary": (*old.config.vocabulary, *added)})
    )
    weights = {name: torch.zeros_like(value) for name, value in model.state_dict().items()}
    for name, value in old.state_dict().items():
        weights[name][tuple(map(slice, value.shape))] = value
    table, before = weights["sentences.embedding.weight"], Vocabulary(old.config.vocabulary)
    for row, word in enumerate(added, len(table) - len(added)):
        table[row] = table[before.id_of(words[word])]
    model.load_state_dict(weights)
    if old.config.evidence and old.config.trust < model.config.trust:
        model.scale_heads(old.config.trust / model.config.trust)
    return model


def _load_glove(model: STGRN, path: Path) -> None:
    rows = {word: RESERVED_IDS + place for place, word in enumerate(model.config.vocabulary)}
    table, width, found = model.sentences.embedding.weight.data, model.config.word_width, 0
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            for number, line in enumerate(file, 1):
                word, _, rest = line.partition(" ")
                values = rest.split()
                if word not in rows or len(values) == width + 1:  # a few "words" hold a space
                    continue
                if len(values) != width:
                    raise InputError(
                        f"{path} line {number} has {len(values)} numbers; model.word_width is "
                        f"{width}."
                    )
                table[rows[word]] = torch.from_numpy(np.array(values, np.float32))
                found += 1
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read the word vectors {path}: {error}.") from error
    log.warning("%s has vectors for %d of the %d words", path.name, found, len(rows))
