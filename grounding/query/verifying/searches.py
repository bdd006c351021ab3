"""A verifier on a search: at once, or in the background for a page that is being looked at."""

import threading
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Literal

from grounding.bundles.default import StepDisplay
from grounding.io.parallel import parallel_map
from grounding.query.search import FoundTube
from grounding.query.verifying.verifier import Candidate, Verifier
from grounding.stgrn.tubes.joining import is_same_hit
from grounding.stgrn.tubes.values import Tube

When = Literal["now", "later", "never"]  # the calls are made


@dataclass(frozen=True, slots=True)
class Checked:
    tubes: list[FoundTube]  # those that are found, best first
    calls_left: int


class SearchVerifier:
    def __init__(self, verifier: Verifier, display: StepDisplay) -> None:
        self.limit, self._verifier, self._display = verifier.settings.limit, verifier, display
        self._waiting: list[Candidate] = []
        self._lock, self._is_working = threading.Lock(), False

    def check(
        self,
        found: Sequence[FoundTube],
        candidate_of: Callable[[FoundTube], Candidate],
        threshold: float,
        when: When,
    ) -> Checked:
        """`found` is best first, and has near misses too."""
        verifier, tubes = self._verifier, [item.tube for item in found]
        unjudged = (n for n, tube in enumerate(tubes) if not tube.is_confirmed)
        waiting = {}
        for number in islice(unjudged, self.limit):
            if known := verifier.refine_if_known(candidate := candidate_of(found[number])):
                tubes[number] = known
            else:
                waiting[number] = candidate
        if when == "now" and waiting:
            with self._display(len(waiting)) as report:
                refined = parallel_map(verifier.refine, waiting.values(), threads=verifier.threads)
                for done, number in enumerate(waiting, 1):
                    report(f"Verifying hit {done} of {len(waiting)}")
                    tubes[number] = next(refined)
            waiting = {}
        elif when == "later":
            self._work_on(list(waiting.values()))
        ranks, kept = Counter[str](), list[FoundTube]()
        for tube, item in sorted(zip(tubes, found, strict=True), key=lambda pair: -pair[0].score):
            if tube.score >= threshold and not any(_repeats(item, tube, other) for other in kept):
                ranks[item.video.id] += 1
                kept.append(item._replace(tube=tube, rank=ranks[item.video.id]))
        return Checked(kept, sum(map(verifier.calls_for, waiting.values())))

    def _work_on(self, candidates: list[Candidate]) -> None:
        """They take the place of an earlier search's, which nobody is looking at any more."""
        with self._lock:
            self._waiting = candidates
            if candidates and not self._is_working:
                self._is_working = True
                threading.Thread(target=self._work, daemon=True).start()

    def _work(self) -> None:
        try:
            while True:
                with self._lock:
                    count = self._verifier.threads
                    next_ones, self._waiting = self._waiting[:count], self._waiting[count:]
                if not list(parallel_map(self._verifier.refine, next_ones)):
                    return
        finally:
            self._is_working = False


def _repeats(item: FoundTube, tube: Tube, other: FoundTube) -> bool:
    return item.video.id == other.video.id and is_same_hit(tube, other.tube)
