"""An action that is named with no doer, as in "dancing" or "a hug". The doer is what has a box."""

from grounding.language import lexicon
from grounding.language.values import Token


def with_doer(tokens: list[Token]) -> list[Token]:
    """ "Dancing in a street" is "someone dancing in a street", and "a hug" is "people hugging"."""
    if tokens[0].tag == "VBG" and tokens[0].word in lexicon.VERB_FORMS:
        return [Token("someone", "NN"), *tokens]
    start = next((n for n, t in enumerate(tokens) if t.tag not in ("EX", "BE", "DT")), 0)
    noun, rest = tokens[start], tokens[start + 1 :]
    action = lexicon.ACTS.get(noun.word) or lexicon.ACTS.get(noun.word.removesuffix("s"))
    if not action or (rest and rest[0].tag != "IN"):  # "a fight scene" is about something else
        return tokens
    doers, verb = Token(action[0], "NN"), Token(action[1], "VBG", noun.place)
    if len(rest) > 1 and rest[0].word == "between":
        return [*rest[1:], verb]
    return [doers, verb, *rest]
