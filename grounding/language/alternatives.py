"""Choices, by "or" and lists: one sentence becomes a sentence for each choice that it offers."""

from grounding.language import lexicon
from grounding.language.parsing import noun_phrases
from grounding.language.values import Token

MOST_ALTERNATIVES = 12


def alternatives(tokens: list[Token]) -> list[list[Token]]:
    """Each distinct one, up to the first that is beyond the limit."""
    done: list[list[Token]] = []
    waiting = [[token for token in tokens if token.word != "either"] or tokens]
    seen = set()
    while waiting and len(done) <= MOST_ALTERNATIVES:
        sentence = waiting.pop(0)
        if tuple(sentence) in seen:
            continue
        seen.add(tuple(sentence))
        if choices := _split(sentence):
            waiting = choices + waiting
        else:
            done.append(sentence)
    return done


def _split(tokens: list[Token]) -> list[list[Token]]:
    """At the first "or" that joins things, verbs, or whole descriptions; none if there is none."""
    phrases = noun_phrases(tokens)
    outside = [i for i in range(len(tokens)) if not any(i in span for span in phrases)]
    if len(phrases) > 2 and all(tokens[i].word == "," for i in outside):  # "cats, dogs, birds"
        return [tokens[span.start : span.stop] for span in phrases]
    verbs = [range(i, i + 1) for i in outside if tokens[i].is_verb]
    for place in (i for i in outside if tokens[i].word == "or"):
        before, after = tokens[:place], tokens[place + 1 :]
        if not before or not after:
            continue
        right = next((span for span in phrases if span.start == place + 1), None)
        items = _listed(tokens, place, phrases) or _listed(tokens, place, verbs)
        goes_on = right is not None and any(t.is_verb for t in tokens[right.stop :][:2])
        if right and (not items or (goes_on and any(t.is_verb for t in before))):
            return [before, after]  # "a man running or a dog that sleeps"
        if items:
            head, tail = tokens[: items[0].start], tokens[items[-1].stop :]
            shared = [t for t in tokens[items[0].start : items[0].stop] if t.tag in ("DT", "JJ")]
            # In "a red car or truck", a bare noun takes the first one's article and adjectives.
            return [
                head
                + (_fitting(shared, tokens[item.start]) if n and len(item) == 1 else [])
                + tokens[item.start : item.stop]
                + tail
                for n, item in enumerate(items)
            ]
        if phrases and phrases[0].stop < place:  # "a man on a bike or in a car"
            return [before, tokens[: phrases[0].stop] + after]
        if after[0].is_verb:  # "a fight or running"
            return [before, after]
    return []


def _fitting(shared: list[Token], noun: Token) -> list[Token]:
    """Nobody says "a smoke" of smoke."""
    return [t for t in shared if t.word not in ("a", "an") or noun.word not in lexicon.UNCOUNTED]


def _listed(tokens: list[Token], place: int, spans: list[range]) -> list[range]:
    """The spans that commas and the "or" at `place` join; none unless it has one on each side."""
    items = [span for span in spans if span.start == place + 1]
    for span in reversed([span for span in spans if span.stop <= place] if items else []):
        between = [token.word for token in tokens[span.stop : items[0].start]]
        if between not in (["or"], [",", "or"], [","]):
            break
        items.insert(0, span)
    return items if len(items) > 1 else []
