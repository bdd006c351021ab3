"""A sentence as it was typed, brought to the plain words that the tagger reads."""

import re
import unicodedata

from grounding.language import lexicon

_MEDIA = (
    r"(video|clip|footage|recording|moment|scene|shot|frame|part|photo|photograph|picture|image|"
    r"view|close[ -]up)s?"
)
# What people say before the description: a request, then a word for what they hope to get.
_LEAD_IN = re.compile(
    r"^((hi|hello|hey|please),? )*((can|could|would) you |help me )?(please )?"
    r"(((i|we)( ?'?m| am|'re| are)? )?(looking|searching) for "
    r"|(i|we)('d| would)? (want|need|like)( to (see|find))? "
    r"|(find|show|locate|track|detect|spot|identify|highlight|get|give|(look|search) for)"
    r"( me| us)? |(is|are) there |do (we|you) have |this is )?"
    rf"((all )?(the |an? |any |some |every )?(video )?{_MEDIA} "
    r"(of|with|where|when|in which|showing|that shows?|containing|featuring) )?"
)
_SIGN_OFF = re.compile(
    r"( in (the|this|these|any|my) (video|clip|footage|archive)s?)?(,? please)?$"
)
_COLOUR = "|".join(lexicon.COLOUR_OF)
# Other spellings of the words that deny, count and offer a choice.
_SPELLINGS = [
    (re.compile(pattern), plain)
    for pattern, plain in (
        (r"\b(can't|cannot|won't)", "does not"),
        (r"n't\b", " not"),
        (r"\b(is|are|was|were|do|does|did|has|have)nt\b", r"\1 not"),
        (r"\b(w/o|with out(?! of))\b", "without"),
        (r"\b(nobody|no[ -]one)\b", "no person"),
        (r"\b(other than|except( for)?|apart from|rather than|instead of|excluding)\b", "but not"),
        (r"\b(anything|anyone|everything|everyone) but(?! not)", r"\1 but not"),
        (r"\bnon (?=\w)", "non-"),
        (r"\b(left|right|top)[ -]most\b", r"\1most"),
        (r"\band/or\b|/", " or "),
        (rf"(^|\b(?:an?|the) )not ({_COLOUR}) (?=\w)(?!(?:or|nor|and)\b)", r"\1non-\2 "),
        (r"(?<=\d),(?=\d{3}\b)", ""),
        (r"\bhalf a dozen\b", "six"),
        (r"(^|\bwith )(zero|0) (?=[a-z])", r"\1no "),
    )
]
# A sign that touches the word after it and not the one before: "car -red", but not "T-shirt", "a
# dog - running", "a dog -running- in snow", or the "-a dog" of a list.
_MINUS = r"(?:!= ?|[-!\u2013\u2212])"
_DENIED = r"""(?:"([^"]+)"|([^\W\d_][\w'-]*+)(?<!-))"""
_OPERATOR = re.compile(rf"(?<![^\s,(]){_MINUS}{_DENIED}")
_BULLET = re.compile(r"^[-\u2013](?=(an?|the)\b)")
_SMALL, _LARGE = "|".join(lexicon.NUMBERS), "|".join(lexicon.LARGE_NUMBERS)
_LARGE_NUMBER = re.compile(
    rf"(?<![\w-])(({_SMALL}) )?({_LARGE})(([ -]|(?<=hundred) and )({_SMALL}|{_LARGE}))*(?![\w-])"
)
_LEAST = re.compile(
    rf"\b(?:(more than|at least) (\d{{1,6}}|{_SMALL})|(\d{{1,6}}|{_SMALL}) or more)(?= [a-z])"
)


def lower_case(sentence: str) -> str:
    text = unicodedata.normalize("NFKC", sentence).lower().replace("\u2019", "'")
    return " ".join(re.sub("[\u201c\u201d]", '"', text).split())


def plain_words(sentence: str) -> str:
    """In lower case, with one way to write each denial and number, and little punctuation."""
    text = _without_operators(_BULLET.sub("", lower_case(sentence)))
    for pattern, plain in _SPELLINGS:
        text = pattern.sub(plain, text)
    text = " ".join(re.sub(r"[^\w',&-]+|(?<!\w)-+|-+(?!\w)", " ", text).strip(" ,'&").split())
    text = _LARGE_NUMBER.sub(lambda found: re.sub("[ -]", "_", found[0]), text)
    return re.sub(r"( ?,)+", ",", _LEAST.sub(_or_more, text))


def _without_operators(text: str) -> str:
    """A denied name goes to the end, so that "man -helmet bicycle" denies the helmet alone."""
    moved = []

    def spelt(found: re.Match[str]) -> str:
        words = found[1] or found[2]
        leads_on = words in lexicon.CLOSED_CLASS or (words.endswith("ing") and found.start() > 0)
        if words in lexicon.COLOUR_OF or leads_on:  # "man -red shirt", "man -wearing a hat"
            return f"not {words}"
        moved.append(f"not {words}")
        return ""

    return " ".join([*_OPERATOR.sub(spelt, text).split(), *moved])


def _or_more(found: re.Match[str]) -> str:
    number = found[2] or found[3]
    return f"{(lexicon.NUMBERS.get(number) or int(number)) + (found[1] == 'more than')}_or_more"


def split_request(text: str) -> tuple[str, str, str]:
    """The words before the description, such as "find me", the description, and those after."""
    rest = _LEAD_IN.sub("", text)
    description = _SIGN_OFF.sub("", rest, count=1)
    if not description:
        return "", text, ""
    return text.removesuffix(rest), description, rest.removeprefix(description)
