"""A job's last stage: the verifier checks the best rows, which are then written again."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial

from grounding.bundles.texts import load_text_encoders
from grounding.index.catalogue import CatalogueVideo, catalogue_of, entry_of
from grounding.index.checks import StoredChecks
from grounding.index.store import IndexEntry, RegionIndex
from grounding.io.parallel import parallel_map
from grounding.io.storage import Location
from grounding.jobs.metrics import Metrics
from grounding.jobs.planning.checks import hits_to_check
from grounding.jobs.planning.plan import Planner
from grounding.query.learning.learner import JudgedByVideo
from grounding.query.models import ChosenModel
from grounding.query.queries import Query
from grounding.query.verifying.calls import Call, Footage
from grounding.query.verifying.questions import AnswerGrounder
from grounding.query.verifying.settings import VerifierSettings
from grounding.query.verifying.verifier import Candidate, Verifier
from grounding.results.history import History
from grounding.results.hits import Hit, tube_of, with_tube
from grounding.stgrn.tubes.judged import JudgedHits


@dataclass
class VerifyStage:
    settings: VerifierSettings
    planner: Planner
    model: ChosenModel
    metrics: Metrics
    judged: Callable[[], JudgedByVideo]

    def chosen(self, history: History) -> list[Hit]:
        readings = {query.sentence: query.reading for query in self.planner.queries}
        limit, threshold = self.settings.limit, self.planner.spec.threshold
        hits = hits_to_check(
            self.planner.folder, history, readings, limit=limit, threshold=threshold
        )
        # A video that an update could not reach keeps the rows of earlier queries.
        return [hit for hit in hits if (hit["sentence"], hit["query_id"]) in self._queries]

    def check(
        self, hits: list[Hit], environment: dict[str, str], on_done: Callable[[int], None]
    ) -> list[Hit]:
        """Ray must be connected. `on_done` may raise to stop it, which loses no answer."""
        from grounding.jobs.actors.pools import uses_gpus
        from grounding.jobs.actors.verifying import VerifyPool

        spec, metrics, checked = self.planner.spec, self.metrics, list[Hit]()
        use_gpus, timeout_s = uses_gpus(spec.pools, spec.engine), spec.worker_timeout_s
        pool = VerifyPool(
            self.settings, environment, calls=len(hits), use_gpus=use_gpus, timeout_s=timeout_s
        )

        def call(call: Call) -> float | str:
            metrics.verifier_calls.inc()
            with metrics.stage_seconds.labels("verify").time():
                return pool.call(call)

        models = cache(
            lambda: (load_text_encoders(self.model.bundle), self.model.grounder_on_cpu())
        )
        checks = StoredChecks(Location.parse(spec.index or spec.output))
        verifier = Verifier(self.settings, checks, call, AnswerGrounder(models))
        with pool:
            tubes = parallel_map(verifier.refine, map(self._candidate, hits), threads=pool.slots)
            for hit in hits:
                metrics.queue_depth.labels("verify").set(len(hits) - len(checked))
                on_done(len(checked))
                checked.append(with_tube(hit, tube := next(tubes)))
                metrics.checks.labels("failed" if tube.note else "verified").inc()
        metrics.queue_depth.labels("verify").set(0)
        return checked

    def _candidate(self, hit: Hit) -> Candidate:
        query, content_hash = self._queries[hit["sentence"], hit["query_id"]], hit["content_hash"]
        return Candidate(
            Footage(hit["video"], content_hash, hit["modified_ns"]),
            query.sentence,
            query.reading,
            tube_of(hit),
            partial(self._entry, content_hash),
            self.judged().get(content_hash, {}).get(query.sentence, JudgedHits()),
        )

    def _entry(self, content_hash: str) -> IndexEntry:
        if content_hash not in self._indexed:
            raise FileNotFoundError
        return entry_of(self._index, self._indexed[content_hash])

    @cached_property
    def _queries(self) -> dict[tuple[str, str], Query]:
        return {(query.sentence, query.id): query for query in self.planner.queries}

    @cached_property
    def _index(self) -> RegionIndex:
        return self.model.index(self.planner.spec.index or "", self.planner.spec.preset)

    @cached_property
    def _indexed(self) -> dict[str, CatalogueVideo]:
        (catalogue := catalogue_of(self._index)).refresh()
        return {video.content_hash: video for video in catalogue.videos.values()}
