"""More cases from the same labels: other wordings, and sentences that almost fit.

The lists are model-written. What they call absent is only rare, so a few cases are wrong.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from numpy.random import Generator

from benchmarks.default_model.cases import ActionClip, Case
from benchmarks.default_model.fitting import INSET_WEIGHTS
from benchmarks.default_model.sets import Sets

_NOUNS = dict(
    item.split(": ")
    for item in """brush_hair: hair brushing, catch: a goalkeeper's save, clap: applause,
    golf: a golf swing, jump: a leap, kick_ball: a free kick, pour: drink pouring,
    pullup: a pull-up workout, shoot_ball: a basketball shot, shoot_bow: archery,
    shoot_gun: a shooting, swing_baseball: batting practice""".replace("\n   ", "").split(", ")
)
_ABSENT = """a juggler, an astronaut, a nun, a surgeon, a sailor, a beekeeper, a scuba diver,
    a person on stilts, a man playing a violin, a person holding a chainsaw, a woman knitting,
    a man carrying a mattress, a person holding a snake, someone painting a wall,
    a person doing a handstand, a man rowing a boat, someone digging a hole, a person on crutches,
    a man holding a torch, someone spraying graffiti, a person ironing a shirt, a man shaving,
    a woman feeding a goat, someone changing a tyre, a person flying a kite, a camel, a tractor,
    a helicopter, a piano, a tent, a flood, an explosion, a parade, a wedding, a car crash,
    a deer, a crane, a canoe, a snowman, a drone""".replace("\n   ", "").split(", ")
_PARTNERS = """next to a horse, with a dog, holding an umbrella, carrying a suitcase,
    near a tractor, holding a guitar, beside a piano, with a cat, on a motorcycle,
    holding a teddy bear, behind a cow, and an elephant""".replace("\n   ", "").split(", ")
_PLACES = """on a frozen lake, in a wheat field, on a rocky mountain, in a dark warehouse,
    on a tropical beach, in a crowded restaurant, on a highway, in a swimming pool, in the snow,
    on a farm""".replace("\n   ", "").split(", ")
_WORN = """a gas mask, an apron, a fur coat, a turban, a raincoat, a cowboy hat, goggles,
    a wetsuit""".replace("\n   ", "").split(", ")
# For each colour, those that no light would turn it into.
_UNLIKE = {
    "black": "white red yellow green pink orange",
    "white": "black red green blue brown purple",
    "grey": "red yellow green orange pink",
    "red": "blue green black white yellow",
    "blue": "red yellow green orange white",
    "green": "red pink white purple black",
    "yellow": "blue black red purple",
    "orange": "blue green black white",
    "pink": "green black blue yellow",
    "purple": "green yellow orange white",
    "brown": "blue green white pink",
}
_COLOUR = re.compile(rf"\b({'|'.join(_UNLIKE)})\b")
_COLOURED = re.compile(rf"{_COLOUR.pattern} (shirt|top|dress|jersey|jacket|pants|shorts|suit)\b")
_DRESSED = re.compile(rf"^(?:a )?\w+ in {_COLOUR.pattern}")
_WITH = {
    "golf": "holding a golf club",
    "shoot_bow": "holding a bow",
    "shoot_gun": "holding a gun",
    "swing_baseball": "holding a bat",
    "shoot_ball": "with a ball",
    "kick_ball": "next to a ball",
    "brush_hair": "holding a brush",
}
_AGE = {"man": "an adult", "woman": "an adult", "boy": "a child", "girl": "a child"}
_HOLDING = ("brush_hair", "golf", "pour", "shoot_bow", "shoot_gun", "swing_baseball")
_EMPTY_HANDED = ("clap", "jump", "kick_ball")
_OTHER_PERSON = {"man": "woman", "woman": "man", "boy": "woman", "girl": "man", "baby": "man"}


def derived_cases(sets: Sets, rng: Generator) -> Iterator[Case]:
    for clip in sets.clips:
        yield from _of_clip(sets, clip, rng)
    for video in sets.named("street", "room", "mall"):
        yield Case("people", video, "a person", True)
        count = len(_ABSENT) if video.source == "footage" else 12
        yield from (Case("absent", video, str(s), False) for s in rng.permutation(_ABSENT)[:count])
    given = [case for case in sets.cases() if case.video.source != "actions"]
    for case in given:
        if case.sentence == "people fighting":
            yield replace(case, group="nouns", sentence="a brawl", topic=case.sentence)
        if case.group == "photographs" and case.is_true:
            yield from _near_misses(case, rng)
        if case.group in ("things", "photographs", "captions", "events") and (
            case.is_true or rng.random() < 0.15
        ):
            yield replace(case, group="unread", is_english=False)
    yield from _lists(sets, rng)


def inset_cases(sets: Sets, clips: Iterable[ActionClip], rng: Generator) -> Iterator[Case]:
    """Of each clip's own person, since the rest of the picture is not labelled."""
    for clip in clips:
        yield Case("inset sentences", clip.video, clip.sentence, True, clip.action, clip.keys)
        for case in _of_clip(sets, clip, rng):
            if case.group in INSET_WEIGHTS and (case.keys is not None or not case.is_true):
                yield replace(case, group=f"inset {case.group}", keys=clip.keys)


