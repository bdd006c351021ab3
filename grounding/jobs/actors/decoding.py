"""The decode actors: on a CPU core, or on a GPU's decoders. The driver sees only their outcomes."""

import logging
import os
from dataclasses import replace
from typing import IO

import ray

from grounding.errors import GroundingError, VideoError
from grounding.jobs.actors.messages import (
    ActorInfo,
    ActorReport,
    ActorSettings,
    Failure,
    Outcome,
    StageActors,
    TaskQuery,
    Work,
)
from grounding.jobs.actors.stages import Actor
from grounding.jobs.actors.worker import VideoWorker
from grounding.video.nvdec import NvdecError, nvdec_problem, open_on_card
from grounding.video.opening import open_video
from grounding.video.reader import VideoReader

log = logging.getLogger(__name__)


class DecodeActor(Actor):
    """It has a thread for each piece of work, and one so that `report` is answered meanwhile."""

    def __init__(self, settings: ActorSettings) -> None:
        super().__init__(settings)
        self._workers: dict[int, VideoWorker] = {}

    def process(
        self, ticket: int, work: Work, queries: dict[int, TaskQuery], stages: StageActors
    ) -> Outcome:
        worker = VideoWorker(self._settings, self._stopwatch, self._open, stages, work, queries)
        self._workers[ticket] = worker
        try:
            return self._run(worker)
        except ray.exceptions.RayTaskError as error:
            if isinstance(error.cause, ray.exceptions.RayError):
                return Failure("lost_actor", str(error.cause))
            fatal = isinstance(error.cause, GroundingError)
            return Failure(
                "fatal" if fatal else "internal", str(error.cause) if fatal else repr(error.cause)
            )
        except ray.exceptions.RayError as error:
            return Failure("lost_actor", str(error))
        except GroundingError as error:
            return Failure("fatal", str(error))
        except OSError as error:
            return Failure("storage", error.strerror or str(error))
        except Exception as error:  # one odd video must not end a job of thousands
            log.exception("%s", work.video.id)
            return Failure("internal", repr(error))
        finally:
            del self._workers[ticket]

    def report(self) -> ActorReport:
        report = super().report()
        report.works = {ticket: worker.report() for ticket, worker in self._workers.copy().items()}
        return report

    def _run(self, worker: VideoWorker) -> Outcome:
        try:
            return worker.run()
        except VideoError as error:
            return worker.refuse(error)

    def _open(self, file: IO[bytes]) -> tuple[VideoReader, str | None]:
        return open_video(file, self._settings.decoder)


class NvdecActor(DecodeActor):
    """One for each GPU, with many threads. Whatever goes wrong here, the CPU has the last word."""

    def __init__(self, settings: ActorSettings, gpu: str) -> None:
        super().__init__(settings)
        self._gpu = gpu

    def start(self) -> ActorInfo:
        os.environ["CUDA_VISIBLE_DEVICES"] = self._gpu
        return replace(super().start(), reason=nvdec_problem() or "", gpu=self._gpu)

    def _run(self, worker: VideoWorker) -> Outcome:
        try:
            return worker.run()
        except (NvdecError, VideoError) as error:
            return Failure("nvdec", str(error))

    def _open(self, file: IO[bytes]) -> tuple[VideoReader, str | None]:
        return open_on_card(file), None
