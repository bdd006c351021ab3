"""What a costlier preset answers, with no training, as the truth for a cheaper one."""

from collections.abc import Mapping

import numpy as np

from grounding.geometry import interpolate
from grounding.regions import Regions
from grounding.stgrn.evidence.encoded import EncodedSentence
from grounding.stgrn.graph.linking import Graph
from grounding.stgrn.grounder import Grounder
from grounding.stgrn.tubes.selection import Selector
from grounding.training.unlabelled.values import Statement, Thing

# What boxes cannot show, and only views can.
ACTIONS = tuple(
    f"the person is {action}"
    for action in "standing sitting lying walking running bending kneeling talking eating".split()
)
_SURE_ABOVE = 0.5  # the teacher's score
_RIVALS = 2  # a second occurrence shows that a sentence has no one answer


def taught_things(
    teacher: Graph, student: Regions, sentences: Mapping[str, EncodedSentence]
) -> list[Thing]:
    """A thing for each occurrence that the teacher finds, on the student's frames."""
    selector, things = Selector(teacher), []
    scored = Grounder().score(teacher, list(sentences.values()))
    for sentence, scores in zip(sentences, scored, strict=True):
        for tube in selector.tubes(scores, most=_RIVALS):
            start, end = np.searchsorted(student.times_s, [tube.start_s, tube.end_s]).tolist()
            if tube.score > _SURE_ABOVE and end > start:
                boxes = interpolate(student.times_s, tube.times_s, tube.boxes_xyxy)
                things.append(Thing(boxes, [Statement(sentence, start, end)]))
    return things
