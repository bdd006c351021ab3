"""Sentences about a simulated fact: statements and questions, true and false."""

from dataclasses import dataclass, replace

from numpy.random import Generator

from grounding.language.lexicon import COLOURS
from grounding.language.tagging import tag
from grounding.training.simulator.world import CATEGORIES, Fact, Thing

# For each predicate, its verbs as "base|third person|-ing form", and its prepositions. The last of
# each list, like the last frame of each form below, is kept out of training.
_SAYINGS = {
    "hold": (
        "hold|holds|holding, carry|carries|carrying, use|uses|using, have|has|having, "
        "grip|grips|gripping"
    ),
    "grab": (
        "grab|grabs|grabbing, catch|catches|catching, pick up|picks up|picking up, "
        "take|takes|taking, lift|lifts|lifting, grasp|grasps|grasping"
    ),
    "release": (
        "release|releases|releasing, throw|throws|throwing, drop|drops|dropping, "
        "toss|tosses|tossing"
    ),
    "touch": (
        "touch|touches|touching, hug|hugs|hugging, caress|caresses|caressing, "
        "push|pushes|pushing, pat|pats|patting, pull|pulls|pulling, "
        "stroke|strokes|stroking"
    ),
    "ride": "ride|rides|riding, above, on, lean on|leans on|leaning on, ride on|rides on|riding on",
    "sit": (
        "sit on|sits on|sitting on, above, on, lean on|leans on|leaning on, rest "
        "on|rests on|resting on"
    ),
    "under": "beneath, under, below",
    "get_on": "get on|gets on|getting on, get onto|gets onto|getting onto",
    "get_off": "get off|gets off|getting off, step off|steps off|stepping off",
    "towards": (
        "towards, walk towards|walks towards|walking towards, "
        "approach|approaches|approaching, move toward|moves toward|moving toward"
    ),
    "away": (
        "away from, away, walk away from|walks away from|walking away from, move away "
        "from|moves away from|moving away from"
    ),
    "next_to": "next to, near, with, beside",
    "in_front_of": "in front of, ahead of",
    "behind": "behind, at the back of",
    "watch": (
        "watch|watches|watching, speak to|speaks to|speaking to, look at|looks "
        "at|looking at, stare at|stares at|staring at"
    ),
    "go_left": (
        "walk to the left|walks to the left|walking to the left, move left|moves "
        "left|moving left, go to the left|goes to the left|going to the left"
    ),
    "go_right": (
        "walk to the right|walks to the right|walking to the right, move right|moves "
        "right|moving right, go to the right|goes to the right|going to the right"
    ),
    "stand": "stand|stands|standing, wait|waits|waiting",
}
_NAMES = {
    "man": ("man", "man", "adult", "person"),
    "woman": ("woman", "woman", "adult", "person"),
    "child": ("child", "child", "boy", "girl"),
}
_PLACES = ("", "", "", " in the room", " outdoors", " on the street", " at home")


@dataclass(frozen=True, slots=True)
class Description:
    noun: str
    colour: str | None

    def fits(self, thing: Thing) -> bool:
        named = self.noun in _NAMES.get(thing.category, (thing.category,))
        young = self.noun in ("person", "child", "boy", "girl") and thing.category == "child"
        return (named or young) and self.colour in (None, thing.colours[0])


@dataclass(frozen=True, slots=True)
class Claim:
    """A fact as it is to be put into words."""

    subject: Description
    predicate: str
    thing: Description | None
    wants_subject: bool  # the answer is the subject, else the thing
    as_question: bool

    def fits(self, fact: Fact) -> bool:
        parties = (
            (self.subject, fact.subject, self.wants_subject),
            (self.thing, fact.thing, not self.wants_subject),
        )
        return fact.predicate == self.predicate and all(
            said is None
            or thing is None
            or (
                (thing.kind == "person") == _is_person(said)
                if wanted and self.as_question
                else said.fits(thing)
            )
            for said, thing, wanted in parties
        )


