"""Fitting a bundle's score to other pretrained models: one gain and one bias for its logit.

Two numbers carry over to sentences that were not labelled, and cannot change a ranking much.
"""

import os
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from grounding.bundles.default import StepDisplay
from grounding.bundles.fetching import fetch_bundle
from grounding.bundles.manifest import MANIFEST, Bundle, hash_of
from grounding.bundles.texts import load_text_encoders
from grounding.choices import Preset
from grounding.errors import GroundingError, InputError
from grounding.geometry import Floats
from grounding.index.local import LocalIndexer
from grounding.io.storage import Location
from grounding.labels.reading import BadRecords, read_labels
from grounding.language.reading import read_sentence
from grounding.query.learning.examples import ScoredVideo, extent_of
from grounding.query.learning.fitting import Example
from grounding.query.learning.verdicts import Notes, Verdict, Verdicts
from grounding.query.learning.videos import source_videos
from grounding.query.models import ChosenModel
from grounding.regions import LogitScale
from grounding.stgrn.evidence.encoding import encode_sentences
from grounding.video.finding import find_videos
from grounding.video.segments import SEGMENT_S

_LEAST_OF_A_KIND, _FOLDS = 5, 3
_PRIOR_SPREADS = np.array([0.5, 2.0])  # of the gain's logarithm, and of the bias


@dataclass(frozen=True, slots=True)
class Rates:
    found: float
    false_alarms: float


@dataclass(frozen=True, slots=True)
class Calibrated:
    right: int
    wrong: int
    before: Rates
    after: Rates  # cross-validated by video


def calibrate(
    name: str, labels: str, sources: Sequence[str], index: str | None, display: StepDisplay
) -> Calibrated:
    """Rewrites the bundle's manifest. Its entries in an index stay valid."""
    stored = fetch_bundle(place := Location.parse(name))
    manifest = stored.manifest
    if manifest.has_default_models or not manifest.model.evidence:
        raise InputError(
            f"{name} has the default models or takes no evidence, so there is nothing to calibrate."
        )
    config = manifest.model.model_copy(update={"calibration": None, "score_heads": ()})
    plain = Bundle(stored.folder, manifest.model_copy(update={"model": config}))
    model = ChosenModel(plain, place, training_free=False, stride=config.stride)
    with tempfile.TemporaryDirectory() as scratch:
        verdicts = _verdicts(model, labels, sources, index or scratch)
        scored = list(_examples(model, verdicts, display))
    logits = np.array([example.logit for _, example in scored])
    is_right = np.array([example.is_right for _, example in scored], bool)
    right, wrong = int(is_right.sum()), int((~is_right).sum())
    if min(right, wrong) < _LEAST_OF_A_KIND:
        raise InputError(
            f"{labels} has {right} right and {wrong} wrong labels that can be used, and it takes "
            f"{_LEAST_OF_A_KIND} of each. If their videos were not found, give --videos."
        )
    folds = np.unique([video for video, _ in scored], return_inverse=True)[1] % _FOLDS
    held_out = np.zeros_like(logits)
    for own in (folds == fold for fold in range(_FOLDS)):
        held_out[own] = fit_scale(logits[~own], is_right[~own]).logits(logits[own])
    scale = fit_scale(logits, is_right)
    changes = {
        "model": manifest.model.model_copy(update={"calibration": scale}),
        "hash": hash_of(manifest.hash, scale),
    }
    (place / MANIFEST).write(manifest.model_copy(update=changes).model_dump_json(indent=1).encode())
    return Calibrated(right, wrong, _rates(logits, is_right), _rates(held_out, is_right))


def fit_scale(logits: Floats, is_right: NDArray[np.bool_]) -> LogitScale:
    """Logistic regression, with a prior on no change."""

    def loss(values: Floats) -> float:
        scaled = np.exp(values[0]) * logits + values[1]
        errors = np.logaddexp(0, scaled) - is_right * scaled
        return float(errors.sum() + np.square(values / _PRIOR_SPREADS).sum() / 2)

    log_gain, bias = minimize(loss, np.zeros(2)).x
    return LogitScale(round(float(np.exp(log_gain)), 4), round(float(bias), 4))


def _verdicts(model: ChosenModel, path: str, sources: Sequence[str], index: str) -> list[Verdict]:
    bad = BadRecords()
    labels = [label for label in read_labels(path, bad) if label.sentence]
    bad.report()
    named = sorted({x.video for x in labels if x.video and os.path.isfile(x.video)})
    engines = cache(model.image_models_on_cpu)
    indexer = LocalIndexer(model.index(index, Preset.BALANCED), engines, SEGMENT_S)
    videos = source_videos(find_videos([*sources, *named]).videos, indexer)
    every = Verdicts(labels, videos, Notes())
    return [verdict for sentence in every.sentences for verdict in every.on(sentence)]


def _examples(
    model: ChosenModel, verdicts: Sequence[Verdict], display: StepDisplay
) -> Iterator[tuple[str, Example]]:
    """Each with its video's hash. A label that no region fits gives none."""
    readings = [read_sentence(verdict.label.sentence or "") for verdict in verdicts]
    encoded = encode_sentences(readings, load_text_encoders(model.bundle))
    grounder, notes = model.grounder_on_cpu(), Notes()
    with display(1) as report:
        report(f"Scoring {len(verdicts):,} labels")
        for verdict, sentence in zip(verdicts, encoded, strict=True):
            try:
                video = ScoredVideo(verdict.video.entry(), sentence, grounder)
            except (GroundingError, OSError) as error:
                notes.say(f"{verdict.video.id} cannot be used: {error}")
                continue
            extent, is_right = extent_of(verdict.label, video.facts), bool(verdict.label.span_s)
            if parts := video.labelled(extent, (), is_right=is_right):
                yield verdict.content_hash, max((p.example for p in parts), key=lambda e: e.logit)


def _rates(logits: Floats, is_right: NDArray[np.bool_]) -> Rates:
    return Rates(*(float((logits[own] >= 0).mean()) for own in (is_right, ~is_right)))
