"""Which words exist and how common they are. A dictionary is loaded when it is first needed."""

from functools import cache
from importlib.resources import files

from spellchecker import SpellChecker

COMMON = 4e-7  # the share of running text from which a word is an everyday one: "giraffe" is 9e-7
OTHER_LANGUAGES = ("de", "es", "fr", "it", "nl", "pt")


def is_known(word: str) -> bool:
    return word in _american() or word in _british()


def frequency(word: str) -> float:
    """Its share of English text."""
    return _american().word_usage_frequency(word)


def one_edit_from(word: str) -> set[str]:
    """Every spelling with a letter added, dropped or changed, or with two neighbours swapped."""
    return _american().edit_distance_1(word)


@cache
def common_words(language: str) -> dict[str, float]:
    """Each one's share of that language's text."""
    counts = SpellChecker(language).word_frequency
    total = counts.total_words
    return {word: count / total for word, count in counts.items() if count >= COMMON * total}


@cache
def _american() -> SpellChecker:
    return SpellChecker("en")


@cache
def _british() -> frozenset[str]:
    """SymSpell's list has the British spellings, and many names, that pyspellchecker's lacks."""
    listed = files("symspellpy") / "frequency_dictionary_en_82_765.txt"
    return frozenset(listed.read_text("utf-8-sig").split()[::2])