def claim(rng: Generator, fact: Fact) -> Claim:
    def describe(thing: Thing) -> Description:
        noun = str(rng.choice(_NAMES.get(thing.category, (thing.category,))))
        return Description(
            noun,
            thing.colours[0] if rng.random() < (0.6 if thing.kind == "person" else 0.3) else None,
        )

    if fact.thing is None:
        return Claim(describe(fact.subject), fact.predicate, None, True, False)
    wants_subject = rng.random() < 0.65
    as_question = rng.random() < (0.4 if wants_subject else 0.8)
    return Claim(
        describe(fact.subject), fact.predicate, describe(fact.thing), wants_subject, as_question
    )


def falsify(rng: Generator, said: Claim, things: list[Thing]) -> Claim | None:
    """The claim with one name or colour changed to fit nothing in the scene, if the change does."""
    of_subject = said.thing is None or (
        not said.wants_subject if said.as_question else rng.random() < 0.5
    )
    old = said.subject if of_subject or said.thing is None else said.thing
    if rng.random() < 0.3:
        new = replace(old, colour=str(rng.choice(COLOURS)))
    else:
        new = replace(old, noun=str(rng.choice(list(CATEGORIES)[3:19])))
    if any(new.fits(thing) for thing in things):
        return None
    return replace(said, subject=new) if of_subject else replace(said, thing=new)


def say(rng: Generator, said: Claim, *, unseen: bool) -> str:
    def pick(options: list[str]) -> str:
        return options[-1] if unseen else options[rng.integers(len(options) - 1)]

    def name(description: Description, article: str) -> str:
        noun, colour = description.noun, description.colour
        if colour and _is_person(description):
            text = pick(
                [
                    f"{noun} in {colour}",
                    f"{noun} in {colour} clothes",
                    f"{noun} in a {colour} shirt",
                    f"{noun} wearing a {colour} jacket",
                    f"{noun} dressed in a {colour} top",
                ]
            )
        else:
            text = f"{colour} {noun}" if colour else noun
        return f"{'an' if article == 'a' and text[0] in 'aeiou' else article} {text}"

    place, article = (
        str(rng.choice(_PLACES)),
        "the" if said.as_question or rng.random() < 0.3 else "a",
    )
    subject = name(said.subject, article)
    if said.predicate == "present":
        return pick(
            [
                subject,
                subject + place,
                f"there is {subject}{place}",
                f"find {subject}",
                f"where is {subject}?",
            ]
        )
    thing = name(said.thing, article) if said.thing else ""
    predicate, wants_subject, asked = (
        said.predicate,
        said.wants_subject,
        said.subject if said.wants_subject else said.thing,
    )
    if not wants_subject and predicate in ("ride", "sit") and rng.random() < 0.5:
        predicate, wants_subject, subject, thing = "under", True, thing, subject
    forms = pick(_SAYINGS[predicate].split(", ")).split("|")
    base, present, ongoing = forms if len(forms) == 3 else (None, f"is {forms[0]}", forms[0])
    who = "who" if asked and _is_person(asked) else "what"
    if said.as_question and wants_subject:
        frames = [
            f"{who} {present} {thing}{place}?",
            f"{who} is {ongoing} {thing}{place}?",
            f"{who}'s {ongoing} {thing}?",
        ]
    elif said.as_question:
        plain = f"{who} is {subject} {ongoing}{place}?"
        frames = [
            f"{who} does {subject} {base}{place}?" if base else plain,
            plain,
            f"{who}'s {subject} {ongoing}?",
        ]
    elif wants_subject:
        frames = [
            f"{subject} {present} {thing}{place}.",
            f"{subject} is {ongoing} {thing}{place}.",
            f"{subject} {ongoing} {thing}",
            f"there is {subject} {ongoing} {thing}{place}.",
            f"show me {subject} that {present} {thing}",
        ]
    else:
        frames = [f"{thing} that {subject} {present}", f"{thing} which {subject} is {ongoing}"]
    return " ".join(pick(frames).split())


def _is_person(description: Description) -> bool:
    return any(description.noun in names for names in _NAMES.values())


def training_words() -> set[str]:
    """Every word that a training sentence's relation may hold."""
    seen = [saying for sayings in _SAYINGS.values() for saying in sayings.split(", ")[:-1]]
    tokens = (token for saying in seen for token in tag(f"who {saying.split('|')[0]} it"))
    return {token.lemma for token in tokens if token.tag != "PRP"} | {"what"}
