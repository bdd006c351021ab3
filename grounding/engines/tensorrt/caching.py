"""TensorRT engines, built once on the node that uses them, checked, and cached."""

import hashlib
import logging
import platform
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock

from grounding.engines.base import Engine, ShapeRange
from grounding.engines.tensorrt.building import build_plan, shared_logger
from grounding.engines.tensorrt.engine import TensorRtEngine
from grounding.engines.tensorrt.memory import Device
from grounding.errors import GroundingError
from grounding.extras import install_hint
from grounding.io.files import cache_folder, write_whole

_DIGEST_BYTES = 32
log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Libraries:
    trt: Any
    cuda: Any

    @classmethod
    def load(cls) -> "Libraries":
        """Only once a device is known to exist: with no driver, TensorRT can crash the process."""
        try:
            import tensorrt
            from cuda.bindings import runtime
        except (ImportError, OSError) as error:
            raise GroundingError(
                f"TensorRT does not load ({error}); {install_hint('gpu')}"
            ) from error
        if tensorrt.__version__.partition(".")[0] not in ("10", "11"):
            raise GroundingError(
                f"TensorRT {tensorrt.__version__} is installed, and 10 or 11 is needed"
            )
        return cls(tensorrt, runtime)


def open_engine(
    libraries: Libraries,
    graph: Path,
    digest: str,
    shapes: Mapping[str, ShapeRange],
    check: Callable[[Engine], None],
) -> TensorRtEngine:
    """A new engine enters the cache only after `check` has passed it."""
    trt, device = libraries.trt, Device(libraries.cuda)
    logger = shared_logger(trt)
    machine = _key(trt.__version__, device.describe(), platform.system(), platform.machine())
    folder = cache_folder() / "tensorrt" / machine
    file, timings = folder / f"{graph.stem}-{_key(digest, shapes)}.plan", folder / "timings.cache"
    with ExitStack() as locks:
        with suppress(OSError):  # the cache may be read-only
            folder.mkdir(parents=True, exist_ok=True)
            # One lock for all graphs: builds that share a GPU would spoil each other's timings.
            locks.enter_context(filelock.FileLock(folder / "build.lock"))
        if stored := _read_sealed(file):
            try:
                return TensorRtEngine(trt, logger, device, stored, shapes)
            except GroundingError as error:
                log.info("rebuilding %s: %s", file.name, error)
        built, measured = build_plan(trt, logger, graph, shapes, _read_sealed(timings))
        plan = TensorRtEngine(trt, logger, device, built, shapes)
        try:
            check(plan)
        except GroundingError:
            plan.close()
            raise
        try:
            for path, data in ((file, built), (timings, measured)):
                write_whole(path, hashlib.sha256(data).digest() + data)
        except OSError as error:
            log.warning("%s will be built again at the next start: %s", file.name, error)
        return plan


def _read_sealed(file: Path) -> bytes:
    """Nothing if it is missing or does not match the hash that heads it."""
    data = file.read_bytes() if file.is_file() else b""
    body = data[_DIGEST_BYTES:]
    return body if hashlib.sha256(body).digest() == data[:_DIGEST_BYTES] else b""


def _key(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
