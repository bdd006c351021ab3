"""A task that any of the papers' methods can learn."""

from dataclasses import replace

import numpy as np

from grounding.language.reading import read_sentence
from grounding.stgrn.evidence.encoding import encode_sentences
from grounding.training.examples import Example, Scene, TrueTube
from grounding.training.simulator.views import ENCODERS
from tests.builders import random_regions

NOUNS = "dog cat horse bird car ball toy cup".split()
ENCODED = encode_sentences([read_sentence(f"a {noun}") for noun in NOUNS], ENCODERS)
FRAMES, COUNT = 8, 4
COLUMNS = np.float32([(n / COUNT, 0.2, (n + 1) / COUNT, 0.8) for n in range(COUNT)])


def easy_scene(seed):
    """Two things stand in two of four places, and each glows for its own three frames."""
    rng, regions = np.random.default_rng(seed), random_regions(FRAMES, COUNT, seed)
    things, width = rng.permutation(len(NOUNS))[:COUNT], 2 * len(NOUNS)
    looks, examples = np.zeros((FRAMES, COUNT, width)), []
    for slot in rng.permutation(COUNT)[:2]:
        start = int(rng.integers(FRAMES - 2))
        looks[:, slot, things[slot]] = 1
        looks[start : start + 3, slot, len(NOUNS) + things[slot]] = 1
        boxes = np.tile(COLUMNS[slot], (FRAMES, 1))
        examples.append(Example(ENCODED[things[slot]], TrueTube(start, start + 3, boxes)))
    regions = replace(
        regions,
        boxes_xyxy=np.tile(COLUMNS, (FRAMES, 1, 1)),
        embeddings=np.float16(looks / 2),
        frame_features=np.float16(looks.sum(1) / 2),
    )
    return Scene(regions, examples, [])
