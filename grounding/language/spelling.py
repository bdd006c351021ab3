"""Words that no dictionary has, and what was probably meant.

A misspelt "without" or "green" would turn the answer round, so a word is corrected if the rules
read its likely word, or if it is denied. Any other may be a name, and is searched as it stands.
"""

import re
from difflib import get_close_matches
from functools import lru_cache

from grounding.kinds import NAMES_OF_KIND
from grounding.language import dictionary, lexicon
from grounding.language.values import Note

_WORD = re.compile(r"(?<![\w'])[a-z]{3,}(?![\w'])")
_CAPITALISED = re.compile(r"(?<=\W)[A-Z]\w+|\b[A-Z]{2,}")
_DECISIVE = frozenset({*lexicon.COLOUR_OF, *lexicon.NEGATORS, "except", "nobody"})
_READ = frozenset(
    {*_DECISIVE, *lexicon.CLOSED_CLASS, *lexicon.ADJECTIVES, *lexicon.PEOPLE, *lexicon.WORN_ON}
    | {*lexicon.PLACES, *lexicon.QUANTITIES, *lexicon.LARGE_NUMBERS, *lexicon.DAYS}
    | {word for names in NAMES_OF_KIND.values() for name in names for word in name.split()}
)
_FOREIGN_DENIALS = lexicon.FOREIGN_NEGATORS - {"sin", "pas"}
_CLIPPED_COLOURS = {
    colour[:place] + colour[place + 1 :]: colour
    for colour in lexicon.COLOURS
    for place in range(1, len(colour))
}
_LIKENESS = 0.8  # difflib's ratio, for a decisive word with more than one slip


def correct_spelling(text: str, typed: str) -> tuple[str, list[Note]]:
    """`text` is `typed` in its plain form. A word that was typed with a capital is a name."""
    has_cases = re.search(r"\b[a-z]", typed)
    names = {name.lower() for name in _CAPITALISED.findall(typed)} if has_cases else set()
    notes = []

    def corrected(found: re.Match[str]) -> str:
        word = found[0]
        if word in _FOREIGN_DENIALS:
            notes.append(Note("denial", word))
            return word
        if word in names or _is_word(word):
            return word
        before, after = text[: found.start()], text[found.end() :]
        likely = likely_word(word, may_be_colour=not re.match(" (an?|the) ", after))
        if (before.endswith("-") or after.startswith("-")) and likely not in _DECISIVE:
            return word  # part of a coined word, such as "multi-laned"
        is_denied = not set(before.split()[-4:]).isdisjoint(lexicon.NEGATORS)
        if likely and (is_denied or _is_read(likely)):
            notes.append(Note("corrected", word, likely))
            return likely
        if likely or (is_denied and len(word) > 3):
            notes.append(Note("unknown", word, likely))
        return word

    return _WORD.sub(corrected, text), notes


def _is_read(word: str) -> bool:
    is_verb = word in lexicon.VERB_FORMS and word not in lexicon.VERBS and len(word) > 4
    return is_verb or word in _READ or word.removesuffix("s") in _READ


def _is_word(word: str) -> bool:
    if word in _CLIPPED_COLOURS:  # "whit" and "blu" are in the dictionaries
        return dictionary.frequency(word) >= dictionary.COMMON
    if word in _READ or word in lexicon.VERBS:
        return True
    return dictionary.is_known(word) or dictionary.is_known(re.sub("(less|ish|s)$", "", word))


@lru_cache(maxsize=2**16)
def likely_word(word: str, *, may_be_colour: bool = True) -> str:
    """What was meant, if it is a slip. The shorter a word, the more names are a letter from it."""
    if _is_word(word):
        return ""
    near = dictionary.one_edit_from(word).difference(() if may_be_colour else lexicon.COLOUR_OF)
    common = [other for other in near if dictionary.frequency(other) >= dictionary.COMMON]
    read = [
        other
        for other in filter(_is_read, common)
        if sorted(other) == sorted(word) or (len(word) > 3 and other[0] == word[0])
    ]
    decisive = [other for other in near & _DECISIVE if len(word) > 3 or set(word) <= set(other)]
    others = common if len(word) > 4 else []
    doubled = [other for other in read + others if _undoubled(other) == _undoubled(word)]
    for choices in (decisive, doubled, read, others):
        if choices:
            return max(sorted(choices), key=dictionary.frequency)
    return "".join(get_close_matches(word, _DECISIVE, 1, _LIKENESS)) if len(word) > 4 else ""


def _undoubled(word: str) -> str:
    return re.sub(r"(.)\1", r"\1", word)
