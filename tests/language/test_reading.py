import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from grounding.errors import InputError
from grounding.language.explaining import explain, ignored_words
from grounding.language.reading import read_sentence
from grounding.stgrn.evidence.encoding import encode_sentences
from grounding.training.simulator.views import ENCODERS


def parts(sentence):
    """As `grounding explain` shows them."""
    lines = explain(read_sentence(sentence))
    return "; ".join(f"{part} {words}".strip() for part, words, _ in lines if words != "nothing")


@pytest.mark.parametrize(
    ("sentence", "read"),
    [
        ("a van that isn't white", "target van; colour not white; whole a van"),
        ("a non-white van", "target van; colour not white; whole a van"),
        ("a van that is neither red nor white", "target van; colour not red or white; whole a van"),
        ("a girl not in red", "target girl; colour not red (clothes); whole a girl"),
        ("a girl who doesnt wear a hat", "target girl; not with a hat; whole a girl"),
        ("a hatless girl", "target girl; not with a hat; whole a girl"),
        ("a desk with no cups or pens", "target desk; not with cups; not with pens; whole a desk"),
        (
            "a girl without a helmet on a horse",
            "target girl; relation on horse; not with a helmet; whole a girl on a horse",
        ),
        ("a cat that is not on the bed", "target cat; not on the bed; whole a cat"),
        ("a girl who is not smiling", "target girl; not smiling; whole a girl"),
        ("an animal other than a cat", "target animal; not a cat; whole an animal"),
        ("no people", "target any frame; not with people"),
        ("a no entry sign", "target entry sign; whole a no entry sign"),
        ("a fox or a hen", "target fox; whole a fox; or; target hen; whole a hen"),
        (
            "a red van or truck",
            "target red van; colour red; whole a red van; or; "
            "target red truck; colour red; whole a red truck",
        ),
        (
            "a girl holding a cup or a book",
            "target girl; relation hold cup; whole a girl holding a cup; or; "
            "target girl; relation hold book; whole a girl holding a book",
        ),
        ("a fox and a hen", "target fox; and hen; whole a fox and a hen"),
        ("4 plates", "target plates; count 4; whole 4 plates"),
        ("a herd of goats", "target goats; count 3 or more; whole a herd of goats"),
        ("the plate on the right", "target plate; position right; whole a plate"),
        ("the second van from the left", "target van; position left, number 2; whole a van"),
        ("the biggest goat", "target goat; position largest; whole a goat"),
        (
            "the girl on the left holding a cup",
            "target girl; position left; relation hold cup; whole a girl holding a cup",
        ),
        (
            "a cup on the top shelf",
            "target cup; relation on top shelf; whole a cup on the top shelf",
        ),
        (
            "a girl in a library holding a cup",
            "target girl; relation hold cup; relation around library; "
            "whole a girl in a library holding a cup",
        ),
        ("We're looking for any clips showing a fox, please", "target fox; whole a fox"),
        ("Is there a fox in the video?", "target fox; whole a fox"),
        ("a fire or smoke", "target fire; whole a fire; or; target smoke; whole smoke"),
        ("fire and smoke", "target fire; and smoke; whole fire and smoke"),
        (
            "a fight or running",
            "target people; whole people fighting; or; "
            "target someone; motion moving; whole someone running",
        ),
        ("more than 3 goats", "target goats; count 4 or more; whole 4 or more goats"),
        ("the three men", "target men; count 3; whole the three men"),
        ("the 42 bus", "target bus; whole a 42 bus"),
        ("animal -cat", "target animal; not with a cat; not a cat; whole animal"),
        ("un chien sur la plage", "not English un chien sur la plage"),
        ("Собака", "not English собака"),
    ],
)
def test_a_sentence_becomes_a_target_and_constraints(sentence, read):
    assert parts(sentence) == read


@pytest.mark.parametrize(
    ("sentence", "ignored"),
    [
        ("a girl holding a cup", []),
        ("a girl smiling in a kitchen", []),
        ("a van stops and then turns", ["then"]),
        ("my dog yesterday", ["my", "yesterday"]),
        ("a girl holding the largest cup", ["largest"]),
        ("ein Mann ohne Hut", ["ohne", "hut"]),
    ],
)
def test_words_that_nothing_judges_are_named(sentence, ignored):
    reading = read_sentence(sentence)
    assert ignored_words(reading) == ignored


@pytest.mark.parametrize(
    ("sentence", "same"),
    [
        ("a hug", "people hugging"),
        ("there is a fall on the stairs", "someone falling on the stairs"),
        ("a kiss between two women", "two women kissing"),
        ("riding a bicycle", "someone riding a bicycle"),
    ],
)
def test_an_action_with_no_doer_is_given_one(sentence, same):
    assert read_sentence(sentence).alternatives == read_sentence(same).alternatives


@pytest.mark.parametrize("thing", ["a dance floor", "a drink", "running water", "raining"])
def test_a_thing_is_not_taken_for_an_action(thing):
    assert read_sentence(thing).alternatives[0].text == thing


def test_a_picture_with_no_colour_is_asked_the_same_whatever_the_colour():
    sentences = ("the blue mug", "a grey mug", "a mug that is not red", "an orange mug")
    assert {read_sentence(s).alternatives[0].colourless.text for s in sentences} == {"a mug"}
    assert read_sentence("an orange").alternatives[0].colourless is None


WORDS = (
    "a the man cups hat red blue non-red non-stop not no without isn't nor or and but , that is "
    "who what on in of with wearing holding sitting left leftmost middle second from three 0 crowd "
    "group alone only hatless either there 's"
).split()


@settings(max_examples=1500)
@given(st.lists(st.sampled_from(WORDS), min_size=1, max_size=9).map(" ".join))
def test_any_mix_of_words_is_read_and_a_denial_is_never_dropped_in_silence(text):
    try:
        reading = read_sentence(text)
    except InputError:
        return
    encode_sentences([reading], ENCODERS)
    if "without" in text.split() and not any(f"{a} without" in text for a in ("a", "the")):
        read = parts(text)
        assert "not " in read or "ignored" in read
