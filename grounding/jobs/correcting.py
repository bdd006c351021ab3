"""A job's corrections: read before it starts, and learnt by its driver."""

import logging
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

from grounding.engines.base import Engine
from grounding.extractors.siglip.embedding import Viewer
from grounding.index.local import LocalIndexer
from grounding.jobs.planning.plan import Planner
from grounding.jobs.spec import JobSpec
from grounding.query.learning.learner import JudgedByVideo, learn_sentences
from grounding.query.learning.verdicts import Verdicts, digest_of, read_verdicts
from grounding.query.learning.videos import source_videos
from grounding.query.models import ChosenModel, stored_index
from grounding.stgrn.evidence.encoded import EncodedSentence
from grounding.video.finding import VideoFile

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class JobCorrections:
    verdicts: Verdicts
    sentences: list[str]  # of the queries, in order
    model: ChosenModel
    free_engines: Callable[[], None]

    def record(self) -> dict[str, Any] | None:
        """For job.json. None if no verdict bears on the job."""
        return _record(self.verdicts, self.sentences)

    def learn(
        self, encoded: Sequence[EncodedSentence]
    ) -> tuple[list[EncodedSentence], JudgedByVideo]:
        learnt = learn_sentences(
            self.sentences, encoded, self.verdicts, self.model.grounder_on_cpu()
        )
        self.free_engines()
        return learnt


def corrections_record(planner: Planner) -> dict[str, Any] | None:
    """What `JobCorrections.record` will give, found with no model and with nothing written."""
    if not (spec := planner.spec).corrections:
        return None

    def no_engines() -> tuple[Engine, Viewer]:
        raise AssertionError("matching verdicts with their videos needs only hashes")

    with tempfile.TemporaryDirectory() as scratch:
        index = stored_index(spec.model, spec.index or scratch, spec.preset)
        indexer = LocalIndexer(index, no_engines, spec.segment_s, keeps_hashes=False)
        videos, sentences = source_videos(_files(planner), indexer), _sentences(planner)
        return _record(read_verdicts(spec.corrections, videos, sentences), sentences)


def _files(planner: Planner) -> list[VideoFile]:
    return planner.listed if planner.spec.sources else []


def _sentences(planner: Planner) -> list[str]:
    return [query.sentence for query in planner.queries]


def _record(every: Verdicts, sentences: list[str]) -> dict[str, Any] | None:
    used = {s: verdicts for s in sorted(set(sentences)) if (verdicts := every.on(s))}
    counts = [
        {"sentence": sentence, "right": right, "wrong": len(verdicts) - right}
        for sentence, verdicts in used.items()
        for right in [sum(verdict.label.span_s is not None for verdict in verdicts)]
    ]
    said = {sentence: [v.digest for v in verdicts] for sentence, verdicts in used.items()}
    return {"hash": digest_of(said), "sentences": counts} if used else None


@contextmanager
def job_corrections(
    spec: JobSpec, planner: Planner, model: ChosenModel
) -> Iterator[JobCorrections | None]:
    if not spec.corrections:
        yield None
        return

    @cache
    def engines() -> tuple[Engine, Viewer]:
        log.warning(
            "labelled videos that are not in an index are looked at first, on this machine's CPU. "
            "To spare that, run `grounding index` on them and give the job that --index"
        )
        return model.image_models_on_cpu()

    with tempfile.TemporaryDirectory() as scratch:
        index = model.index(spec.index or scratch, spec.preset)
        videos = source_videos(_files(planner), LocalIndexer(index, engines, spec.segment_s))
        sentences = _sentences(planner)
        verdicts = read_verdicts(spec.corrections, videos, sentences)
        yield JobCorrections(verdicts, sentences, model, engines.cache_clear)
