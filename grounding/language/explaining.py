"""How a sentence was read, in words for its author."""

from collections.abc import Iterator

from grounding.language.lexicon import QUANTITIES
from grounding.language.meaning import Motion, interpret, layout_of
from grounding.language.values import MOST_COUNTED, Clause, Note, Phrase, Reading, Relation


def ignored_words(reading: Reading) -> list[str]:
    return list(dict.fromkeys(reading.ignored))


def describe_note(note: Note) -> str:
    words, likely = f'"{note.words}"', f'"{note.likely}"'
    offer = f" (did you mean {likely}?)" if note.likely else ""
    return {
        "corrected": f"{words} is not a known word, so it was read as {likely}",
        "unknown": f"{words} is not a known word{offer}",
        "count": f"{words} was read as {QUANTITIES['crowd']} or more, since counting stops at "
        f"{MOST_COUNTED}",
        "denial": f"{words} is not read as a denial, so hits may show the opposite. Use English",
    }[note.kind]


def explain(reading: Reading) -> Iterator[tuple[str, str, str]]:
    """Each part of the sentence: what it is, its words, and what judges it."""
    for note in reading.notes:
        yield "note", describe_note(note), ""
    for number, clause in enumerate(reading.alternatives):
        if number:
            yield "or", "", ""
        if reading.is_english:
            yield from _constraints(clause)
        if not clause.is_anything:
            yield "whole" if reading.is_english else "not English", clause.text, "views"
    if reading.names_a_time:
        yield "note", "to search by time, set Since and Until", ""
    yield "ignored", ", ".join(ignored_words(reading)) or "nothing", ""


def _constraints(clause: Clause) -> Iterator[tuple[str, str, str]]:
    parse, meaning = clause.parse, interpret(clause.parse)
    if clause.is_anything:
        yield "target", "any frame", ""
    elif parse.target:
        yield "target", parse.target.text, "detector"
        yield from _details(parse.target, "")
    else:
        yield "target", f"{parse.asks}: {' or '.join(meaning.answer_kinds)}", "detector"
    if position := clause.position:
        rank = f", number {position.rank}" if position.rank > 1 else ""
        yield "position", f"{position.order}{rank}", "geometry"
    if meaning.motion is not Motion.ANY:
        yield "motion", meaning.motion, "geometry"
    for relation in parse.relations:
        yield _relation(relation)
        yield from _details(relation.partner, f" of the {relation.partner.head}")
    for place in parse.places:
        yield "place", place.text, "views"
    for denial in clause.denials:
        yield (
            "not",
            denial.words,
            "logic over the detector" if denial.relation else "logic over views",
        )


def _relation(relation: Relation) -> tuple[str, str, str]:
    words, other = " ".join(relation.words).replace("_", " "), relation.partner.text
    if not words:
        return "and", other, "detector"
    said = f"{words} {other}" if relation.target_is_subject else f"{other} {words} it"
    return "relation", said, f"geometry ({layout_of(relation).replace('_', ' ')})"


def _details(phrase: Phrase, whose: str) -> Iterator[tuple[str, str, str]]:
    if phrase.count.exact or phrase.count.least > 1:
        yield (
            f"count{whose}",
            f"{phrase.count.least}{'' if phrase.count.exact else ' or more'}",
            "geometry",
        )
    for part in (phrase, *phrase.wears):
        on = "" if part is phrase else f" ({part.head})"
        if part is not phrase and part.head != "clothes":
            yield f"clothes{whose}", part.head, "detector"
        if part.colours:
            yield f"colour{whose}", " or ".join(part.colours) + on, "pixels"
        if part.denied_colours:
            yield f"colour{whose}", "not " + " or ".join(part.denied_colours) + on, "pixels"
