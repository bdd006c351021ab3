"""What a model answers to labels, through the same selection that jobs use."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from grounding.labels.reading import Label
from grounding.query.learning.examples import ScoredWindow
from grounding.stgrn.evidence.encoded import EncodedSentence
from grounding.stgrn.graph.linking import link
from grounding.stgrn.grounder import Grounder
from grounding.stgrn.tubes.joining import TubeLimits
from grounding.stgrn.tubes.selection import Selector
from grounding.stgrn.tubes.values import Tube
from grounding.training.evaluation.overlaps import PredictedTube, is_about
from grounding.training.footage import LabelledClip

_TUBES_SEARCHED = 4  # for the one that a label's boxes are about


@dataclass(frozen=True, slots=True)
class ScoredLabel:
    """A label's sentence, scored against its clip."""

    clip: LabelledClip
    label: Label
    encoded: EncodedSentence
    window: ScoredWindow

    def tubes(self, most: int) -> list[PredictedTube]:
        _, selector, scores = self.window
        return [self._predicted(tube) for tube in selector.tubes(scores, most=most)]

    def answer(self) -> PredictedTube:
        """The best tube; for a wrong hit, the best that is on its boxes, if there is one."""
        if not self.label.is_wrong_hit:
            return self.tubes(1)[0]
        tubes = self.tubes(_TUBES_SEARCHED)
        return next((tube for tube in tubes if is_about(self.label, tube)), tubes[0])

    def _predicted(self, tube: Tube) -> PredictedTube:
        range_s = self.clip.range_s
        return PredictedTube(
            tube.score,
            tube.score >= TubeLimits().threshold,
            (max(tube.start_s, range_s[0]), min(tube.end_s, range_s[1])),
            np.column_stack([tube.times_s, tube.boxes_xyxy * self.clip.scale]),
        )


def score_labels(grounder: Grounder, clips: Iterable[LabelledClip]) -> Iterator[ScoredLabel]:
    """In the order of the clips' `labels`."""
    for clip in clips:
        graph = link(clip.regions())
        selector = Selector(graph, follow_tracks=grounder.follows_tracks)
        sentences = [encoded for encoded, label in clip.sentences if label]
        scored = zip(clip.labels, sentences, grounder.score(graph, sentences), strict=True)
        for label, encoded, scores in scored:
            yield ScoredLabel(clip, label, encoded, ScoredWindow(graph, selector, scores))
