"""The words of a sentence that nothing can judge, with those that would be left hanging."""

from grounding.language import lexicon
from grounding.language.denials import scopes_of
from grounding.language.parsing import noun_phrases
from grounding.language.values import Token

# A picture shows none of these: order, speed, sound, and whose something is.
_UNSEEN = lexicon.words("""
    then afterwards again twice finally suddenly always ago quickly slowly rapidly
    loud loudly quietly my our your
""")
_SAYING = lexicon.words("say says said saying")
_WRITTEN_ON = lexicon.words("""
    sign banner poster placard label text caption screen board billboard plate sticker note card
    clock shirt t-shirt hoodie jacket cap box van truck
""")
_PURSUING = lexicon.words("run chase look go jump leap")
_FACING = lexicon.words("stand sit kneel")
_LIGHT = lexicon.words("dark sunset sunrise dawn dusk nightfall")


def unseen(tokens: list[Token]) -> list[Token]:
    return [tokens[i] for place in range(len(tokens)) for i in _unseen_at(tokens, place)]


def _unseen_at(tokens: list[Token], place: int) -> range:
    word, rest = tokens[place].word, tokens[place + 1 :]
    before = tokens[place - 1].lemma if place else ""
    following = rest[0].word if rest else ""
    if word in _UNSEEN:
        return range(place, place + 1)
    if word in ("after", "before", "until"):  # what follows is of another time
        if before in {"after": _PURSUING, "before": _FACING}.get(word, ()) or following in _LIGHT:
            return range(0)
        return range(place, _clause_end(tokens, place))
    if word in _SAYING and not any(t.word.removesuffix("s") in _WRITTEN_ON for t in tokens[:place]):
        return range(_lead_start(tokens, place), _clause_end(tokens, place))
    if word in ("named", "called"):
        name = next((i for i, t in enumerate(rest) if t.tag not in ("NN", "NNS")), len(rest))
        return range(_lead_start(tokens, place), place + 1 + name)
    if word == "than":  # "taller than a door", and the "fewer than 3" of "fewer than 3 cups"
        is_count = bool(rest) and rest[0].tag == "CD"
        stop = place + 1 + (1 if is_count else _scope_length(rest))
        if before == "more" and is_count:  # of a number too large to count, which gets its own note
            stop -= 1
        return range(_lead_start(tokens, max(place - 1, 0)), stop)
    if word in ("nothing", "none"):  # "holding nothing", "with nothing on it"
        start = place - (place > 1 and (tokens[place - 1].is_verb or tokens[place - 1].tag == "IN"))
        is_on_it = [token.tag for token in rest[:2]] == ["IN", "PRP"]
        return range(_lead_start(tokens, start), place + 1 + 2 * is_on_it)
    return range(0)


def _lead_start(tokens: list[Token], place: int) -> int:
    """Back over "and", or "who is"."""
    while place > 1 and tokens[place - 1].tag in ("BE", "DO", "WP", "CC"):
        place -= 1
    return place


def _clause_end(tokens: list[Token], place: int) -> int:
    """At the next comma. A clause that opens a sentence and has none ends with its first phrase."""
    commas = (i for i in range(place + 1, len(tokens)) if tokens[i].tag == "PUNCT")
    return next(commas, len(tokens) if place else 1 + _scope_length(tokens[1:]))


def _scope_length(rest: list[Token]) -> int:
    return len(next(iter(scopes_of(rest)), []))


def unsplit_choices(tokens: list[Token]) -> list[Token]:
    """Each "or" that was not made into alternatives, with what it offers."""
    joints = [place for place, token in enumerate(tokens) if token.word in ("or", "nor")]
    phrases = noun_phrases(tokens) if joints else []
    loose = [place for place in joints if not any(place in span for span in phrases)]
    return [token for place in loose for token in _choice_at(tokens, place)]


def last_choice(tokens: list[Token]) -> list[Token]:
    """The one to drop where there are too many. A list keeps the "or" that makes it a choice."""
    commas = [i for i, t in enumerate(tokens[:-1]) if t.word == "," and tokens[i + 1].word != "or"]
    return _choice_at(tokens, max(commas or [i for i, t in enumerate(tokens) if t.word == "or"]))


def _choice_at(tokens: list[Token], joint: int) -> list[Token]:
    return tokens[joint : joint + 1 + _scope_length(tokens[joint + 1 :])]
