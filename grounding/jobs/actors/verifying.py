"""The actors that make a verifier's calls, spread over the cluster."""

import math
import os
import queue
from typing import Self

import ray

from grounding.errors import GroundingError
from grounding.jobs.actors.messages import Handle
from grounding.jobs.actors.nodes import live_nodes
from grounding.jobs.actors.sizing import model_threads
from grounding.query.verifying.calls import Call, Caller
from grounding.query.verifying.chat import VerifierDownError, VerifierError
from grounding.query.verifying.server import CALLS_AT_ONCE
from grounding.query.verifying.settings import VerifierSettings

_CALLS_AN_ACTOR = 4  # fewer would not pay for loading a model


class VerifyActor:
    def __init__(
        self, settings: VerifierSettings, threads: int, environment: dict[str, str]
    ) -> None:
        os.environ.update(environment)
        self._caller = Caller(settings, threads)

    def call(self, call: Call) -> float | str | Exception:
        try:
            return self._caller.call(call)
        except (GroundingError, OSError) as error:
            return error


class VerifyPool:
    """`call` may be called from `slots` threads at once. A dead actor costs only its own hit."""

    def __init__(
        self,
        settings: VerifierSettings,
        environment: dict[str, str],
        *,
        calls: int,
        use_gpus: bool,
        timeout_s: float,
    ) -> None:
        nodes, self._timeout_s = list(live_nodes().values()), timeout_s
        threads, each = model_threads([node.cpus for node in nodes]) or 1, 1
        needs: dict[str, float]
        if settings.is_server:  # they only decode, and the server sets the pace
            count = min(max(sum(node.cpus > 0 for node in nodes), 1), CALLS_AT_ONCE)
            each, needs = CALLS_AT_ONCE // count, {"num_cpus": 0}
        elif use_gpus:
            count, needs = int(sum(node.gpus for node in nodes)), {"num_cpus": 0, "num_gpus": 1}
        else:
            count, needs = int(sum(node.cpus // threads for node in nodes)), {"num_cpus": threads}
            environment = environment | {"CUDA_VISIBLE_DEVICES": ""}
        kind = ray.remote(VerifyActor).options(
            **needs, max_concurrency=each, max_restarts=-1, scheduling_strategy="SPREAD"
        )
        count = max(min(count, math.ceil(calls / _CALLS_AN_ACTOR)), 1)
        self._actors: list[Handle] = [
            kind.remote(settings, threads, environment) for _ in range(count)
        ]
        self.slots, self._idle = each * count, queue.SimpleQueue[Handle]()
        for actor in self._actors * each:
            self._idle.put(actor)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for actor in self._actors:
            ray.kill(actor)

    def call(self, call: Call) -> float | str:
        actor = self._idle.get()
        try:
            answer: float | str | Exception = ray.get(
                actor.call.remote(call), timeout=self._timeout_s
            )
        except ray.exceptions.GetTimeoutError as error:
            raise VerifierDownError(f"no answer came for {self._timeout_s:g} s") from error
        except ray.exceptions.RayError as error:
            raise VerifierError(f"the verifier's worker failed ({type(error).__name__})") from error
        finally:
            self._idle.put(actor)
        if isinstance(answer, Exception):
            raise answer
        return answer
