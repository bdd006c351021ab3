"""Which of a job's rows answers each label: by its id or by what it asks, never by its place."""

import logging
import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from unicodedata import normalize

import numpy as np
import pyarrow.compute as pc

from grounding.errors import InputError
from grounding.io.excerpts import excerpt
from grounding.labels.reading import Label
from grounding.results.folder import OutputFolder
from grounding.stgrn.graph.windows import WHOLE_VIDEO, TimeRange
from grounding.training.evaluation.archive import ArchiveAnswer
from grounding.training.evaluation.output_videos import output_videos
from grounding.training.evaluation.overlaps import PredictedTube

_SAME_TIME_S = 1e-3
_EVERY_VIDEO = ""
log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class _Query:
    id: str
    sentence: str  # as `_plain` gives it
    video: str | None = None
    range_s: TimeRange = WHOLE_VIDEO


class JobAnswers:
    """A job's queries, and the best tube of each in each video."""

    def __init__(self, output: str) -> None:
        folder = OutputFolder.of_job(output)
        self._queries = {
            q["id"]: _Query(
                q["id"],
                _plain(q["sentence"]),
                q.get("video"),
                (q.get("start_s") or 0.0, q.get("end_s") or math.inf),
            )
            for q in (folder.job() or {}).get("queries", ())
        }
        self._tubes: dict[str, dict[str, PredictedTube]] = defaultdict(dict)  # by query and video
        self._read_tubes(folder)
        # By sentence, and by video as the query names it and as its rows do. Under None are all.
        self._asked: dict[tuple[str, str | None], dict[str, _Query]] = defaultdict(dict)
        for query in self._queries.values():
            for video in (None, query.video or _EVERY_VIDEO, *self._tubes[query.id]):
                self._asked[query.sentence, video][query.id] = query
        self._videos = output_videos(folder)
        self._doubts: dict[str, list[str]] = defaultdict(list)  # the answers' names, by doubt

    def tube(self, query_id: str, video: str) -> PredictedTube | None:
        return self._tubes[query_id].get(self.video_id(video) or "")

    def video_id(self, name: str) -> str | None:
        """Of the video with this id or path, or of the only one whose path ends so."""
        found = self._videos.matches(name)
        return found[0].id if len(found) == 1 else None

    def of_labels(self, labels: Sequence[Label], *, true_spans: bool) -> dict[str, PredictedTube]:
        """By the label's id."""
        guesses, unasked = {}, []
        for label in labels:
            query = self._query_of(label, (true_spans and label.span_s) or label.range_s)
            if query is None:
                unasked.append(label)
            elif tube := self._tube_of(label, query):
                guesses[label.id] = tube
            else:
                self._doubt("have no row in the output, and score zero", label.id)
        if len(unasked) == len(labels):
            raise InputError(
                "no query of the job has the id of an answer, or its sentence and video, such as "
                f'"{excerpt(labels[0].id)}".'
            )
        if not guesses:
            raise InputError(
                f'the output has no row for any answer, such as "{excerpt(labels[0].id)}".'
            )
        for label in unasked:
            self._doubt("match no query of the job, and score zero", label.id)
        self._warn()
        return guesses

    def with_query_ids(self, answers: Sequence[ArchiveAnswer]) -> list[ArchiveAnswer]:
        """The answers, each with the id of the job's query."""
        matched, unasked = [], []
        for answer in answers:
            sentence = _plain(answer.sentence or "")
            named, alike = self._queries.get(answer.id), list(self._asked[sentence, None].values())
            if named and sentence in ("", named.sentence):
                matched.append(answer)
            elif len({(query.video, query.range_s) for query in alike}) == 1:
                if named:
                    self._doubt("have the id of another query, and go by their sentence", answer.id)
                matched.append(answer.model_copy(update={"id": alike[0].id}))
            elif named:
                self._doubt("have another sentence than the query of their id", answer.id)
                matched.append(answer)
            else:
                unasked.append(answer.id or sentence)
        if unasked:
            raise InputError(
                f'{len(unasked)} answers have the id of no query, such as "{excerpt(unasked[0])}".'
            )
        self._warn()
        return matched

    def _query_of(self, label: Label, range_s: TimeRange) -> _Query | None:
        named, sentence = self._queries.get(label.id), _plain(label.sentence or "")
        if named is None or (sentence and not label.has_own_id):
            return self._asking_the_same(label, range_s)
        if not label.has_own_id:
            self._doubt("have no id or sentence, and go by their line number", label.id)
        if sentence not in ("", named.sentence):
            differs = "sentence"
        elif named.video not in (None, label.video) and label.video and not self._has(named, label):
            differs = "video"
        elif range_s != WHOLE_VIDEO and not _is_same(named.range_s, range_s):
            differs = "time range"
        else:
            return named
        other = self._asking_the_same(label, range_s, exactly=differs == "time range")
        if other and other is not named:
            self._doubt("have the id of another query, and go by their sentence", label.id)
            return other
        self._doubt(f"have another {differs} than the query of their id", label.id)
        return named

    def _asking_the_same(
        self, label: Label, range_s: TimeRange, *, exactly: bool = False
    ) -> _Query | None:
        sentence = _plain(label.sentence or "")
        video = label.video
        names = [video, self.video_id(video) or video, _EVERY_VIDEO] if video else [None]
        alike = [query for name in names for query in self._asked[sentence, name].values()]
        fitting = [query for query in alike if _is_same(query.range_s, range_s)]
        if not fitting and not exactly:
            start_s, end_s = label.span_s or range_s
            fitting = [q for q in alike if q.range_s[0] < end_s and start_s < q.range_s[1]]
            if len({query.range_s for query in fitting}) != 1:
                return None
            self._doubt("have another time range than the query of their sentence", label.id)
        if not label.video:  # a query of every video is the one that it would have written
            fitting = [query for query in fitting if query.video is None] or fitting
            if len({query.video for query in fitting}) > 1:
                raise _needs_video(label)
        return fitting[0] if fitting else None

    def _has(self, query: _Query, label: Label) -> bool:
        return self.tube(query.id, label.video or "") is not None

    def _tube_of(self, label: Label, query: _Query) -> PredictedTube | None:
        tubes = self._tubes[query.id]
        if label.video is None:
            if len(tubes) > 1:
                raise _needs_video(label)
            return next(iter(tubes.values()), None)
        if len(tubes) == 1 and query.video == label.video:
            return next(iter(tubes.values()))
        if len(tubes) == 1 and self.video_id(label.video) is None and label.has_own_id:
            self._doubt("name a video that the output lacks, and go by their id alone", label.id)
            return next(iter(tubes.values()))
        return self.tube(query.id, label.video)

    def _read_tubes(self, folder: OutputFolder) -> None:
        for _, rows in folder.tube_batches():
            for row in rows.filter(pc.equal(rows["rank"], 1)).to_pylist():
                keys = [[b[n] for n in ("time_s", "x1", "y1", "x2", "y2")] for b in row["boxes"]]
                span_s = (row["start_s"], row["end_s"]) if keys else None
                query_id = row["query_id"]
                self._tubes[query_id][row["video_id"]] = PredictedTube(
                    row["score"], row["found"], span_s, np.array(keys)
                )
                if query_id not in self._queries:
                    self._queries[query_id] = _Query(query_id, _plain(row["sentence"]))

    def _doubt(self, doubt: str, name: str) -> None:
        self._doubts[doubt].append(name)

    def _warn(self) -> None:
        for doubt, names in self._doubts.items():
            log.warning('%d answers %s, such as "%s"', len(names), doubt, excerpt(names[0]))
        self._doubts.clear()


def _plain(sentence: str) -> str:
    text = re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", sentence)  # labelling tools cannot hold these
    return " ".join(normalize("NFC", text).casefold().split())


def _is_same(first: TimeRange, second: TimeRange) -> bool:
    return all(math.isclose(a, b, abs_tol=_SAME_TIME_S) for a, b in zip(first, second, strict=True))


def _needs_video(label: Label) -> InputError:
    return InputError(
        f'the query "{excerpt(label.id)}" was asked of several videos; its answer must name one as '
        '"video".'
    )
