"""Why a sentence was found or missed in one video, in words."""

from collections.abc import Iterator

import numpy as np

from grounding.io.times import clock
from grounding.query.examining import Examination
from grounding.results.evidence import NOT_JUDGED, unjudged, weakest
from grounding.stgrn.tubes.values import Tube


def describe(seen: Examination) -> Iterator[str]:
    """Line by line."""
    tube, at = seen.tube, "" if seen.at_s is None else f" at {clock(seen.at_s)}"
    outcome = f"{'Found' if seen.is_found else 'Not found'} in {seen.video.id}{at}"
    if tube is None:
        yield f"{outcome}: there is no tube{' at that time' if at else ''}, even a faint one."
    elif tube.is_confirmed:
        yield f"{outcome}: a verdict marks it right, so it scores 1 and has no parts."
    else:
        score, threshold = _score_beside(tube.score, seen.threshold), f"{seen.threshold:g}"
        stands = "which reaches" if seen.is_found else "under"
        yield f"{outcome}: the best tube scores {score}, {stands} the threshold of {threshold}."
    if tube:
        yield _where(tube, seen)
    if tube and not tube.is_confirmed:
        yield from _parts(tube)
    for start_s, end_s in seen.ruled_out_s:
        end_s = min(end_s, seen.video.facts.duration_s)
        yield f"A verdict marks a hit from {clock(start_s)} to {clock(end_s)} as wrong."
    if other := seen.elsewhere:
        yield f"It is found at another time: {_span(other)}, with a score of {other.score:.2f}."


def _where(tube: Tube, seen: Examination) -> str:
    middle, facts = (len(tube.times_s) - 1) // 2, seen.video.facts
    key = middle if seen.at_s is None else np.abs(tube.times_s - seen.at_s).argmin()
    x1, y1, x2, y2 = tube.boxes_xyxy[key] * ([facts.width, facts.height] * 2)
    return (
        f"The tube runs {_span(tube)}. At {clock(tube.times_s[key])} its box goes from "
        f"({x1:.0f}, {y1:.0f}) to ({x2:.0f}, {y2:.0f}) in a picture of {facts.width} x "
        f"{facts.height} pixels."
    )


def _parts(tube: Tube) -> Iterator[str]:
    if not tube.parts:
        yield "This model gives no scores for the parts of a sentence."
        return
    yield "This is how well each part was seen, from 0 to 1:"
    scores = [NOT_JUDGED if score is None else f"{score:.2f}" for _, score in tube.parts]
    for score, part in zip(scores, tube.parts, strict=True):
        yield f"  {score:>{max(map(len, scores))}}  {part.text}"
    if least := weakest(tube.parts):
        yield f'The weakest part is "{least.text}".'
    if texts := unjudged(tube.parts):
        quoted = " and ".join(f'"{text}"' for text in texts)
        yield (
            f"The footage is grey there, so {quoted} could not be judged. Such a tube scores "
            "little more than 0.5 at best."
        )


def _span(tube: Tube) -> str:
    return f"from {clock(tube.start_s)} to {clock(tube.end_s)}"


def _score_beside(score: float, threshold: float) -> str:
    """With enough digits to show which side of the threshold it is on."""
    texts = (f"{score:.{digits}f}" for digits in range(2, 17))
    return next((t for t in texts if (float(t) >= threshold) == (score >= threshold)), str(score))
