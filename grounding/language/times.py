"""Phrases that say when or for how long. "At night" is none of them, since a picture shows it."""

import re

from grounding.language import lexicon

_SPELT = "|".join((*lexicon.NUMBERS, *lexicon.LARGE_NUMBERS))
_NUMBER = rf"(?:\d+(?:\.\d+)?|(?:{_SPELT})(?:[ -](?:{_SPELT}))?)"
_HOUR = rf"(?:[01]?\d|2[0-4]|{'|'.join(lexicon.NUMBERS)})"
_PART = "(?:morning|afternoon|evening|night)"
_CLOCK = (
    rf"(?:(?:half|(?:a )?quarter) (?:past|to) {_HOUR}(?: ?[ap]m)?"
    rf"|(?:{_HOUR} ?(?:-|to|and|or) ?)?{_HOUR}(?:[:.]\d\d| {_NUMBER}){{0,2}} ?"
    rf"(?:[ap]\.?m\b\.?|o'? ?clock|in the {_PART})"
    rf"|{_HOUR}[:h][0-5]\d(?::\d\d)?(?: ?(?:h|hrs|utc|gmt))?|noon|midday|midnight)"
)
_BARE_HOUR = rf"(?:at {_HOUR}(?:\.\d\d)?|(?:between|from) {_HOUR} (?:and|to) {_HOUR})"
_WEEKDAY = "(?:mon|tues|wednes|thurs|fri|satur|sun)days?"
_MONTH = (
    "(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_YEAR, _DAY = r"(?:19|20)\d\d", r"[0-3]?\d(?:st|nd|rd|th)?"
_DATE = (
    rf"(?:{_YEAR}[-/.]\d\d?[-/.]\d\d?(?:t[\d:]+z?)?|\d\d?[-/.]\d\d?[-/.](?:{_YEAR}|\d\d)"
    rf"|(?:(?:the )?{_DAY} (?:of )?{_MONTH}|{_MONTH} (?:the )?{_DAY})(?:,? {_YEAR})?"
    rf"|{_MONTH} {_YEAR}|(?<!\ba )(?<!\bblack ){_WEEKDAY}(?: {_PART}s?)?)"
)
_UNIT = "(?:sec(?:ond)?|min(?:ute)?|h(?:ou)?r|day|night|week|month|year)"
_LENGTH = (
    rf"(?:(?:{_NUMBER}|(?:a )?few|several|many|(?:a )?couple(?: of)?|(?:half )?an?) ?{_UNIT}s?"
    rf"|{_UNIT}s|\d+ ?[hms]|a (?:while|moment|long time))"
)
_NAMED_DAY = (
    rf"(?:(?:the day (?:before|after) )?(?:yesterday|today|tonight|tomorrow)(?: {_PART})?"
    rf"|(?:(?:in|over|during|within|for) )?(?:the )?(?:last|past|previous) (?:{_LENGTH}|hour)"
    rf"|(?:(?:in|over|during|within) the )?(?:last|this|next|past) "
    rf"(?:{_PART}|{_WEEKDAY}(?: {_PART})?|{_MONTH}|week|weekend|month|year|summer|winter))"
)
_ROUGHLY = "(?:(?:about|around|roughly|exactly|over|at least|more than|less than) )?"
_FROM = "from|since|until|till|before|after|between"
_ENDS = rf"(?=\s*(?:$|[,.;?!]|(?:{'|'.join(lexicon.CLOSED_CLASS)}|{_NAMED_DAY}|\w+ing)\b))"
_ONE = (
    rf"(?:(?:(?:on|of|{_FROM}) )?{_DATE}"
    rf"|(?:(?:at|by|{_FROM}) )?{_ROUGHLY}{_CLOCK}"
    rf"|(?:(?:{_FROM}) )?(?:(?:earlier|later|early|late) )?{_NAMED_DAY}"
    rf"|(?:(?:{_FROM}) )?{_ROUGHLY}(?:{_LENGTH}|long) (?:ago|earlier|later)"
    rf"|(?:(?:for|within|in|after) {_ROUGHLY}{_LENGTH}|(?:in|during|{_FROM}) (?:{_MONTH}|{_YEAR})"
    rf"|{_BARE_HOUR}(?! of\b)|(?:on|at|over) (?:a {_WEEKDAY}|the weekend|weekends|weekdays)){_ENDS}"
    rf"|recently|just now|earlier|later)(?![\w'-])"
)
_TIME = re.compile(
    rf"(?<![\w:'-])(?:(?:recorded|filmed) )?{_ONE}(?:(?:,? (?:(?:and|or|to) )?| ?- ?){_ONE})*"
)
# Every time has one of these, and most sentences none, which is far quicker to find out.
_HINT = re.compile(
    rf"\d|day|night|noon|morn|even|week|month|year|hour|min|sec|ago|clock|earlier|later|recent|now"
    rf"|summer|winter|while|moment|time|\b(?:{_MONTH}|{_HOUR}|hrs?)\b"
)
# A clock or a sign may show a time.
_SHOWN = re.compile(
    r"\b(?:clock|watch|sign|screen|display|scoreboard|timer|calendar)s? (?:(?:that|which) )?"
    r"(?:(?:show|read|say|display)(?:s|ing)?|set to|pointing (?:to|at))\W*$"
)


def split_times(text: str) -> tuple[str, list[str]]:
    """The rest of a lower-case text, and its times."""
    times = []

    def taken(found: re.Match[str]) -> str:
        before = text[: found.start()]
        if _SHOWN.search(before) or (before.endswith("clock ") and found[0].startswith("at ")):
            return found[0]
        times.append(found[0])
        return ""

    return _TIME.sub(taken, text) if _HINT.search(text) else text, times
