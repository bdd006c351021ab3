"""Part-of-speech tags from a lexicon, suffixes and context. NLTK needs no data for any of it."""

from nltk.tag import RegexpTagger, UnigramTagger
from nltk.tokenize import MWETokenizer, TreebankWordTokenizer

from grounding.language import lexicon
from grounding.language.normalising import plain_words, split_request
from grounding.language.values import Token

_TOKENIZER = TreebankWordTokenizer()
_COMPOUNDS = MWETokenizer(list(lexicon.COMPOUNDS), separator=" ")
_TAGGER = UnigramTagger(
    model={form: tag for form, (tag, _) in lexicon.VERB_FORMS.items()}
    | dict.fromkeys(lexicon.ADJECTIVES, "JJ")
    | dict.fromkeys(lexicon.SUFFIX_EXCEPTIONS, "NN")
    | lexicon.CLOSED_CLASS,
    backoff=RegexpTagger(
        [
            (r"\d+(_or_more)?$", "CD"),
            (rf"(\w+_)?({'|'.join(lexicon.LARGE_NUMBERS)})(_\w+)?$", "CD"),
            (r"[\W_]+$", "PUNCT"),
            (r"non-", "JJ"),
            (rf"(.+-)?({'|'.join(lexicon.COLOUR_OF)})(ish|-.+)?$", "JJ"),
            (r".+-.+(ed|ing)$", "JJ"),
            (r".{2,}ing$", "VBG"),
            (r".{2,}ed$", "VBN"),
            (r".{3,}ly$", "RB"),
            (r".{3,}(ous|less|ful)$", "JJ"),
            (r".+[^su]s$", "NNS"),
            (r".*", "NN"),
        ]
    ),
)
_NOUNS = ("NN", "NNS")
_MODIFIERS = ("DT", "JJ", "CD", "POS", "NO")
_IRREGULAR_PLURALS = lexicon.IRREGULAR_PLURALS | {"they"}
_WH = ("who", "what", "where", "there", "that", "he", "she", "it")


def tag(sentence: str) -> list[Token]:
    """Tag a sentence, less its punctuation at the ends and any opening such as "find me"."""
    return tag_description(split_request(plain_words(sentence))[1])


def tag_description(text: str) -> list[Token]:
    merged = _COMPOUNDS.tokenize(_TOKENIZER.tokenize(text))
    words = [lexicon.COMPOUNDS.get(tuple(word.split()), word) for word in merged]
    tags = [tag for _, tag in _TAGGER.tag(words)]
    for index in range(len(words)):
        tags[index] = _in_context(words, tags, index)
    return [Token(word, tags[place], place) for place, word in enumerate(words)]


def _in_context(words: list[str], tags: list[str], index: int) -> str:
    """Settle one tag. Those to its left are settled; those to its right are the lexicon's."""
    word, own = words[index], tags[index]
    before = tags[index - 1] if index else "START"
    after = tags[index + 1] if index + 1 < len(tags) else "END"
    opens_phrase = before in (*_MODIFIERS, "START", "IN")
    awaits_verb = "DO" in tags[:index] and not any(t == "VB" for t in tags[:index])

    if own == "POS" and index and words[index - 1] in _WH:
        return "BE"
    if word == "that" and before not in _NOUNS and before != "JJ":
        return "DT"
    if word in ("can", "will", "one") and before in _MODIFIERS and after not in _NOUNS:
        return "NN"
    if word == "her" and after not in (*_NOUNS, "JJ", "VB", "VBZ"):
        return "PRP"
    if word == "back" and (before.startswith("VB") or after == "IN") and before != "DT":
        return "RB"
    if own == "JJ" and before in _NOUNS and word == "open" and (awaits_verb or after == "DT"):
        return "VB"
    if own.startswith("VB"):
        if (
            index > 2
            and words[index - 2] == "the"
            and words[index - 1] in ("left", "right")
            and own != "VB"
        ):
            return own  # "on the left holding a cup"
        if before == "JJ" and _is_bare_colour(words, tags, index - 1):
            dresses = word in lexicon.WORN_ON or (own != "VBZ" and after in _NOUNS)
            return ("NN" if own in ("VB", "VBZ") else "JJ") if dresses else own
        if before == "IN" and words[index - 1] == "to" and own == "VB" and after == "DT":
            return own
        if own in ("VBG", "VBN"):
            if word.endswith("ing") and before in _NOUNS and _is_compound(words, tags, index):
                return "JJ"
            if not opens_phrase:
                return own
            if after in (*_NOUNS, "JJ", "VB") or (after == "VBZ" and before == "START"):
                return "JJ"
            return "NN" if before in _MODIFIERS and not _colour_follows(tags, index) else own
        if (
            opens_phrase
            or _is_listed_thing(words, tags, index)
            or (before.startswith("VB") and after != "DT")
        ):
            return "NN" if own == "VB" else "NNS"
        if before in _NOUNS and not _acts(words, tags, index, awaits_verb=awaits_verb):
            return "NN" if own == "VB" else "NNS"
        return own
    if own in _NOUNS and _is_unlisted_verb(words, tags, index, awaits_verb=awaits_verb):
        return "VB" if own == "NN" else "VBZ"
    return own


