"""From regions to tubes, on scenes that were built to have one answer."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grounding.language.lexicon import COLOURS
from grounding.language.reading import read_sentence
from grounding.query.path import VideoQuery, answer_in_process
from grounding.stgrn.evidence.encoding import encode_sentences
from grounding.stgrn.graph.windows import WHOLE_VIDEO
from grounding.stgrn.grounder import Grounder
from grounding.stgrn.tubes.joining import TubeLimits
from grounding.training.simulator.views import ENCODERS
from tests.builders import put, random_regions, with_views

LEFT, RIGHT = (0.1, 0.2, 0.3, 0.9), (0.7, 0.2, 0.9, 0.9)


@pytest.fixture(params=["training-free", "stgrn"])
def ask(request):
    grounder = (
        Grounder()
        if request.param == "training-free"
        else request.getfixturevalue("models").grounder
    )

    def search(regions, sentence, top_k=1, range_s=WHOLE_VIDEO):
        regions = with_views(regions)
        chunks = (regions[n : n + 16] for n in range(0, len(regions), 16))
        limits = TubeLimits(top_k)
        encoded = encode_sentences([read_sentence(sentence)], ENCODERS)
        return answer_in_process(chunks, encoded, grounder, limits, [VideoQuery(range_s)])[0]

    return search


def spans(tubes):
    return sorted((round(tube.start_s, 1), round(tube.end_s, 1)) for tube in tubes)


def test_all_gives_each_occurrence_once_across_windows(ask):
    regions = random_regions(500, 20)
    put(regions, 0, "dog", 1, slice(10, 30), LEFT)
    put(regions, 0, "dog", 1, slice(100, 420), LEFT)
    put(regions, 1, "dog", 1, slice(170, 190), RIGHT)
    tubes = ask(regions, "a dog", top_k=None)
    assert spans(tubes) == [(4, 12), (40, 168), (68, 76)]
    longest = max(tubes, key=lambda tube: len(tube.frames))
    assert longest.frames.tolist() == list(range(1000, 4200, 5))
    assert [tube.score >= 0.5 for tube in ask(regions, "a car", top_k=None)] == [False]


def test_two_objects_at_once_are_two_answers(ask):
    regions = random_regions(30, 20)
    for slot, box in enumerate((LEFT, RIGHT)):
        put(regions, slot, "dog", 1, slice(None), box)
    first, second, third = ask(regions, "a dog", top_k=3)
    assert spans([first, second]) == [(0, 12), (0, 12)]
    assert sorted(tube.boxes_xyxy[0, 0] for tube in (first, second)) == pytest.approx([0.1, 0.7])
    assert first.score >= second.score > 0.5 > third.score


def test_a_very_long_span_is_split_at_ten_minutes(ask):
    regions = random_regions(1600, 20)
    put(regions, 0, "dog", 1, slice(None), LEFT)
    assert spans(ask(regions, "a dog", top_k=None)) == [(0, 600), (600, 640)]


def test_colour_tells_look_alikes_apart(ask):
    regions = random_regions(30, 20)
    put(regions, 0, "man", 0, slice(None), LEFT, COLOURS.index("blue"))
    put(regions, 1, "man", 0, slice(None), RIGHT, COLOURS.index("red"))
    for colour, box in (("blue", LEFT), ("red", RIGHT)):
        np.testing.assert_allclose(
            ask(regions, f"the man in {colour}")[0].boxes_xyxy[5], box, atol=1e-6
        )


def test_a_relation_gives_the_span_and_a_question_its_other_side(ask):
    regions = random_regions(60, 20)
    put(regions, 0, "man", 0, slice(None), LEFT)
    away = np.clip(np.abs(np.arange(60) - 29.5) - 10, 0, 3)[:, None] * (0.2, 0, 0.2, 0)
    put(regions, 1, "ball", 4, slice(None), away + np.array([0.22, 0.4, 0.32, 0.5]))
    for sentence, left_edge in (("a man holds a ball", 0.1), ("what does the man hold?", 0.22)):
        (tube,) = ask(regions, sentence)
        assert (tube.start_s, tube.end_s) == pytest.approx((8, 16), abs=0.9)
        assert np.median(tube.boxes_xyxy[:, 0]) == pytest.approx(left_edge, abs=0.01)


def test_a_range_limits_the_search_and_may_hold_nothing(ask):
    regions = random_regions(30, 20)
    put(regions, 0, "dog", 1, slice(None), LEFT)
    (tube,) = ask(regions, "a dog", range_s=(3.1, 5.1))
    assert 3.1 <= tube.start_s <= tube.times_s[0] < tube.times_s[-1] < tube.end_s <= 5.1
    assert len(tube.frames) == 10
    assert ask(regions, "a dog", range_s=(50, 60)) == []


@given(
    st.integers(1, 30),
    st.integers(2, 5),
    st.integers(0, 999),
    st.sampled_from(["a dog", "who holds the ball?"]),
)
def test_any_regions_give_ranked_tubes_with_a_box_on_each_sample(frames, count, seed, sentence):
    regions, limits = random_regions(frames, count, seed, cuts=[seed % 30 + 1]), TubeLimits(40)
    put(regions, 0, "dog", 1, slice(seed % 7, None, 1 + seed % 3), LEFT)
    encoded = encode_sentences([read_sentence(sentence)], ENCODERS)
    (tubes,) = answer_in_process([with_views(regions)], encoded, Grounder(), limits)
    assert (
        [tube.score for tube in tubes] == sorted((tube.score for tube in tubes), reverse=True) != []
    )
    for tube in tubes:
        times_s = regions.sampled_times_s.ravel()
        assert tube.times_s.tolist() == [t for t in times_s if tube.start_s <= t < tube.end_s]
        assert np.isfinite(tube.boxes_xyxy).all()
