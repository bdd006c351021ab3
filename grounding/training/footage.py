"""Labelled videos as scenes: their regions read when needed, and the labels put on those frames."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from grounding.geometry import Floats
from grounding.index.store import IndexEntry
from grounding.labels.reading import Label, interpolate_boxes
from grounding.labels.vidstg import Relation
from grounding.regions import Regions
from grounding.stgrn.evidence.encoded import EncodedSentence
from grounding.stgrn.graph.windows import WINDOW_FRAMES, TimeRange
from grounding.training.examples import Example, Scene, Triplet, TrueTube
from grounding.training.imported import Imported

_WHOLE_SHARE = 0.9


@dataclass(frozen=True, slots=True)
class LabelledClip:
    """Part of a video, with what is known of it."""

    source: IndexEntry | Imported
    range_s: TimeRange
    sentences: Sequence[tuple[EncodedSentence, Label | None]] = ()  # None for a mismatched sentence
    relations: Sequence[tuple[int, Relation]] = ()

    @property
    def labels(self) -> list[Label]:
        return [label for _, label in self.sentences if label]

    @property
    def video(self) -> str:
        """The same for two names or copies of one video."""
        source = self.source
        return source.content_hash if isinstance(source, IndexEntry) else self.labels[0].video or ""

    @property
    def has_tube(self) -> bool:
        return any(map(self.shows_tube, self.labels))

    def shows_tube(self, label: Label) -> bool:
        """With no boxes, a span that is all of what is searched says no more than yes."""
        if label.span_s is None or len(label.boxes):
            return label.span_s is not None
        start_s, end_s = self.range_s[0], min(self.range_s[1], self.source.facts.duration_s)
        length_s = min(label.span_s[1], end_s) - max(label.span_s[0], start_s)
        return length_s < _WHOLE_SHARE * (end_s - start_s)

    @property
    def scale(self) -> Floats:
        """From fractions of the picture to pixels."""
        return np.array([self.source.facts.width, self.source.facts.height] * 2, float)

    def regions(self) -> Regions:
        """An overlong clip is thinned to the most frames that a window has, as in the paper."""
        whole = Regions.join(list(self.source.chunks(*self.range_s)))
        inside = np.flatnonzero(
            (whole.covers_s[:, 1] > self.range_s[0]) & (whole.covers_s[:, 0] < self.range_s[1])
        )
        if len(inside) <= WINDOW_FRAMES:
            return whole[inside]
        kept = inside[np.arange(WINDOW_FRAMES) * len(inside) // WINDOW_FRAMES]
        edges_s = np.append(whole.covers_s[kept, 0], whole.covers_s[inside[-1], 1])
        cuts = np.diff(np.cumsum(whole.cuts)[kept], prepend=0) > 0
        return replace(whole[kept], covers_s=np.stack([edges_s[:-1], edges_s[1:]], 1), cuts=cuts)


class LabelledScenes(Sequence[Scene]):
    def __init__(self, clips: Sequence[LabelledClip]) -> None:
        self.clips = clips

    def __len__(self) -> int:
        return len(self.clips)

    def __getitem__(self, index: int) -> Scene:  # type: ignore[override]
        clip = self.clips[index]
        regions = clip.regions()
        examples = []
        for encoded, label in clip.sentences:
            answer = None
            if label and label.span_s:
                start, end = np.interp(label.span_s, regions.edges_s, np.arange(len(regions) + 1))
                if len(label.boxes):
                    answer = TrueTube(start, end, label.boxes_at(regions.times_s) / clip.scale)
                else:
                    answer = TrueTube(start, end, np.zeros((len(regions), 4)), has_boxes=False)
            examples.append(Example(encoded, answer))
        triplets = []
        for predicate, relation in clip.relations:
            first_s, last_s = relation.subject[[0, -1], 0]
            frames = np.flatnonzero((regions.times_s >= first_s) & (regions.times_s <= last_s))
            subject, thing = (
                interpolate_boxes(keys, regions.times_s[frames]) / clip.scale
                for keys in (relation.subject, relation.thing)
            )
            triplets.append(Triplet(frames, subject, predicate, thing))
        return Scene(regions, examples, triplets)
