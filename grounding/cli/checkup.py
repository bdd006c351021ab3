"""What `grounding doctor` looks at."""

import contextlib
import os
import platform
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from grounding.bundles.default import StepDisplay, default_if_cached, default_recipe
from grounding.choices import EngineName
from grounding.engines.availability import engine_problem, idle_gpu_problem
from grounding.engines.devices import cuda_problem
from grounding.errors import DownloadError, GroundingError
from grounding.extras import install_hint
from grounding.io.files import cache_folder

_LIBRARIES = ("av", "numpy", "onnx", "pyarrow", "ray", "tokenizers")
_CODECS = ("h264", "hevc", "vp9", "libdav1d", "mpeg2video", "mpeg4")
_CLIP, _SENTENCE = "carphone_pristine.mp4", "a man in a suit"
_ROOM_BYTES = 3e9


@dataclass(frozen=True, slots=True)
class Finding:
    subject: str
    state: Literal["ok", "absent", "problem"]  # what is absent is optional
    detail: str


def examine(model: str | None, display: StepDisplay) -> Iterator[Finding]:
    yield Finding(
        "Python", "ok", f"{platform.python_version()}, {platform.machine()}, {os.cpu_count()} CPUs"
    )
    for name in _LIBRARIES:
        version = _version(name)
        yield Finding(
            name,
            "ok" if version else "problem",
            version or f"not installed; run pip install {name}",
        )
    version = _version("torch")
    needed = f"only training and exporting your own models need it; {install_hint('train')}"
    yield Finding("torch", "ok" if version else "absent", version or needed)
    runtimes = [
        f"{name} {v}" for name in ("onnxruntime", "onnxruntime-gpu") if (v := _version(name))
    ]
    if len(runtimes) != 1:
        yield Finding(
            "ONNX Runtime",
            "problem",
            f"found {' and '.join(runtimes) or 'none'}; uninstall both, then install one",
        )
        return
    yield Finding("ONNX Runtime", "ok", runtimes[0])
    if problem := cuda_problem():
        yield Finding("GPU", "absent", f"{problem}; jobs use the CPU")
    else:
        problem = idle_gpu_problem()
        yield Finding("GPU", "problem" if problem else "ok", problem or "CUDA sees one")
    for engine in EngineName:
        if engine is not EngineName.AUTO:
            problem = engine_problem(engine)
            yield Finding(f"engine {engine}", "absent" if problem else "ok", problem or "installed")
    yield from _decoders()
    cache = _cache()
    yield cache
    plans = len(list(cache_folder().glob("tensorrt/*/*.plan")))
    yield Finding("TensorRT engines", "ok" if plans else "absent", f"{plans} cached")
    if model or cache.state == "ok":
        yield from _models(model, display)


def _decoders() -> Iterator[Finding]:
    if find_spec("av"):
        import av

        missing = [codec for codec in (*_CODECS, "libx264") if codec not in av.codecs_available]
        detail = (
            f"lacks {', '.join(missing)}; install PyAV's own wheel"
            if missing
            else ", ".join(_CODECS)
        )
        yield Finding("decoder pyav", "problem" if missing else "ok", detail)
        from grounding.video.nvdec import nvdec_problem

        problem = cuda_problem() or nvdec_problem()
        yield Finding(
            "decoder nvdec",
            "absent" if problem else "ok",
            f"{problem}; the CPU decodes" if problem else "a sample clip's frames equal the CPU's",
        )
    version = _version("decord")
    yield Finding(
        "decoder decord",
        "ok" if version else "absent",
        version or install_hint("decord"),
    )


def _cache() -> Finding:
    cache = cache_folder()
    nearest = next(folder for folder in (cache, *cache.parents) if folder.exists())
    free = shutil.disk_usage(nearest).free
    is_writable = nearest.is_dir() and os.access(nearest, os.W_OK)
    detail = f"{cache}, {_size_bytes(cache) / 1e9:.1f} GB used, {free / 1e9:.0f} GB free"
    if (is_writable and free > _ROOM_BYTES) or default_if_cached(default_recipe(EngineName.AUTO)):
        return Finding("cache", "ok", detail if is_writable else f"{detail}, read-only")
    remedy = "set GROUNDING_CACHE to a folder that can be written, with 3 GB free"
    return Finding("cache", "problem", f"{detail}; {remedy}")


def _size_bytes(folder: Path) -> int:
    total = 0
    for file in folder.rglob("*"):
        with contextlib.suppress(OSError):  # another process may have just removed it
            total += file.lstat().st_size
    return total


def _models(model: str | None, display: StepDisplay) -> Iterator[Finding]:
    """Prepare the bundle as a job would, and send a sentence and a sample clip through it."""
    subject = "bundle"
    try:
        from grounding import ground
        from grounding.bundles.texts import load_text_encoders
        from grounding.language.reading import read_sentence
        from grounding.query.models import choose_model
        from grounding.stgrn.evidence.encoding import encode_sentences
        from grounding.video.samples import sample_clip

        chosen = choose_model(model, EngineName.AUTO, display)
        yield Finding(subject, "ok", str(chosen.location))
        subject = "a sentence"
        encoders = load_text_encoders(chosen.bundle, use_cache=False)  # it would hide their faults
        encode_sentences([read_sentence(_SENTENCE)], encoders)
        (row,) = ground(sample_clip(_CLIP), _SENTENCE, model=model).to_pylist()
    except DownloadError as error:  # a machine with no network is given a bundle
        yield Finding(subject, "absent", str(error))
    except GroundingError as error:
        yield Finding(subject, "problem", str(error))
    except Exception as error:  # a library of the wrong version may raise anything
        remedy = "reinstall with `pip install -c constraints.txt .` for the tested versions"
        yield Finding(subject, "problem", f"{error!r}; {remedy}")
    else:
        outcome = "found" if row["found"] else "not found, though it is there,"
        detail = f'"{_SENTENCE}" is {outcome} in a sample clip (score {row["score"]:.2f})'
        yield Finding(subject, "ok" if row["found"] else "problem", detail)


def _version(name: str) -> str | None:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return None
