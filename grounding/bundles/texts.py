"""A bundle's text encoders. What they embed is kept on disk, since a job may have thousands."""

import logging
import sqlite3
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from functools import cache

import numpy as np
from numpy.typing import NDArray

from grounding.bundles.manifest import (
    EVERYDAY,
    TOKEN_TABLE,
    TOKENIZER,
    VIEW_TOKENIZER,
    Bundle,
    GraphName,
)
from grounding.engines.base import Engine
from grounding.engines.onnx_runtime import OnnxCpu
from grounding.extractors.classes import ClassEncoder
from grounding.extractors.owlvit.phrases import TEXT_BATCH, PhraseEncoder
from grounding.extractors.siglip.embedding import SENTENCE_TEXTS, ViewTextEncoder
from grounding.extractors.siglip.everyday import EVERYDAY_FILE, everyday_views
from grounding.extractors.siglip.identity import VIEW_MODEL
from grounding.io.files import cache_folder
from grounding.stgrn.evidence.encoded import Vector
from grounding.stgrn.evidence.encoding import TextEncoder, TextEncoders

TextProgress = Callable[[int, int], None]  # told how many texts are embedded, and of how many
_CREATE = "create table if not exists vectors (text primary key, vector, checksum)"
_SELECT = "select vector, checksum from vectors where text = ?"
log = logging.getLogger(__name__)


def load_text_encoders(
    bundle: Bundle, on_progress: TextProgress | None = None, *, use_cache: bool = True
) -> TextEncoders:
    """On the CPU, since they run once a job. `on_progress` may raise to stop them."""

    def cached(
        graph: GraphName, make: Callable[[Bundle, Engine], TextEncoder], step: int
    ) -> TextEncoder:
        file = bundle.graph(graph)
        if not use_cache:
            return make(bundle, OnnxCpu(file, prepack=False))
        return _CachedEncoder(
            bundle.manifest.files[file.name],
            lambda: make(bundle, OnnxCpu(file, prepack=False)),
            step,
            on_progress,
        )

    views = cached("sentences", view_encoder, SENTENCE_TEXTS)
    return _encoders(bundle, lambda: cached("text", _phrase_encoder, TEXT_BATCH), views)


def text_encoders(bundle: Bundle, engines: Mapping[GraphName, Engine]) -> TextEncoders:
    """On these engines, with no cache."""
    views = view_encoder(bundle, engines["sentences"])
    return _encoders(bundle, lambda: _phrase_encoder(bundle, engines["text"]), views)


def _encoders(
    bundle: Bundle, text_tower: Callable[[], TextEncoder], views: TextEncoder
) -> TextEncoders:
    manifest = bundle.manifest
    phrases = ClassEncoder(manifest.classes, manifest.region_width) if manifest.classes else None
    everyday = EVERYDAY_FILE if manifest.view_model == VIEW_MODEL else bundle.folder / EVERYDAY
    return TextEncoders(
        phrases or text_tower(), views, manifest.view_scale, everyday_views(everyday)
    )


def _phrase_encoder(bundle: Bundle, engine: Engine) -> TextEncoder:
    return PhraseEncoder(engine, bundle.folder / TOKENIZER)


def view_encoder(bundle: Bundle, engine: Engine) -> TextEncoder:
    return ViewTextEncoder(engine, bundle.folder / VIEW_TOKENIZER, bundle.folder / TOKEN_TABLE)


class _CachedEncoder:
    """`open_encoder` is called only if some text is new. Each `step` of texts is kept at once."""

    def __init__(
        self,
        graph_hash: str,
        open_encoder: Callable[[], TextEncoder],
        step: int,
        on_progress: TextProgress | None,
    ) -> None:
        self._file = cache_folder() / "texts" / f"{graph_hash[:16]}.sqlite"
        self._encoder, self._step, self._on_progress = cache(open_encoder), step, on_progress

    def __call__(self, texts: Sequence[str]) -> NDArray[np.float32]:
        known = self._exchange({}, texts)
        new = sorted(set(texts) - known.keys(), key=lambda text: (len(text), text))
        for first in range(0, len(new), self._step):
            if self._on_progress:
                self._on_progress(first, len(new))
            part = new[first : first + self._step]
            vectors = dict(zip(part, self._encoder()(part), strict=True))
            vectors |= self._exchange({}, part)  # another job may have stored some meanwhile
            self._exchange(vectors, ())
            known |= vectors
        return np.stack([known[text] for text in texts])

    def _exchange(self, store: dict[str, Vector], read: Sequence[str]) -> dict[str, Vector]:
        """A cache that is damaged or cannot be written only costs time."""
        try:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self._file)) as database, database:
                database.execute(_CREATE)
                rows = [(t, v.tobytes(), _checksum(t, v.tobytes())) for t, v in store.items()]
                database.executemany("insert or replace into vectors values (?, ?, ?)", rows)
                return {
                    text: np.frombuffer(data, np.float32)
                    for text in read
                    for data, checksum in database.execute(_SELECT, (text,))
                    if isinstance(data, bytes) and checksum == _checksum(text, data)
                }
        except (OSError, sqlite3.Error) as error:
            log.info("not using the cache %s: %s", self._file, error)
            if getattr(error, "sqlite_errorname", "") in ("SQLITE_CORRUPT", "SQLITE_NOTADB"):
                with suppress(OSError):
                    self._file.unlink()
            return {}


def _checksum(text: str, vector: bytes) -> int:
    return zlib.crc32(text.encode() + vector)
