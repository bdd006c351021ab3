"""Answers that read nothing: a random span or the whole segment, with a random region a frame."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from benchmarks.baselines.answers import Span, each_sentence, given_span, overlaps_along
from grounding.geometry import Floats
from grounding.training.examples import Scene


def guess(scenes: Sequence[Scene], when: Literal["random", "whole", "true"]) -> Floats:
    rng, rows = np.random.default_rng(0), []
    for scene in scenes:
        frames, count = scene.regions.shape
        for _, answer in each_sentence(scene):
            span = {
                "random": Span.around(*rng.uniform(0, frames, 2), frames),
                "whole": Span(0, frames),
                "true": Span.of(answer),
            }[when]
            truth = given_span(answer) if when == "true" else answer
            path = rng.integers(count, size=len(span.frames))
            rows.append(overlaps_along(scene, truth, span, path))
    return np.array(rows)
