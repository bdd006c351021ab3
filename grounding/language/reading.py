"""A sentence read as a target and its constraints.

Words that nothing can judge are taken out, and what is left is read afresh, so they have no effect.
"""

import re
from dataclasses import replace
from itertools import dropwhile, groupby, takewhile

from grounding.errors import InputError
from grounding.language import lexicon
from grounding.language.alternatives import MOST_ALTERNATIVES, alternatives
from grounding.language.denials import split_denials
from grounding.language.doers import with_doer
from grounding.language.foreign import is_english, read_foreign
from grounding.language.normalising import lower_case, plain_words, split_request
from grounding.language.parsing import is_too_many, noun_phrases, parse, target_end
from grounding.language.positions import split_position
from grounding.language.spelling import correct_spelling
from grounding.language.tagging import tag_description
from grounding.language.times import split_times
from grounding.language.unjudged import last_choice, unseen, unsplit_choices
from grounding.language.values import MAX_WORDS, Clause, Note, Reading, Token
from grounding.language.wording import text_of, without

_SOMETHING = [Token("something", "NN")]


def read_sentence(sentence: str) -> Reading:
    reading = _read(lower_case(sentence), sentence, Reading(()))
    ignored = sorted(dict.fromkeys(filter(None, reading.ignored)), key=sentence.lower().find)
    return replace(reading, ignored=tuple(ignored), notes=tuple(dict.fromkeys(reading.notes)))


def _read(text: str, sentence: str, so_far: Reading) -> Reading:
    """`text` is what is left of the sentence, and `so_far` says what has been changed in it."""
    rest, times = split_times(" ".join(text.split()))
    if times:
        so_far = replace(so_far, ignored=(*so_far.ignored, *times), names_a_time=True)
        return _read(rest, sentence, so_far)
    plain = plain_words(text)
    opening, description, closing = split_request(plain)
    tokens = _tokens(description, sentence, so_far.ignored)
    if not is_english(text):
        return read_foreign(text, so_far)
    corrected, notes = correct_spelling(plain, sentence)
    if corrected != plain:
        corrections = (note for note in notes if note.kind == "corrected")
        return _read(corrected, sentence, replace(so_far, notes=(*so_far.notes, *corrections)))
    clauses, unread = ([], found) if (found := unseen(tokens)) else _clauses(tokens)
    places = {token.place for token in unread}
    if not (runs := _runs(tokens, places)):
        notes += _uncounted(tokens)
        return replace(so_far, alternatives=tuple(clauses), notes=(*so_far.notes, *notes))
    kept = " ".join(token.word for token in tokens if token.place not in places)
    so_far = replace(so_far, ignored=(*so_far.ignored, *runs))
    return _read(kept and opening + kept + closing, sentence, so_far)


def _runs(tokens: list[Token], places: set[int]) -> list[str]:
    """The words at these places, with neighbours joined."""
    runs = groupby(tokens, lambda token: token.place in places)
    return [text_of(list(run)).strip(" ,") for is_chosen, run in runs if is_chosen]


def _tokens(description: str, sentence: str, ignored: tuple[str, ...]) -> list[Token]:
    tokens = tag_description(description)
    if len(tokens) > MAX_WORDS:
        raise InputError(f"the sentence has {len(tokens)} words; the limit is {MAX_WORDS}")
    if not any(re.search(r"[^\W_]", token.word) for token in tokens):
        shown = " that a picture can show" if ignored else ""
        raise InputError(f"the sentence {sentence!r} has no words{shown}")
    return tokens


def _clauses(tokens: list[Token]) -> tuple[list[Clause], list[Token]]:
    """One for each choice, and the tokens that none of them has a place for."""
    split = split_denials(_only_one(tokens))
    unread, clauses = list(split.ignored), []
    is_anything = bool(split.denials) and not any(
        token.tag.startswith(("NN", "WP", "VB", "JJ")) for token in split.affirmed
    )
    choices = alternatives(_SOMETHING if is_anything else split.affirmed or tokens)
    if len(choices) > MOST_ALTERNATIVES:
        return [], last_choice(split.affirmed)
    for choice in choices:
        rest, position, misplaced = split_position(choice)
        unread += misplaced + unsplit_choices(rest)
        clause = _clause(with_doer(rest or choice))
        clause = replace(
            clause, denials=tuple(split.denials), position=position, is_anything=is_anything
        )
        clauses.append(replace(clause, colourless=_without_colours(clause)))
    return clauses, unread


def _uncounted(tokens: list[Token]) -> list[Note]:
    has_number = any(token.tag == "CD" or token.word in lexicon.QUANTITIES for token in tokens)
    chunks = [tokens[span.start : span.stop] for span in noun_phrases(tokens)] if has_number else []
    return [Note("count", text_of([t])) for chunk in chunks for t in chunk if is_too_many(t, chunk)]


def _without_colours(clause: Clause) -> Clause | None:
    """What is left to ask of a picture that has no colour; None if the clause names none."""
    tokens, phrases = clause.parse.tokens, noun_phrases(clause.parse.tokens)
    # "An orange" is a thing.
    nouns = {span[-1] for span in phrases if tokens[span.start].word in ("a", "an")}
    is_colour = [
        token.word.removeprefix(lexicon.DENIED) in lexicon.COLOUR_OF and place not in nouns
        for place, token in enumerate(tokens)
    ]
    if not any(is_colour) or not (rest := without(tokens, is_colour)):
        return None
    plain = _clause(rest)
    return replace(clause, parse=plain.parse, text=plain.text, subject=plain.subject)


def _clause(tokens: list[Token]) -> Clause:
    parsed, said = parse(tokens), list(tokens)
    if parsed.asks:  # views were trained on captions, which ask nothing
        answer = Token("someone" if parsed.asks == "who" else "something", "NN")
        rest = said[: parsed.entity_index] + said[parsed.entity_index + 1 :]
        rest = [token for token in rest if token.tag not in ("BE", "DO")]
        said = [answer, *rest] if parsed.target_is_subject else [*rest, answer]
    elif [token.tag for token in said[:2]] == ["EX", "BE"] and said[2:]:
        said = said[2:]
    said = list(dropwhile(lambda token: token.tag in ("BE", "DO"), said)) or said
    if said[0].word == "the" and parsed.target and not parsed.target.is_plural:
        said[0] = Token("a", "DT")
    if said[0].word == "one" and parsed.target and said[1:]:  # geometry does the counting
        said[0] = Token("a", "DT")
    subject = list(
        takewhile(lambda t: not t.is_verb or t.lemma in ("wear", "dress"), said[: target_end(said)])
    )
    text, subject_text = (_with_articles(text_of(part) or "something") for part in (said, subject))
    return Clause(parsed, text, subject_text)


def _with_articles(text: str) -> str:
    """Words have been taken out, so "a" and "an" are chosen again."""
    return re.sub(r"\ba (?=[aeio]|um)", "an ", re.sub(r"\ban (?=[^h])", "a ", text))


def _only_one(tokens: list[Token]) -> list[Token]:
    """ "A man alone" is "one man"."""
    if tokens[0].word in ("a", "an", "the") and any(token.word == "alone" for token in tokens):
        return [Token("one", "CD"), *(token for token in tokens[1:] if token.word != "alone")]
    return tokens[1:] if tokens[0].word in ("only", "exactly") and tokens[1:] else tokens
