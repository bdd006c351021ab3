import pytest
from hypothesis import given
from hypothesis import strategies as st

from grounding.errors import InputError
from grounding.language import lexicon
from grounding.language.meaning import Layout, Motion, interpret
from grounding.language.reading import read_sentence


def parse(sentence):
    return read_sentence(sentence).alternatives[0].parse


@pytest.mark.parametrize(
    ("sentence", "word", "target", "relation", "is_subject", "partner"),
    [
        ("a child catches a yellow toy", "child", "child", "catch", True, "yellow toy"),
        ("There is a cat above a sofa.", "cat", "cat", "above", True, "sofa"),
        ("what does the child hold?", "what", None, "hold", False, "child"),
        ("What is the man kicking?", "what", None, "kick", False, "man"),
        (
            "what is caught by the squatting boy on the floor?",
            "what",
            None,
            "catch",
            False,
            "squatting boy",
        ),
        ("who's riding the bicycle?", "who", None, "ride", True, "bicycle"),
        ("who is the girl next to in the room?", "who", None, "next_to", False, "girl"),
        ("the ball is being thrown by a girl", "ball", "ball", "throw", False, "girl"),
        ("red car", "car", "red car", "", True, None),
        ("a bus stop", "stop", "bus stop", "", True, None),
        ("the man's hat", "hat", "hat", "", True, None),
        ("find the man in blue", "man", "man", "", True, None),
        ("show me clips of a group of people", "people", "people", "", True, None),
        ("which dog is in front of the gate?", "dog", "dog", "in_front_of", True, "gate"),
        ("a zorblat flurns a quib", "zorblat", "zorblat", "flurns", True, "quib"),
        ("a nurse holds the hand of a patient", "nurse", "nurse", "hold", True, "patient"),
    ],
)
def test_each_form_of_sentence_is_split(sentence, word, target, relation, is_subject, partner):
    got = parse(sentence)
    assert got.queried_word == word
    assert (got.target and got.target.text, got.partner and got.partner.text) == (target, partner)
    assert (" ".join(got.relation), got.target_is_subject) == (relation, is_subject)


def test_clothes_belong_to_their_wearer_and_denied_ones_do_not():
    got = parse("a woman in a navy coat with no hat hugs a boy in red and white at the park")
    assert [(worn.head, worn.colours) for worn in got.target.wears] == [("coat", ("blue",))]
    assert [worn.colours for worn in got.partner.wears] == [("red", "white")]
    assert [phrase.head for phrase in got.places] == ["park"]


@pytest.mark.parametrize(
    ("sentence", "layout", "motion"),
    [
        ("a boy sits on a wall", Layout.ON, Motion.STILL),
        ("a fox runs towards a hen", Layout.NEARING, Motion.MOVING),
        ("a van moving to the left", Layout.NEARING, Motion.LEFTWARD),
        ("a girl carries a kite", Layout.HOLDING, Motion.ANY),
    ],
)
def test_relation_words_give_a_layout_and_a_motion(sentence, layout, motion):
    meaning = interpret(parse(sentence))
    assert (meaning.layout, meaning.motion) == (layout, motion)


KNOWN = sorted(
    {
        *lexicon.CLOSED_CLASS,
        "red",
        "man",
        "hat",
        "hand",
        "holds",
        "riding",
        "held",
        "other",
        "group",
        ",",
        "?",
    }
)


@given(st.text(max_size=60) | st.lists(st.sampled_from(KNOWN), max_size=12).map(" ".join))
def test_any_text_is_parsed_or_refused(text):
    try:
        got = parse(text)
    except InputError:
        return
    assert 0 <= got.entity_index < len(got.tokens)
    assert (got.target is None) == (got.asks is not None) == bool(interpret(got).answer_kinds)


@pytest.mark.parametrize(("text", "cause"), [("?!", "no words"), ("cat " * 65, "limit is 64")])
def test_what_is_no_sentence_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        parse(text)
