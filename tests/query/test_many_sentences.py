"""Asking many sentences at once, and skipping the hopeless ones, changes nothing that is found."""

from dataclasses import astuple

import numpy as np
import pytest

from grounding.bundles.texts import load_text_encoders
from grounding.extractors.extraction import extract_in_process
from grounding.language.reading import read_sentence
from grounding.query.path import answer_in_process
from grounding.stgrn.evidence.encoding import encode_sentences
from grounding.stgrn.tubes.joining import TubeLimits
from grounding.video.values import Sampling
from tests.footage import sample

SENTENCES = (
    "a man in a suit",
    "a taxi",
    "an elephant",
    "who is riding the bicycle?",
    "a car that is not red",
    "a cat or a dog",
    "a woman holding an umbrella",
    "three bicycles",
    "ein Fahrrad",
    "a zebra next to a piano",
)


@pytest.fixture(scope="module")
def ask(bundle, models, bikes):
    chunks = sample(bikes, 144, 4)[0]
    regions = list(extract_in_process(chunks, Sampling(144, 4), models.detector, models.viewer))
    encoded = encode_sentences(list(map(read_sentence, SENTENCES)), load_text_encoders(bundle))

    def search(numbers, threshold=0.5):
        limits = TubeLimits(1, threshold)
        asked = [encoded[number] for number in numbers]
        return [tubes[0] for tubes in answer_in_process(regions, asked, models.grounder, limits)]

    return search


def test_a_sentence_gets_the_same_tube_alone_and_in_a_batch(ask):
    for number, tube in enumerate(ask(range(len(SENTENCES)))):
        np.testing.assert_equal(astuple(tube), astuple(ask([number])[0]))


def test_only_sentences_far_from_being_found_are_skipped_and_they_keep_a_tube(ask):
    numbers = range(len(SENTENCES))
    pairs = zip(ask(numbers), ask(numbers, threshold=0), strict=True)
    skipped = [(quick, full) for quick, full in pairs if not quick.parts]
    assert 2 <= len(skipped) <= 7
    assert all(max(quick.score, full.score) < 0.02 and len(quick.frames) for quick, full in skipped)


def test_embedded_texts_are_cached_and_a_damaged_cache_only_costs_time(
    bundle, tmp_path, monkeypatch
):
    monkeypatch.setenv("GROUNDING_CACHE", str(tmp_path))
    told = []

    def encode(*texts):
        return load_text_encoders(bundle, lambda *counts: told.append(counts)).phrases(texts)

    first = encode("a cat", "a dog")
    np.testing.assert_array_equal(encode("a dog", "a cow", "a cat")[[2, 0]], first)
    next(tmp_path.glob("texts/*")).write_text("not a database")
    np.testing.assert_allclose(encode("a cat"), first[:1], atol=1e-6)
    assert told == [(0, 2), (0, 1), (0, 1)]
