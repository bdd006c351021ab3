"""A job's corrections: read before it starts, and learnt by its driver."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

from grounding.bundles.loading import graph_opener
from grounding.choices import EngineName
from grounding.engines.base import Engine
from grounding.extractors.extraction import look_in_process
from grounding.index.store import StoredRegions
from grounding.jobs.planning.plan import Planner
from grounding.jobs.spec import JobSpec
from grounding.labels.verdicts import Verdicts, digest_of, read_verdicts
from grounding.query.learning.learner import PinsByVideo, learn_sentences
from grounding.query.learning.sources import source_videos
from grounding.query.models import ChosenModel
from grounding.regions import Regions
from grounding.stgrn.evidence.encoding import EncodedSentence
from grounding.video.values import FrameChunk

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class JobCorrections:
    verdicts: Verdicts
    sentences: list[str]  # of the queries, in order
    model: ChosenModel
    free_engines: Callable[[], None]

    def record(self) -> dict[str, Any] | None:
        """For job.json. None if no verdict bears on the job."""
        used = {
            s: verdicts for s in sorted(set(self.sentences)) if (verdicts := self.verdicts.on(s))
        }
        counts = [
            {"sentence": sentence, "right": right, "wrong": len(verdicts) - right}
            for sentence, verdicts in used.items()
            for right in [sum(verdict.label.span_s is not None for verdict in verdicts)]
        ]
        said = {sentence: [v.digest for v in verdicts] for sentence, verdicts in used.items()}
        return {"hash": digest_of(said), "sentences": counts} if used else None

    def learn(
        self, encoded: Sequence[EncodedSentence]
    ) -> tuple[list[EncodedSentence], PinsByVideo]:
        learnt = learn_sentences(
            self.sentences, encoded, self.verdicts, self.model.grounder_on_cpu()
        )
        self.free_engines()
        return learnt


@contextmanager
def job_corrections(
    spec: JobSpec, planner: Planner, model: ChosenModel
) -> Iterator[JobCorrections | None]:
    if not spec.corrections:
        yield None
        return

    @cache
    def engines() -> tuple[Engine, Engine | None]:
        log.warning(
            "labelled videos that are not in an index are looked at first, on this machine's CPU. "
            "To spare that, run `grounding index` on them and give the job that --index"
        )
        open_graph = graph_opener(model.bundle, EngineName.ONNX_CPU)
        has_views = model.bundle.manifest.view_model is not None
        return open_graph("detector"), open_graph("views") if has_views else None

    def look(chunks: Iterable[FrameChunk], stored: StoredRegions | None) -> Iterable[Regions]:
        return look_in_process(chunks, model.sampling(spec.preset), *engines(), stored)

    with source_videos(planner.listed, spec, model, look) as videos:
        sentences = [query.sentence for query in planner.queries]
        verdicts = read_verdicts(spec.corrections, videos, sentences)
        yield JobCorrections(verdicts, sentences, model, engines.cache_clear)