def _of_clip(sets: Sets, clip: ActionClip, rng: Generator) -> Iterator[Case]:
    video, action, keys = clip.video, clip.action, clip.keys
    own = Case("sentences", video, clip.sentence, True, action, keys)
    yield Case("people", video, "a person", True, action, keys)
    yield Case("absent", video, _one(rng, _ABSENT), False)
    others = [c for c in sets.clips if action in sets.excludes[c.action]]
    for other in (others[n] for n in rng.integers(len(others), size=3)):
        yield Case("sentences", video, other.sentence, False, other.action)
    for its, noun in _NOUNS.items():
        if its == action or (action in sets.excludes[its] and rng.random() < 0.2):
            yield Case("nouns", video, noun, its == action, its)
    if rng.random() < 0.5:
        yield from _near_misses(own, rng)
    if word := next((w for w in clip.sentence.split()[:2] if w in _OTHER_PERSON), None):
        yield Case("looks", video, f"a {word}", True, action, keys)
        yield Case("looks", video, f"a {_OTHER_PERSON[word]}", False, action, keys)
        if word in ("man", "woman"):
            yield Case("looks", video, "a child", False, action, keys)
        yield Case("worn", video, f"a {word} wearing {_one(rng, _WORN)}", False, action)
    if said := _COLOURED.search(clip.sentence):
        colour, item = said.groups()
        item = item if item.endswith("ts") else f"a {{}} {item}"
        sentence = "a person in " + (item if "{}" in item else f"{{}} {item}")
        yield Case("colours", video, sentence.format(colour), True, action, keys)
        yield Case("worn", video, sentence.replace("{} ", ""), True, action, keys)
        for wrong in rng.permutation(_UNLIKE[colour].split())[:2]:
            yield Case("colours", video, sentence.format(wrong), False, action, keys)
    yield from _composed(sets, own, word, rng)
    if rng.random() < 0.3:
        asked = sets.wording[action].replace("a person", "who is") + "?"
        yield replace(own, group="questions", sentence=asked)
    if action in (*_HOLDING, *_EMPTY_HANDED):
        yield Case("questions", video, "what is the person holding?", action in _HOLDING, action)


def _composed(sets: Sets, own: Case, word: str | None, rng: Generator) -> Iterator[Case]:
    """Who, in which colour and with what, as far as the labels say. Then with one part wrong."""
    who = _one(rng, [f"a {word}", _AGE[word]]) if word in _AGE else "a person"
    colour = said[1] if (said := _DRESSED.search(own.sentence)) else ""
    dressed = _one(rng, ["in {}", "in {} clothes", "wearing {}"]) if colour else ""
    thing = _WITH.get(own.topic, "")

    def case(colour: str, thing: str, *, is_true: bool) -> Case:
        sentence = " ".join(filter(None, [who, dressed.format(colour), thing]))
        return replace(own, group="composed", sentence=sentence, is_true=is_true)

    if colour or thing:
        yield case(colour, thing, is_true=True)
        others = [text for its, text in _WITH.items() if own.topic in sets.excludes[its]]
        yield case(colour, _one(rng, [text for text in others if text != thing]), is_true=False)
    if colour:
        yield case(_one(rng, _UNLIKE[colour].split()), thing, is_true=False)


def _near_misses(true: Case, rng: Generator) -> Iterator[Case]:
    """A true sentence with one more part, or one colour, that is false."""
    sentence = true.sentence.rstrip(". ")
    false = replace(true, is_true=False, topic=true.topic or true.sentence)
    for group, endings in (("partners", _PARTNERS), ("places", _PLACES)):
        yield replace(false, group=group, sentence=f"{sentence} {_one(rng, endings)}", keys=None)
    if said := _COLOUR.search(sentence):
        wrong = _one(rng, _UNLIKE[said[0]].split())
        yield replace(false, group="colours", sentence=_COLOUR.sub(wrong, sentence, count=1))


def _lists(sets: Sets, rng: Generator) -> Iterator[Case]:
    """ "A cat and a bowl", of photographs that show the first."""
    things = sets.group("archive", "things")
    for first in things:
        for name in first["yes"]:
            there = [t for t in things if t is not first and name in t["yes"]]
            absent = [t for t in things if name in t["no"]]
            for second in (*there[:2], absent[rng.integers(len(absent))]):
                sentence = f"{first['sentence']} and {second['sentence']}"
                yield Case("lists", sets.videos[name], sentence, second in there, first["sentence"])


def _one(rng: Generator, options: Sequence[str]) -> str:
    return options[rng.integers(len(options))]
