"""Denials, choices, counts and positions, on scenes that were built to have one answer."""

import numpy as np
import pytest

from grounding.kinds import KINDS
from grounding.language.lexicon import COLOURS
from grounding.language.reading import read_sentence
from grounding.query.path import answer_in_process
from grounding.stgrn.evidence.encoding import encode_sentences
from grounding.stgrn.grounder import Grounder
from grounding.stgrn.tubes.joining import TubeLimits
from grounding.training.simulator.views import ENCODERS
from grounding.training.simulator.world import CATEGORIES
from tests.builders import put, random_regions, with_views

LEFT, MIDDLE, RIGHT = ((x, 0.3, x + 0.2, 0.9) for x in (0.02, 0.4, 0.78))
HELD = (0.16, 0.5, 0.26, 0.6)  # by whoever is at LEFT


def scene(*things):
    """Each thing is a name and a box, and perhaps a colour and the frames that it is in."""
    regions = random_regions(12, 20)
    for slot, thing in enumerate(things):
        name, box, colour, frames = (*thing, *(None, slice(None))[len(thing) - 2 :])
        kind = KINDS.index(CATEGORIES[name][0])
        put(regions, slot, name, kind, frames, box, colour and COLOURS.index(colour))
    return regions


@pytest.fixture(params=["training-free", "stgrn"])
def ask(request):
    """Where the answer is, or None if it is not found."""
    stgrn = request.param == "stgrn"
    grounder = request.getfixturevalue("models").grounder if stgrn else Grounder()

    def search(regions, sentence):
        encoded, limits = encode_sentences([read_sentence(sentence)], ENCODERS), TubeLimits()
        ((search.tube,),) = answer_in_process([with_views(regions)], encoded, grounder, limits)
        box = tuple(np.median(search.tube.boxes_xyxy, 0).tolist())
        return pytest.approx(box, abs=1e-3) if search.tube.score >= 0.5 else None

    return search


def test_a_denied_colour_picks_the_other_one_and_else_nothing(ask):
    red, blue = ("car", LEFT, "red"), ("car", RIGHT, "blue")
    assert ask(scene(red, blue), "a car that is not red") == RIGHT
    assert ask(scene(red, blue), "a non-blue car") == LEFT
    assert ask(scene(red), "a car that isn't red") is None


def test_a_denied_thing_or_relation_picks_the_other_one_and_else_nothing(ask):
    holder = ("man", LEFT), ("ball", HELD)
    for sentence in ("a man without a ball", "a man who is not holding a ball"):
        assert ask(scene(*holder, ("man", RIGHT)), sentence) == RIGHT
        assert ask(scene(*holder), sentence) is None
        assert ask(scene(("man", LEFT)), sentence) == LEFT


def test_a_denial_gives_the_time_at_which_it_is_true(ask):
    regions = scene(("man", LEFT), ("ball", HELD, None, slice(0, 6)))
    assert ask(regions, "a man with no ball") == LEFT
    assert (ask.tube.start_s, ask.tube.end_s) == pytest.approx((2.4, 4.8), abs=0.5)
    assert ask(scene(("man", LEFT, None, slice(0, 12))), "no people") is None
    assert ask(scene(("dog", LEFT)), "no people") is not None


def test_a_general_noun_takes_any_of_its_kind_but_those_denied(ask):
    things = ("dog", LEFT), ("car", MIDDLE), ("cat", RIGHT)
    assert ask(scene(*things), "a vehicle") == MIDDLE
    assert ask(scene(*things), "an animal that is not a dog") == RIGHT
    assert ask(scene(*things[:2]), "an animal other than a dog") is None


def test_or_takes_either_thing_and_and_needs_both(ask):
    for name in ("cat", "dog"):
        assert ask(scene((name, LEFT), ("car", RIGHT)), "a cat or a dog") == LEFT
    assert ask(scene(("car", RIGHT)), "a cat or a dog") is None
    assert ask(scene(("dog", LEFT), ("car", RIGHT)), "a dog and a car") == LEFT
    assert ask(scene(("dog", LEFT)), "a dog and a car") is None


@pytest.mark.parametrize("there", [1, 2, 3])
def test_a_count_is_found_only_where_there_are_that_many(ask, there):
    regions = scene(*(("dog", box) for box in (LEFT, MIDDLE, RIGHT)[:there]))
    found = [ask(regions, s) is not None for s in ("one dog", "two dogs", "3 dogs", "several dogs")]
    assert found == [there == 1, there == 2, there == 3, there == 3]


@pytest.mark.parametrize(
    ("sentence", "box"),
    [
        ("the dog on the left", LEFT),
        ("the rightmost dog", (0.78, 0.6, 0.9, 0.9)),
        ("the middle dog", (0.35, 0.1, 0.7, 0.9)),
        ("the second dog from the right", (0.35, 0.1, 0.7, 0.9)),
        ("the largest dog", (0.35, 0.1, 0.7, 0.9)),
        ("the smallest dog", (0.78, 0.6, 0.9, 0.9)),
    ],
)
def test_a_position_picks_among_look_alikes_alone(ask, sentence, box):
    dogs = (("dog", b) for b in (LEFT, (0.35, 0.1, 0.7, 0.9), (0.78, 0.6, 0.9, 0.9)))
    assert ask(scene(*dogs, ("car", (0.92, 0.0, 1.0, 0.1))), sentence) == box


def test_a_lone_thing_is_the_leftmost_but_not_on_the_left(ask):
    assert ask(scene(("dog", RIGHT)), "the leftmost dog") == RIGHT
    assert ask(scene(("dog", RIGHT)), "the dog on the left") is None


def test_every_relation_of_a_sentence_counts(ask):
    seats = (("chair", (x - 0.01, 0.65, x + 0.21, 1.0)) for x in (0.02, 0.78))
    regions = scene(("man", RIGHT), ("man", LEFT), *seats, ("ball", HELD))
    assert ask(regions, "a man on a chair holding a ball") == LEFT
    assert ask(regions, "a man in a classroom holding a ball") is None
    assert "classroom" in min(ask.tube.parts, key=lambda part: part.score).text


def test_a_picture_with_no_colour_rules_no_colour_out_or_in(ask):
    regions, scores = scene(("car", LEFT)), set()
    regions.colours[:] = np.eye(len(COLOURS))[COLOURS.index("grey")]
    for sentence in ("the blue car", "a grey car", "a car that is not grey"):
        assert ask(regions, sentence) == LEFT
        scores.add(round(ask.tube.score, 4))
    assert len(scores) == 1
    assert ask(regions, "a car") == LEFT
    assert ask.tube.score > max(scores)
