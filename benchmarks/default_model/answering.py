"""The sets' own queries, each answered by a model that never saw its video or its topic."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.default_model.cases import Case, Video
from benchmarks.default_model.corpus import Corpus
from grounding.query.path import answer_in_process
from grounding.stgrn.grounder import Grounder
from grounding.stgrn.tubes.joining import TubeLimits
from grounding.stgrn.tubes.values import Tube

Row = dict[str, Any]


def write_answers(
    corpus: Corpus, name: str, grounder_for: Callable[[Case], Grounder], folder: Path
) -> list[Row]:
    """Writes those columns of a job's `tubes` table that say what was found, when and where."""
    asked: dict[tuple[Video, Grounder], dict[str, str]] = defaultdict(dict)
    for query_id, case in corpus.sets.asked(name):
        asked[case.video, grounder_for(case)][query_id] = case.sentence
    encoded = corpus.encoded(sentence for own in asked.values() for sentence in own.values())
    rows: list[Row] = []
    for (video, grounder), own in asked.items():
        limits = TubeLimits(top_k=None if video.path.stem == "mall" else 1)
        sentences = [encoded[sentence] for sentence in own.values()]
        answers = answer_in_process([video.regions], sentences, grounder, limits)
        for query_id, tubes in zip(own, answers, strict=True):
            rows += _rows(query_id, video, tubes, limits)
    (folder / "tubes").mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.Table.from_pylist(rows), folder / "tubes" / "all.parquet")
    return rows


def _rows(query_id: str, video: Video, tubes: list[Tube], limits: TubeLimits) -> Iterator[Row]:
    facts = video.entry.facts
    for rank, tube in enumerate(tubes, 1):
        boxes = (tube.boxes_xyxy * ([facts.width, facts.height] * 2)).tolist()
        yield {
            "query_id": query_id,
            "video_id": video.path.name,
            "rank": rank,
            "score": tube.score,
            "found": tube.score >= limits.threshold,
            "start_s": tube.start_s,
            "end_s": tube.end_s,
            "boxes": [
                dict(zip(("time_s", "x1", "y1", "x2", "y2"), (time_s, *box), strict=True))
                for time_s, box in zip(tube.times_s.tolist(), boxes, strict=True)
            ],
        }
