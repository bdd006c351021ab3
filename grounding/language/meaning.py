"""What a relation's words say about where two things are, how they move and what they may be."""

from dataclasses import dataclass
from enum import StrEnum

from grounding.language.lexicon import words
from grounding.language.values import Parse, Phrase, Relation


class Layout(StrEnum):
    """Where a relation's subject lies against its object."""

    NEAR = "near"
    TOUCHING = "touching"
    HOLDING = "holding"
    ON = "on"
    UNDER = "under"
    INSIDE = "inside"
    IN_FRONT = "in_front"
    BEHIND = "behind"
    LEFT_OF = "left_of"
    RIGHT_OF = "right_of"
    NEARING = "nearing"
    LEAVING = "leaving"


class Motion(StrEnum):
    ANY = "any"
    MOVING = "moving"
    STILL = "still"
    LEFTWARD = "leftward"
    RIGHTWARD = "rightward"


class Phase(StrEnum):
    """Which part of a contact the verb names: holding, catching or throwing."""

    WHOLE = "whole"
    START = "start"
    END = "end"


def _by_word(groups: dict[Layout, str]) -> dict[str, Layout]:
    return {word: layout for layout, text in groups.items() for word in text.split()}


_VERB_LAYOUTS = _by_word(
    {
        Layout.HOLDING: "hold carry grab grasp grip lift raise pick take bring wear use have "
        "throw toss catch release drop swing wave squeeze eat drink chew read fetch juggle",
        Layout.TOUCHING: "touch hug embrace cuddle kiss caress stroke pet pat tap press push pull "
        "drag tow hit punch kick knock bite lick feed cut open close wash wipe brush rub shake "
        "lean play dribble bounce smell sniff fight",
        Layout.ON: "ride pedal climb board steer paddle row surf",
        Layout.INSIDE: "drive",
        Layout.NEARING: "approach",
        Layout.LEAVING: "leave",
    }
)
_PREPOSITION_LAYOUTS = _by_word(
    {
        Layout.ON: "on onto above over atop upon into off",
        Layout.UNDER: "under beneath below underneath",
        Layout.INSIDE: "in inside within",
        Layout.TOUCHING: "against of",
        Layout.IN_FRONT: "in_front_of",
        Layout.BEHIND: "behind",
        Layout.LEFT_OF: "left_of",
        Layout.RIGHT_OF: "right_of",
        Layout.NEARING: "towards toward",
        Layout.LEAVING: "away away_from",
    }
)
_MOVING = words("""
    walk run jog race move go come jump leap hop fly cycle skate ski surf gallop crawl
    roll slide chase cross pass overtake dance spin twirl swim enter exit arrive depart reverse
""")
_STARTS = words("grab grasp catch pick take lift raise board")
_ENDS = words("release throw toss drop put")
_STILL = words("stand sit lie sleep wait park stop rest kneel")
# Not "walking" or "running", which also name sticks and shoes.
MOTION_OF_ADJECTIVE = {
    **dict.fromkeys(words("moving passing speeding approaching arriving reversing"), Motion.MOVING),
    **dict.fromkeys(words("parked stationary stopped motionless"), Motion.STILL),
}

# The kinds of thing that "what" is likeliest to be, as the lower or the handled side of a layout.
_LIKELY_OBJECTS = {
    Layout.HOLDING: ("portable",),
    Layout.TOUCHING: ("portable", "animal", "vehicle", "furniture"),
    Layout.ON: ("vehicle", "furniture", "animal", "portable"),
    Layout.INSIDE: ("vehicle", "furniture", "portable"),
}
_ANY_THING = ("animal", "vehicle", "furniture", "portable")


@dataclass(frozen=True, slots=True)
class Meaning:
    layout: Layout
    phase: Phase
    motion: Motion  # of the target
    is_action: bool  # the target does something that involves no other thing, or only a person
    answer_kinds: tuple[str, ...]  # for a question; empty where the target is named


def interpret(parse: Parse) -> Meaning:
    layout = _layout(parse.relation, parse.partner, parse.target_is_subject)
    return Meaning(
        layout,
        _phase(parse.relation),
        _motion(parse),
        _is_action(parse),
        _answer_kinds(parse, layout),
    )


def layout_of(relation: Relation) -> Layout:
    return _layout(relation.words, relation.partner, relation.target_is_subject)


def is_geometric(word: str) -> bool:
    """Do boxes say something about this verb or preposition?"""
    return word in _VERB_LAYOUTS or word in _PREPOSITION_LAYOUTS or word in _MOVING | _STILL


def _layout(relation: tuple[str, ...], partner: Phrase | None, target_is_subject: bool) -> Layout:
    """The last word that implies a layout decides: "sits on", "is walking towards"."""
    if relation[-2:] == ("play", "with"):
        return Layout.NEAR
    for word in reversed(relation):
        layout = _PREPOSITION_LAYOUTS.get(word) or _VERB_LAYOUTS.get(word)
        if layout is Layout.HOLDING and partner and partner.is_person:
            return Layout.TOUCHING if target_is_subject else layout
        if layout:
            return layout
    return Layout.NEARING if relation[-1:] == ("to",) and relation[0] in _MOVING else Layout.NEAR


def _phase(relation: tuple[str, ...]) -> Phase:
    if _STARTS.intersection(relation) or relation[:2] in (("get", "on"), ("get", "onto")):
        return Phase.START
    return Phase.END if _ENDS.intersection(relation) or "off" in relation else Phase.WHOLE


def _motion(parse: Parse) -> Motion:
    if not parse.target_is_subject:
        return Motion.ANY
    for word in parse.target.text.split()[:-1] if parse.target else ():
        if word in MOTION_OF_ADJECTIVE:
            return MOTION_OF_ADJECTIVE[word]
    # A driver keeps still in the car, and whoever sits down does not.
    travel = _MOVING if parse.target and parse.target.is_person else _MOVING | {"drive"}
    still = frozenset() if {"up", "down"} & set(parse.relation) else _STILL
    verbs = [i for i, token in enumerate(parse.tokens) if token.is_verb]
    own = [i for i in verbs if parse.tokens[i].lemma in (travel | still) & set(parse.relation)]
    if not own:
        return Motion.ANY
    if parse.tokens[own[0]].lemma in _STILL:
        return Motion.STILL
    rest = [token.word for token in parse.tokens[own[0] + 1 :] if token.tag != "DT"]
    for before, word in zip(["to", *rest], rest, strict=False):
        if word in ("left", "right") and before in ("to", "towards", "from"):
            return Motion.LEFTWARD if (word == "left") != (before == "from") else Motion.RIGHTWARD
    return Motion.MOVING


def _is_action(parse: Parse) -> bool:
    verbs = [t for t in parse.tokens if t.is_verb and t.lemma not in ("wear", "dress")]
    is_doer = parse.target_is_subject and parse.asks != "what"
    return (
        bool(verbs) and is_doer and all(relation.partner.is_person for relation in parse.relations)
    )


def _answer_kinds(parse: Parse, layout: Layout) -> tuple[str, ...]:
    if parse.asks is None:
        return ()
    if parse.asks == "who":
        return ("person",)
    if parse.target_is_subject:
        return _LIKELY_OBJECTS[Layout.ON] if layout is Layout.UNDER else _ANY_THING
    return ("worn",) if "wear" in parse.relation else _LIKELY_OBJECTS.get(layout, _ANY_THING)