def _is_listed_thing(words: list[str], tags: list[str], index: int) -> bool:
    """ "a fire or smoke" against "people hold hands or dance" and "a man in a hat, sits"."""
    joint = index
    while joint and (tags[joint - 1] in ("CC", "PUNCT") or words[joint - 1] == "not"):
        joint -= 1
    if joint in (0, index) or tags[joint - 1] not in _NOUNS:
        return False
    if tags[index + 1 : index + 2] in (["DT"], ["PRP"]) or {tags[index], "DO"} & {*tags[:index]}:
        return False
    has_doer = any(t.startswith("VB") for t in tags[:index]) or lexicon.PEOPLE & {*words[:index]}
    return words[index - 1] in ("or", "nor") or not has_doer


def _is_bare_colour(words: list[str], tags: list[str], index: int) -> bool:
    """ "in red and white": the adjectives up to `index` follow "in" or "not", and need no noun."""
    while index >= 0 and tags[index] in ("JJ", "CC"):
        index -= 1
    return index > 0 and words[index] in ("in", "not")


def _colour_follows(tags: list[str], index: int) -> bool:
    return tags[index + 1 : index + 3] == ["CC", "JJ"]


def _is_compound(words: list[str], tags: list[str], index: int) -> bool:
    """ "a metal watering can" against "a man drinking water": only a few such names are common."""
    following = words[index + 1] if index + 1 < len(words) else ""
    return following in ("pool", "room", "machine", "lot", "cart", "trolley", "can")


def _acts(words: list[str], tags: list[str], index: int, *, awaits_verb: bool) -> bool:
    """Is a word that could be a verb, after a noun, one? "a man stops" against "a bus stop"."""
    after = tags[index + 1] if index + 1 < len(tags) else "END"
    if after in ("DT", "PRP"):
        return True
    if after in ("BE", "VBZ"):
        return False
    if awaits_verb:
        return tags[index] == "VB" and after != "VB"
    if any(tag in ("BE", "VBZ", "VB") for tag in tags[:index]):
        return False
    plural = tags[index - 1] == "NNS" or words[index - 1] in _IRREGULAR_PLURALS
    if tags[index] == "VB":
        return plural or words[index - 1] in lexicon.PEOPLE
    return "CD" not in tags[:index]


def _is_unlisted_verb(words: list[str], tags: list[str], index: int, *, awaits_verb: bool) -> bool:
    """A verb that the lexicon lacks gives itself away by where it stands."""
    if index == 0:
        return False
    before, rest = tags[index - 1], tags[index + 1 :]
    after = rest[0] if rest else "END"
    if before == "WP":
        return words[index - 1] == "who" or (tags[index] == "NNS" and after in ("DT", "IN"))
    if before not in _NOUNS and not (before == "JJ" and _is_bare_colour(words, tags, index - 1)):
        return False
    if after in ("DT", "PRP") and words[index] not in lexicon.WORN_ON:
        return True
    if awaits_verb:
        return before in _NOUNS and after in ("END", "IN", "RB") and "VB" not in rest
    singular_subject = words[0] in ("a", "an") and all(t in ("JJ", "NN") for t in tags[1:index])
    return tags[index] == "NNS" and singular_subject and after not in (*_NOUNS, "BE", "VBZ")
