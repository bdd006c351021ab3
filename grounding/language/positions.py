"""Words that pick one of several look-alikes by place or size, taken out of a sentence."""

import re
from typing import Any

from grounding.language.parsing import noun_phrases, target_end
from grounding.language.values import Position, Token

_ORDERS = {
    word: order
    for order, words in {
        "left": "left leftmost left_of",
        "right": "right rightmost right_of",
        "middle": "middle centre center central",
        "top": "top topmost upper highest farthest furthest",  # what is far stands high up
        "bottom": "bottom lower lowest nearest closest",
        "largest": "largest biggest larger bigger",
        "smallest": "smallest smaller",
        "tallest": "tallest taller",
        "shortest": "shortest shorter",
    }.items()
    for word in words.split()
}
_RANKS = {"first": 1, "second": 2, "third": 3, "fourth": 4, "fifth": 5}
_PICTURE = "the (picture|frame|screen|image|video|shot|scene) "
_SIDE = "left|right|middle|centre|center|top|bottom"
# These match at a token of the words, which are joined with a space after each.
_AS_PHRASE = re.compile(
    rf"((that|who|which) )?((is|are) )?((farthest|furthest) )?"
    rf"((?P<link>on|at|in|to|from) (the )?(far |very )?(?P<word>{_SIDE})(-hand| hand)? (side )?"
    rf"(of {_PICTURE}|(?=$|(?!of |corner )))|(?P<compound>left_of|right_of) {_PICTURE})"
)


def split_position(tokens: list[Token]) -> tuple[list[Token], Position | None, list[Token]]:
    """The rest of the sentence, the target's position, and the words for any other thing's."""
    position, ignored, place = None, [], 0
    while place < len(tokens):
        found = _as_adjective(tokens, place) or _as_phrase(tokens, place)
        if not found:
            place += 1
            continue
        length, said, is_targets = found
        words, tokens = tokens[place : place + length], tokens[:place] + tokens[place + length :]
        if not is_targets or position:
            ignored += words
            continue
        ordinal = next((t for t in tokens[:place] if t.word in _RANKS), None)
        tokens = [token for token in tokens if token is not ordinal]
        place -= ordinal is not None
        position = Position(said.order, _RANKS[ordinal.word] if ordinal else 1, said.is_side)
    return tokens, position, ignored


def _as_adjective(tokens: list[Token], place: int) -> tuple[int, Position, bool] | None:
    """ "The leftmost fork" and "the middle cup", but not "a top hat" or "his left hand"."""
    word, phrases = tokens[place].word, noun_phrases(tokens)
    span = next((span for span in phrases if place in span[:-1]), None)
    if span is None or word not in _ORDERS:
        return None
    is_side = bool(re.fullmatch(_SIDE, word))
    if is_side and (span != phrases[0] or tokens[span.start].word not in ("the", word)):
        return None
    return 1, _position(word, is_side), span == phrases[0]


def _as_phrase(tokens: list[Token], place: int) -> tuple[int, Position, bool] | None:
    match = _AS_PHRASE.match("".join(f"{token.word} " for token in tokens[place:]))
    if not match or not place:
        return None
    length, before = match[0].count(" "), tokens[:place]
    follows = tokens[place + length :][:1]
    if follows and follows[0].tag in ("NN", "NNS"):  # "on the top shelf"
        return None
    is_motion = any(t.is_verb for t in before) and not any(t.word in _RANKS for t in before)
    if match["link"] in ("to", "from") and is_motion:  # "walking to the left"
        return None
    things = [span for span in noun_phrases(before) if span.stop > target_end(before)]
    return length, _position(match["word"] or match["compound"], True), not things


def _position(word: str, is_side: bool) -> Position:
    order: Any = _ORDERS[word]
    return Position(order, is_side=is_side)
