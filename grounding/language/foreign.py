"""Sentences in other languages, which views alone judge."""

import math
import re
from dataclasses import replace

from grounding.language import dictionary, lexicon
from grounding.language.spelling import likely_word
from grounding.language.tagging import tag
from grounding.language.values import Clause, Note, Parse, Phrase, Reading

# The commonest words of the other languages in Latin script, where English has no such word.
_FOREIGN = lexicon.words("""
    ein eine einen einem einer der das und mit auf im ist un une le les des du et avec sur dans est
    el la los las una unos y con en que il lo gli uno di che um uma os com em een het op oder
""")
_DENYING = "|".join(lexicon.FOREIGN_NEGATORS)
_LOGIC = re.compile(rf"\b(?:{_DENYING}|non|not|oder|ou|или)\b[^,;]*|(?<=\s)[-!]\w[^,;]*")
# These cannot be taken out: they open the sentence, have other meanings, or are parts of words.
_KEPT_DENIAL = re.compile(
    rf"\b(?:{_DENYING}|no|non|not)\b|^[-!]\w+|没有|沒有|没|沒|不|ない|なし|없"
)
_RAREST = dictionary.COMMON / 10  # the share that is assumed of a word that a language lacks
_SLIPS = 1e-2  # how often a word is misspelt in any one way
# How much better than English another language must explain words that English has, or lacks.
_ODDS_OVER_KNOWN, _ODDS_OVER_UNKNOWN = 1000, 5


def is_english(text: str) -> bool:
    words = re.findall(r"[^\W\d_]+", text.lower())
    letters = "".join(words)
    if 2 * sum(letter > "\u024f" for letter in letters) > len(letters):  # not Latin script
        return False
    english = [word for word in words if word in lexicon.CLOSED_CLASS or word in lexicon.VERB_FORMS]
    foreign = [
        word
        for word in words
        if word in _FOREIGN or not word.isascii() or word in lexicon.FOREIGN_NEGATORS
    ]
    if len(foreign) > len(english):
        return False
    return 2 * len(english) >= len(words) or not _fits_another_language(words)


def _fits_another_language(words: list[str]) -> bool:
    """By how common the words are in each. Those dictionaries take a second or two to load."""
    rare = [word for word in words if dictionary.frequency(word) < dictionary.COMMON]
    if 2 * len(rare) < len(words) or all(len(word) < 4 for word in rare):
        return False
    are_known = all(map(dictionary.is_known, words))
    if are_known and len(words) == 1:
        return False
    odds = _ODDS_OVER_KNOWN if are_known else _ODDS_OVER_UNKNOWN
    least = odds * math.prod(_english_share(word) / _RAREST for word in words)
    return any(
        2 * sum(word in common for word in words) > len(words)
        and math.prod(common.get(word, _RAREST) / _RAREST for word in words) > least
        for common in map(dictionary.common_words, dictionary.OTHER_LANGUAGES)
    )


def _english_share(word: str) -> float:
    as_slip = _SLIPS * dictionary.frequency(likely_word(word))
    return max(dictionary.frequency(word), as_slip, _RAREST)


def read_foreign(text: str, so_far: Reading) -> Reading:
    """A denial or a choice goes with the rest of its clause, or views would seek what is denied.

    A denial that has to stay gets a note.
    """
    text = " ".join(text.split()).rstrip(".?!。").strip(" ,")
    logic = [found for found in _LOGIC.finditer(text) if re.search(r"\w", text[: found.start()])]
    for found in reversed(logic):
        text = text[: found.start()].rstrip(" ,;") + text[found.end() :]
    ignored = tuple(word for found in logic for word in found[0].split())
    notes = tuple(Note("denial", word) for word in dict.fromkeys(_KEPT_DENIAL.findall(text)))
    tokens = tuple(tag(text))
    whole = Parse(tokens, len(tokens) - 1, None, Phrase(text, text), (), True, None)
    ignored, notes = so_far.ignored + ignored, so_far.notes + notes
    clauses = (Clause(whole, text),)
    return replace(so_far, alternatives=clauses, is_english=False, ignored=ignored, notes=notes)
