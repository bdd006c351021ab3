"""Words that are ignored, misspelt, foreign or signs are never misread in silence."""

import re

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from grounding.errors import InputError
from grounding.language.explaining import explain
from grounding.language.reading import read_sentence
from grounding.language.values import Note
from grounding.query.ignored import check_ignored
from grounding.query.queries import read_queries

TIMES = (
    "at 9 pm|at 9:30 p.m.|at 21:30|9pm|at nine o'clock|at half past six|between 9 and 10 pm|"
    "5 minutes ago|an hour ago|in the last two days|for 30 seconds|last night|this morning|"
    "yesterday evening|on monday|last friday at noon|on 2024-05-01|on 1/5/2024|on may 1st, 2024"
).split("|")


def clauses(sentence):
    """All that the models get: the parse, STGRN's tokens, and the texts that are embedded."""
    return read_sentence(sentence).alternatives


@pytest.mark.parametrize("time", TIMES)
def test_a_whole_time_is_ignored_wherever_it_stands(time):
    for form in ("a dog walking {}", "{}, find a dog walking", "a dog, {}, walking"):
        reading = read_sentence(form.format(time))
        assert (reading.ignored, reading.names_a_time) == ((time,), True)
        assert reading.alternatives == clauses(form.format(""))
        assert reading.alternatives[0].parse.target.text == "dog"


@pytest.mark.parametrize(
    "sentence",
    (
        "a car at night|a street in the morning|a street after dark|a clock|a no parking sign|"
        "a clock showing 9:30|a sign that says stop|a man in a second car|a 5 year old|"
        "a man looking at two dogs|people in a march|today's paper|a dog running after a ball"
    ).split("|"),
)
def test_what_a_picture_can_show_is_not_ignored(sentence):
    assert read_sentence(sentence).ignored == ()


@pytest.mark.parametrize(
    ("sentence", "rest", "ignored"),
    [
        ("my car", "car", "my"),
        ("a man slowly walking", "a man walking", "slowly"),
        ("a man named John Smith running", "a man running", "named john smith"),
        ("a man who says hello", "a man", "who says hello"),
        ("a street after rain", "a street", "after rain"),
        ("a man taller than a door", "a man", "taller than a door"),
        ("fewer than 3 cups", "cups", "fewer than 3"),
        ("a table with nothing on it", "a table", "with nothing on it"),
        ("a man with a dog that is not barking", "a man with a dog", "that is not barking"),
    ],
)
def test_an_ignored_word_takes_along_what_would_be_left_hanging(sentence, rest, ignored):
    assert read_sentence(sentence).ignored == (ignored,)
    assert clauses(sentence) == clauses(rest)


def test_choices_beyond_the_limit_are_ignored_and_the_rest_stay_choices():
    names = "cats dogs hens pigs cows cars vans cups hats pens bags keys owls ants".split()
    for joint in (", ", " or "):
        reading = read_sentence(joint.join(names))
        asked = [clause.text for clause in reading.alternatives]
        assert sorted(asked) == sorted(names[:12])
        assert [words.removeprefix("or ") for words in reading.ignored] == names[12:]


PIECES = (
    "a man|the dog|two cups|red|hat|holding|sits|near|with|without|not|or|and|who is|leftmost|"
    "largest|from the right|non-stop|my|slowly|then|again|says|named|until|taller than|nothing|"
    "at 9 pm|5 minutes ago|last night|on monday|yesterday|show me|café"
).split("|")


@seed(0)
@settings(max_examples=400, deadline=None)
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=8, unique=True))
def test_a_sentence_is_read_as_it_would_be_without_its_ignored_words(pieces):
    sentence = " ".join(pieces)
    try:
        reading = read_sentence(sentence)
    except InputError:
        return
    ignored = [word for words in reading.ignored for word in words.split()]
    words = sentence.split()
    if any(words.count(word) > 1 for word in ignored):  # there is no telling which was meant
        return
    rest = read_sentence(" ".join(word for word in words if word not in ignored))
    assert (rest.alternatives, rest.is_english) == (reading.alternatives, reading.is_english)
    assert rest.ignored == ()


def test_a_sentence_of_ignored_words_alone_is_refused():
    with pytest.raises(InputError, match="no words that a picture can show"):
        read_sentence("yesterday at 9 pm")


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        *((f"car {sign}red", "car that is not red") for sign in ("-", "!", "NOT ", "\u2013")),
        *((f"man {sign}helmet", "man without a helmet") for sign in ("-", "!", "NOT ", "AND NOT ")),
        ("man -bicycle -dog", "man without a bicycle or a dog"),
        ("-helmet man", "man without a helmet"),
        ("man -helmet running", "man running without a helmet"),
        ("man -wearing a hat", "man not wearing a hat"),
        ("-red car", "non-red car"),
        ("a dog - running", "a dog running"),
        ("a dog -running- in snow", "a dog running in snow"),
        ("-a dog!", "a dog"),
    ],
)
def test_a_sign_that_touches_a_word_denies_it(typed, meant):
    assert list(explain(read_sentence(typed))) == list(explain(read_sentence(meant)))


