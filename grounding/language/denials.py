"""Denials, taken out of a sentence. Neither model understands "not", so logic must judge them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from grounding.kinds import NAMES_OF_KIND
from grounding.language import lexicon
from grounding.language.parsing import noun_phrases, phrase_of, target_end
from grounding.language.values import Denial, Relation, Token
from grounding.language.wording import text_of

_OF_THINGS = ("no", "without")
_OWNING = ("have", "wear", "with", "contain")
_KIND_OF = (
    {name: kind for kind, names in NAMES_OF_KIND.items() for name in (kind, *names)}
    | dict.fromkeys(lexicon.PEOPLE, "person")
    | dict.fromkeys(lexicon.WORN_ON, "worn")
)


@dataclass(slots=True)
class Split:
    affirmed: list[Token]  # a denied colour stays in it, marked with `lexicon.DENIED`
    denials: list[Denial] = field(default_factory=list)
    ignored: list[Token] = field(default_factory=list)


def split_denials(tokens: list[Token]) -> Split:
    split, place = Split(_spelt_out(tokens)), 0
    while place < len(split.affirmed):
        tokens = split.affirmed
        # After an article it is part of a name: "a no parking sign".
        is_name = place > 0 and tokens[place - 1].word in ("a", "an", "the")
        if tokens[place].word in lexicon.NEGATORS and not is_name:
            place = _take(split, place)
        else:
            split.ignored += [tokens[place]] if tokens[place].word.startswith("non-") else []
            place += 1
    return split


def _spelt_out(tokens: list[Token]) -> list[Token]:
    """ "A non-red car" and "a hatless man", in the forms that the rest of this file reads."""
    spelt, after = [], []
    for token, following in zip(tokens, [*tokens[1:], None], strict=True):
        prefixed, suffixed = token.word.removeprefix("non-"), token.word.removesuffix("less")
        place = token.place
        before_noun = following is not None and following.tag in ("NN", "NNS", "JJ")
        if prefixed != token.word and prefixed in lexicon.COLOUR_OF:
            spelt.append(Token(lexicon.DENIED + prefixed, "JJ", place))
        elif prefixed != token.word and before_noun:
            after += [Token("not", "RB", place), Token(prefixed, "JJ", place)]
        elif suffixed != token.word and suffixed in lexicon.WORN_ON and before_noun:
            after += [Token("without", "IN", place), Token("a", "DT"), Token(suffixed, "NN")]
        else:
            spelt.append(token)
            if not before_noun:
                spelt, after = spelt + after, []
    return spelt + after


def _take(split: Split, place: int) -> int:
    """Take out the denial whose negator is at `place`, and return where to read on."""
    tokens = split.affirmed
    start = _lead_start(tokens, place)
    lead, scopes = tokens[start:place], scopes_of(tokens[place + 1 :])
    end = place + 1 + sum(map(len, scopes)) + max(len(scopes) - 1, 0)
    if marked := _as_denied_colours(scopes, tokens[place].word):
        split.affirmed = tokens[:place] + marked + tokens[end:]
        return place
    split.affirmed = tokens[:start] + tokens[end:]
    is_of_another = any(t.tag == "WP" for t in lead) and start > target_end(split.affirmed) > 0
    if not scopes or is_of_another:
        split.ignored += tokens[start:end]
        return start
    carried = [t for t in lead if t.is_verb or t.tag == "IN"]
    for scope in scopes:
        phrases = noun_phrases(scope)
        # A bare "gloves" keeps the verb of "not wearing a hat or gloves".
        carried = scope[: phrases[0].start] or carried if phrases else scope
        thing = scope[phrases[0].start :] if phrases else []
        if tokens[place].word == "not" and not carried and _is_keyword(thing, lead):
            split.denials += _exclusions(thing, split.affirmed)
        else:
            split.denials.append(_denial(carried, thing, tokens[place].word))
    return start


def _is_keyword(thing: list[Token], lead: list[Token]) -> bool:
    """ "man not helmet", as a search box takes it, against "a man who is not a doctor"."""
    is_bare = bool(thing) and thing[0].tag != "DT" and thing[-1].tag in ("NN", "NNS")
    return is_bare and not any(t.tag == "BE" or t.word == "but" for t in lead)


def _exclusions(thing: list[Token], affirmed: list[Token]) -> list[Denial]:
    """The target has no such thing with it. Nor is it one, unless it could not be anyway."""
    phrase = phrase_of(thing)
    if phrase.head in lexicon.PLACES:
        return [_denial([Token("in", "IN")], [Token("the", "DT"), *thing], "not")]
    if not phrase.is_plural and phrase.head not in lexicon.UNCOUNTED and thing[0].tag != "CD":
        thing = [Token("an" if thing[0].word[0] in "aeio" else "a", "DT"), *thing]
    targets = [affirmed[span[-1]].word for span in noun_phrases(affirmed)[:1]]
    kinds = [_KIND_OF.get(w) or _KIND_OF.get(w.removesuffix("s")) for w in (*targets, phrase.head)]
    may_be_one = bool(targets) and (None in kinds or kinds[0] == kinds[1])
    return [_denial([], thing, negator) for negator in ("without", "not")[: 1 + may_be_one]]


def _lead_start(tokens: list[Token], place: int) -> int:
    """The words before a negator that go with it: "but who is not", "and wearing no"."""
    start = place
    while (
        tokens[place].word == "no"
        and start > 1
        and (tokens[start - 1].is_verb or tokens[start - 1].tag == "IN")
    ):
        start -= 1
        if tokens[start].lemma in _OWNING:
            break
    while start and tokens[start - 1].tag in ("BE", "DO", "WP", "CC", "PUNCT", "EX", "WRB"):
        if start == 1 and tokens[0].tag == "WP":  # "who is not sitting?"
            break
        start -= 1
    return start


def scopes_of(rest: list[Token]) -> list[list[Token]]:
    """What a negator denies: verbs and prepositions up to one phrase, then more after each "or"."""
    scopes: list[list[Token]] = []
    while True:
        phrase = next(iter(noun_phrases(rest)), range(len(rest), len(rest)))
        words = next(
            (i for i, t in enumerate(rest) if not (t.is_verb or t.tag in ("IN", "BE", "RB"))),
            len(rest),
        )
        length = phrase.stop if words == phrase.start else words
        if not length:
            return scopes
        scopes.append(rest[:length])
        joint, rest = rest[length:][:1], rest[length + 1 :]
        is_list = bool(rest) and rest[0].tag in ("NN", "NNS")
        if not (joint and (joint[0].word in ("or", "nor") or (joint[0].word == "," and is_list))):
            return scopes


def _as_denied_colours(scopes: list[list[Token]], negator: str) -> list[Token] | None:
    """For "not red", "not in red" and "not wearing a red shirt": the words, with colours marked."""
    tokens = [token for scope in scopes for token in scope]
    named = [t for t in tokens if t.tag in ("JJ", "NN", "NNS") and t.word not in ("dark", "light")]
    others = [t for t in named if t.word not in lexicon.COLOUR_OF]
    verbs = {t.lemma for t in tokens if t.is_verb or t.tag == "IN"}
    if (
        len(others) == len(named)
        or any(t.word not in lexicon.WORN_ON for t in others)
        or not verbs <= {"wear", "dress", "in", "paint"}
        or (negator in _OF_THINGS and not others)
    ):
        return None
    marked = [
        Token(lexicon.DENIED + t.word, "JJ", t.place) if t.word in lexicon.COLOUR_OF else t
        for t in tokens
        if t.word not in ("dark", "light") and t.lemma != "paint"
    ]
    return [Token("with", "IN"), *marked] if negator == "without" else marked


def _denial(lead: Sequence[Token], thing: Sequence[Token], negator: str) -> Denial:
    words = tuple(t.lemma for t in lead if t.is_verb or t.tag == "IN")
    if not thing or thing[-1].tag == "JJ":
        return Denial("action", text_of([*lead, *thing]))
    phrase = phrase_of(thing)
    if words and phrase.head in lexicon.PLACES:
        return Denial("action", text_of([*lead, *thing]))
    if not words and negator not in _OF_THINGS:
        return Denial("identity", text_of(thing), Relation((), phrase))
    if set(words) <= set(_OWNING) or (words == ("in",) and phrase.head in lexicon.WORN_ON):
        return Denial("thing", f"with {text_of(thing)}", Relation(("with",), phrase))
    return Denial("relation", text_of([*lead, *thing]), Relation(words, phrase))
