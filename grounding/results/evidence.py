"""A hit's `parts`, which say how well each part of its sentence was seen, as people read them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from grounding.stgrn.tubes.values import ANSWER, PartScore

NOT_JUDGED = "not judged"


@dataclass(frozen=True, slots=True)
class ShownPart:
    text: str
    score: float | None
    is_weakest: bool


def parts_of(hit: Mapping[str, Any]) -> list[PartScore]:
    return [PartScore(part["text"], part["score"]) for part in hit["parts"]]


def unjudged(parts: Sequence[PartScore]) -> list[str]:
    return [text for text, score in parts if score is None]


def weakest(parts: Sequence[PartScore]) -> PartScore | None:
    """The first with the lowest score. None unless the scores differ as they are shown."""
    judged = [part for part in parts if part.score is not None]
    shown = {f"{part.score:.2f}" for part in judged}
    return min(judged, key=lambda part: part.score or 0.0) if len(shown) > 1 else None


def shown_parts(hit: Mapping[str, Any]) -> list[ShownPart]:
    """For a page that shows the sentence already, so a last part that repeats it is renamed."""
    parts, shown = parts_of(hit), list[ShownPart]()
    least, sentence = weakest(parts), hit["sentence"].casefold().rstrip(".?!")
    for part in parts:
        is_whole = shown and part is parts[-1] and part.text.casefold().rstrip(".?!") == sentence
        shown.append(
            ShownPart("whole sentence" if is_whole else part.text, part.score, part is least)
        )
    if hit.get("verified") is not None and not answer_of(hit):
        shown.append(ShownPart("second look", hit["verified"], False))
    return shown


def answer_of(hit: Mapping[str, Any]) -> list[str]:
    """The part that a verifier has named for a question, if there is one."""
    return [part["text"] for part in hit["parts"][:1] if part["text"].startswith(ANSWER)]


def parts_as_text(parts: Sequence[PartScore]) -> str:
    """With no colon or semicolon, which a spreadsheet may take for a time or a cell's end."""
    return " | ".join(
        f"{text} ({NOT_JUDGED if score is None else format(score, '.2f')})" for text, score in parts
    )