@pytest.mark.parametrize("sentence", ["a T-shirt", "a red-haired man"])
def test_a_hyphen_denies_nothing(sentence):
    (clause,) = clauses(sentence)
    assert (clause.text, clause.denials) == (sentence.lower(), ())


@pytest.mark.parametrize(
    ("form", "typed", "meant"),
    [
        ("a man {} a helmet", "witout", "without"),
        ("a man {} a helmet", "wthot", "without"),
        ("a man {} a helmet", "whith", "with"),
        ("a man {} sitting", "nto", "not"),
        ("a {} car", "gren", "green"),
        ("{} car", "gren", "green"),
        ("a {} car", "balck", "black"),  # "back" is the commoner word
        ("a {} car", "blu", "blue"),  # which the dictionaries have
        ("a {} pool", "swiming", "swimming"),
        ("a {}", "bicylce", "bicycle"),
        ("a field with no {}", "gireffe", "giraffe"),
    ],
)
def test_a_slip_that_could_turn_the_answer_round_is_corrected(form, typed, meant):
    reading = read_sentence(form.format(typed))
    assert reading.alternatives == clauses(form.format(meant))
    assert reading.notes == (Note("corrected", typed, meant),)


def test_another_unknown_word_stays_and_the_likely_one_is_offered():
    reading = read_sentence("a gireffe")
    assert reading.alternatives[0].text == "a gireffe"
    assert next(explain(reading))[1] == '"gireffe" is not a known word (did you mean "giraffe"?)'


@pytest.mark.parametrize(
    "sentence",
    (
        "a grey lorry by the kerb|a neighbour in colourful pyjamas|a colorful airplane|a tv|"
        "a tesco van|a kia suv|a vespa|a Skoda in Leith|a selfie in a hoodie|a multi-laned road|"
        "a helmetless rider|pizza|sombrero|forklift pallet|the 42 bus|eight cups"
    ).split("|"),
)
def test_ordinary_words_and_names_get_no_note(sentence):
    reading = read_sentence(sentence)
    assert (reading.notes, reading.ignored, reading.is_english) == ((), (), True)


@pytest.mark.parametrize(
    "number", ["9", "twenty", "twenty-five", "a dozen", "hundreds of", "1,000"]
)
def test_a_number_too_large_to_count_is_a_crowd_and_says_so(number):
    reading = read_sentence(f"{number} people")
    target = reading.alternatives[0].parse.target
    assert (target.text, target.count.least, target.count.exact) == ("people", 5, False)
    assert [note.kind for note in reading.notes] == ["count"]


@pytest.mark.parametrize(
    ("sentence", "text"),
    [
        ("Mann ohne Hut", "mann"),
        ("homme sans chapeau", "homme"),
        ("hombre sin sombrero", "hombre"),
        ("man zonder hoed", "man"),
        ("rotes Auto", "rotes auto"),
        ("coche rojo", "coche rojo"),
        ("Fahrrad", "fahrrad"),
    ],
)
def test_a_short_foreign_sentence_is_not_english_and_seeks_nothing_that_it_denies(sentence, text):
    reading = read_sentence(sentence)
    assert (reading.is_english, reading.alternatives[0].text) == (False, text)
    assert [*text.split(), *reading.ignored] == sentence.lower().split()


@pytest.mark.parametrize(
    ("sentence", "denial"),
    [("kein Auto", "kein"), ("没有帽子的男人", "没有"), ("a man ohne a hat", "ohne")],
)
def test_a_denial_that_cannot_be_taken_out_gets_a_note(sentence, denial):
    assert read_sentence(sentence).notes == (Note("denial", denial),)


@pytest.mark.parametrize(
    ("sentence", "note"),
    [
        ("a woman at 9 pm", 'nothing judges "at 9 pm" in "a woman at 9 pm"; .* use --since'),
        ("a gren car", 'in "a gren car", "gren" is not a known word, so it was read as "green"'),
        ("twenty people", '"twenty" was read as 5 or more'),
    ],
)
def test_each_note_is_logged_or_refused_and_only_the_command_names_flags(sentence, note, caplog):
    queries = read_queries([sentence], None)
    check_ignored(queries, strict=False)
    assert re.search(note, caplog.text)
    with pytest.raises(InputError, match=note):
        check_ignored(queries, strict=True)
    shown = [words for part, words, _ in explain(queries[0].reading) if part == "note"]
    assert len(shown) == 1
    assert "--" not in shown[0]
