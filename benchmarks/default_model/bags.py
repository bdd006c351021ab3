"""Cases as the scorer learns from them: the features of each part, on a few chosen regions.

Most labels say only that a sentence is true of something in a video. Such a case is a bag of
regions, of which the best should score high.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from benchmarks.default_model.cases import Case, Video
from grounding.geometry import Floats, iou, share_inside
from grounding.kinds import KINDS
from grounding.language.meaning import Motion
from grounding.stgrn.evidence.clauses import ClauseMatch, match_clause
from grounding.stgrn.evidence.encoded import EncodedSentence
from grounding.stgrn.evidence.matcher import Matcher
from grounding.stgrn.evidence.parts import further_parts, main_parts, motion_part
from grounding.stgrn.evidence.phrases import steadiness
from grounding.stgrn.evidence.scorer import Kind, Part
from grounding.stgrn.graph.linking import Graph, link
from grounding.stgrn.graph.windows import WHOLE_VIDEO, cut_windows
from grounding.training.examples import Scene

ROWS = 24
Mask = NDArray[np.bool_]
_SAME_IOU, _OTHER_IOU = 0.5, 0.1
_SPAN_DOUBT_S = 1.0
_SETTLING = 7  # frames, for which two things may stay close before or after a relation
# In the detector's logits: where it is this sure of a thing, a region so far behind is not it.
_SURE, _FAR_BEHIND = -2.0, -3.0
_MEASURED = ("relation", "motion", "stillness")  # by boxes alone, which simulation gets right


@dataclass(frozen=True, slots=True)
class BagPart:
    kind: Kind
    is_denied: bool
    names: tuple[str, ...]
    values: Floats  # [rows, features]


@dataclass(frozen=True, slots=True)
class Bag:
    case: Case | None  # None for a simulated one
    group: str
    parts: list[BagPart]
    true: Mask  # [rows]: the sentence is true of one of these, or with `is_boxed` of each
    false: Mask  # it is true of none of these
    rivals: Mask  # these fit a true box worse than the true ones do
    is_boxed: bool


def bags_of(
    cases: Sequence[Case], encoded: Mapping[str, EncodedSentence], rng: Generator
) -> Iterator[Bag]:
    by_video: dict[Video, list[Case]] = defaultdict(list)
    for case in cases:
        if _is_plain(encoded[case.sentence]):
            by_video[case.video].append(case)
    for video, own in by_video.items():
        sentences = [encoded[case.sentence] for case in own]
        graphs = [link(w.regions) for w in cut_windows([video.regions], [WHOLE_VIDEO])]
        matchers = [Matcher(graph, sentences) for graph in graphs]
        for case, sentence in zip(own, sentences, strict=True):
            sentence = replace(sentence, is_english=sentence.is_english and case.is_english)
            found = [bag for m in matchers if (bag := _bag(case, m, sentence, rng))]
            # Of a long video, it is not known in which window a true sentence holds.
            yield from [max(found, key=_merit)] if case.is_true and found else found
        for case in own:
            if case.is_true and case.group in ("frozen", "people"):
                yield from _of_motion(case, graphs[0], rng)


def simulated_bags(scenes: Iterable[Scene], rng: Generator) -> Iterator[Bag]:
    """For relations and motion alone: the true thing within its span, against it at other times."""
    for scene in scenes:
        graph, frames = scene.graph, np.arange(len(scene.regions))[:, None] + 0.5
        for example in scene.examples:
            sentence, answer = example.encoded, example.answer
            matcher = Matcher(graph, [sentence])
            match = match_clause(matcher, sentence.alternatives[0], is_english=True)
            parts = [p for p in _parts(matcher, sentence, match) if p.kind in _MEASURED]
            if answer and parts:
                _, on_it, apart = _against(scene.regions.boxes_xyxy, answer.boxes_xyxy)
                true = on_it & (frames > answer.start) & (frames < answer.end)
                is_like = match.identity > match.identity[on_it].max(initial=-np.inf) - 1
                is_off = (frames < answer.start - _SETTLING) | (frames > answer.end + _SETTLING)
                false = is_off & (on_it | (is_like & apart))
                yield from _sampled(None, "simulated", parts, true, false, rng)


def _of_motion(case: Case, graph: Graph, rng: Generator) -> Iterator[Bag]:
    """A person who travels moves, and what is plainly furniture before a fixed camera does not."""
    moves = is_fixed = np.zeros(graph.part.shape, bool)
    if case.group == "frozen":
        moves = _on_box(case, graph)[0]
    elif case.video.source != "actions":
        kinds, fixed = graph.regions.kinds, [KINDS.index("furniture"), KINDS.index("fixture")]
        is_fixed = np.isin(kinds.argmax(-1), fixed) & (steadiness(graph) == 1)
    for motion, sides in ((Motion.MOVING, (moves, is_fixed)), (Motion.STILL, (is_fixed, moves))):
        yield from _sampled(case, "motion", [motion_part(graph, motion)], *sides, rng)


def _sampled(
    case: Case | None, group: str, parts: list[Part], true: Mask, false: Mask, rng: Generator
) -> Iterator[Bag]:
    """A bag of a few true regions, and one of a single false region."""
    none = np.zeros_like(true)
    if len(rows := rng.permutation(np.flatnonzero(true))[:4]):
        yield _gathered(case, group, parts, rows, (true, none, none), is_boxed=True)
    if len(rows := rng.permutation(np.flatnonzero(false))[:1]):
        yield _gathered(case, group, parts, rows, (none, false, none), is_boxed=False)


def _parts(matcher: Matcher, sentence: EncodedSentence, match: ClauseMatch) -> list[Part]:
    return [*main_parts(matcher, sentence, match), *further_parts(matcher, sentence, match)]


def _is_plain(sentence: EncodedSentence) -> bool:
    clause = sentence.alternatives[0].clause
    return len(sentence.alternatives) == 1 and not clause.denials


def _bag(case: Case, matcher: Matcher, sentence: EncodedSentence, rng: Generator) -> Bag | None:
    graph, clause = matcher.graph, sentence.alternatives[0]
    if clause.colourless and matcher.monochrome.all():
        clause = clause.colourless
        if case.group.endswith(("colours", "composed")):
            return None
    match = match_clause(matcher, clause, is_english=sentence.is_english)
    parts = _parts(matcher, sentence, match)
    if case.video.path.name.startswith("still"):  # a photograph's caption may well say "walking"
        parts = [part for part in parts if part.kind not in ("motion", "stillness")]
    true, false, rivals = _sides(case, graph, match)
    if not (true | false).any():
        return None
    is_boxed = case.is_true and case.keys is not None
    merit = match.identity + match.views.mean
    wanted = true if case.is_true else false
    chosen = [
        rng.permutation(np.flatnonzero(true))[: 4 * is_boxed],
        _best_of_tracks(graph, np.where(wanted, merit, -np.inf), 6),
        _best_of_tracks(graph, np.where(wanted, match.views.frame + merit / 10, -np.inf), 2),
        _best_of_tracks(graph, np.where(false, merit, -np.inf), 3),
        *(_best_of_tracks(graph, v, 5) for v in (match.identity, match.views.region)),
        rng.integers(merit.size, size=ROWS),
    ]
    rows = np.array(list(dict.fromkeys(np.concatenate(chosen).tolist()))[:ROWS])
    return _gathered(case, case.group, parts, rows, (true, false, rivals), is_boxed=is_boxed)


def _sides(case: Case, graph: Graph, match: ClauseMatch) -> tuple[Mask, Mask, Mask]:
    """The `true`, `false` and `rivals` of a bag, for every region."""
    regions, none = graph.regions, np.zeros(graph.part.shape, bool)
    if case.keys is not None:
        on_it, near, apart = _on_box(case, graph)
        if not case.is_true:
            return none, near, none
        is_no_person = regions.kinds.argmax(-1) != KINDS.index("person")
        is_false = case.is_only_one or (case.group != "positions" and is_no_person)
        # Without its position, such a sentence is as true of the thing's neighbours.
        rivals = ~near & (
            match.identity < match.identity.max() + _FAR_BEHIND
            if case.group == "positions"
            else True
        )
        return on_it, apart & is_false, rivals
    if not case.is_true:
        return none, ~none, none
    if case.span_s:
        (start_s, end_s), times_s = case.span_s, regions.times_s[:, None]
        outside = (times_s < start_s - _SPAN_DOUBT_S) | (times_s > end_s + _SPAN_DOUBT_S)
        return none | ((times_s >= start_s) & (times_s < end_s)), none | outside, none
    best = match.target.noun.max(1, keepdims=True)
    is_other = match.is_read & (best > _SURE) & (match.target.noun - best < _FAR_BEHIND)
    return ~is_other, is_other, none


def _on_box(case: Case, graph: Graph) -> tuple[Mask, Mask, Mask]:
    assert case.keys is not None
    return _against(graph.regions.boxes_xyxy, case.video.boxes_at(case.keys, graph.regions.times_s))


def _against(boxes: Floats, true_boxes: Floats) -> tuple[Mask, Mask, Mask]:
    """Each frame's best fit to its true box, those that fit it, and those that lie apart."""
    truth = true_boxes[:, None]
    fits = iou(boxes, truth)
    near = fits > _SAME_IOU
    best = near & (fits == fits.max(1, keepdims=True))
    return best, near, (fits < _OTHER_IOU) & (share_inside(boxes, truth) < _SAME_IOU)


def _best_of_tracks(graph: Graph, values: Floats, count: int) -> NDArray[np.int64]:
    order = np.argsort(-values, None, kind="stable")
    first = np.sort(np.unique(graph.tracks.ids.ravel()[order], return_index=True)[1])
    rows = order[first[:count]]
    return rows[values.ravel()[rows] > -np.inf]


def _gathered(
    case: Case | None,
    group: str,
    parts: list[Part],
    rows: NDArray[np.int64],
    sides: tuple[Mask, Mask, Mask],
    *,
    is_boxed: bool,
) -> Bag:
    at = np.unravel_index(rows, sides[0].shape)

    def gathered(part: Part) -> BagPart:
        columns = np.broadcast_arrays(sides[0], *part.features.values())[1:]
        values = np.stack([column[at] for column in columns], -1, dtype=np.float32)
        return BagPart(part.kind, part.is_denied, tuple(part.features), values)

    return Bag(case, group, list(map(gathered, parts)), *(side[at] for side in sides), is_boxed)


def _merit(bag: Bag) -> float:
    """By the views of its last main part."""
    part = next(p for p in reversed(bag.parts) if "region_lead" in p.names and p.kind != "partner")
    return float(part.values[:, part.names.index("region")].max())
