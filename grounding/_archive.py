"""The Python API for searching an index."""

import os
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from types import UnionType
from typing import Any, Literal

import pyarrow as pa
from PIL import Image

from grounding.bundles.default import no_display
from grounding.errors import InputError
from grounding.io.excerpts import shown
from grounding.query.example_files import read_example
from grounding.query.filters import Filters
from grounding.query.ignored import warn_of_ignored
from grounding.query.learning.files import CorrectionFiles
from grounding.query.limits import read_limits
from grounding.query.queries import read_queries
from grounding.query.searcher import Searcher, SentenceOrExample
from grounding.query.verifying.settings import verifier_settings
from grounding.results.hits import hit_of
from grounding.results.notebook import show_hits_in_notebooks
from grounding.results.saved import hits_table


class Archive:
    """An index that `grounding index` made, searched in this process with no Ray and no videos.

    Keep it for many searches: the first loads the models and the index's vectors. Each search also
    takes in what jobs have added since the last.

    Args:
        index: The index's folder or URI.
        model: A bundle's path or URI, or "training-free". By default, the shipped model.
        corrections: A file of verdicts, which their sentences learn from. Each search takes in
            what has changed in it.

    Raises:
        InputError: The folder holds no video that was indexed with this model's detector.
    """

    def __init__(
        self,
        index: str | os.PathLike[str],
        *,
        model: str | os.PathLike[str] | None = None,
        corrections: str | os.PathLike[str] | None = None,
    ) -> None:
        self._searcher = Searcher(os.fspath(index), os.fspath(model) if model else None, no_display)
        self._corrections = _files(corrections)
        show_hits_in_notebooks()

    def search(
        self,
        sentence: str | None = None,
        *,
        limit: int = 20,
        like: str | os.PathLike[str] | Image.Image | Mapping[str, Any] | pa.Table | None = None,
        videos: str | Sequence[str] | None = None,
        since: str | date | None = None,
        until: str | date | None = None,
        zone: Sequence[float] | None = None,
        top_k: int | Literal["all"] | None = None,
        threshold: float = 0.5,
        corrections: str | os.PathLike[str] | None = None,
        strict: bool = False,
        verify: bool = False,
        verifier: str | None = None,
        verifier_model: str | None = None,
        verify_limit: int | None = None,
    ) -> pa.Table:
        """The best hits of a sentence or an example. A notebook shows them as pictures.

        Args:
            sentence: What to find.
            limit: The most hits to give.
            like: In place of a sentence: a picture, its path, or a row of an earlier result.
            videos: Only those that match one of these globs, folders or names.
            since: Only what was recorded from then on. With no zone, it is UTC.
            until: Only what was recorded before then. A date includes its whole day.
            zone: Only things whose middle enters (x1, y1, x2, y2), in fractions of the picture.
            top_k: The most hits from one video, or "all". By default, the best of each moment.
            threshold: The score, from 0 to 1, that counts as found.
            corrections: A file of verdicts for this search, in place of the archive's own.
            strict: Refuse a sentence that has ignored or unknown words, in place of a warning.
            verify: Have a vision-language model check the best hits. This reads their videos.
            verifier: A hub id, a folder, or the URL of an OpenAI-compatible server.
            verifier_model: Which of that server's models to ask.
            verify_limit: How many hits to check. By default, 20.

        Returns:
            What was found, best first. The table has the columns of a job's `tubes`, then
            `start_at`, the time on the clock, and what other commands need to know of the video.

        Raises:
            InputError: An argument is wrong, or the model cannot be loaded.
        """
        if (sentence is None) == (like is None):
            raise InputError("give either a sentence or like=.")
        _check_type("sentence", sentence, str, "one string. Search for each sentence in turn")
        _check_type("videos", videos, Iterable, "a glob or a list of them")
        query: SentenceOrExample = read_example(like) if sentence is None else sentence
        for read in [] if sentence is None else read_queries([sentence], None):
            warn_of_ignored(read, strict=strict)
        limits = read_limits(limit=limit, top_k=top_k, threshold=threshold)
        filters, files = Filters.of(videos, since, until, zone), _files(corrections)
        if files and sentence is None:
            raise InputError("corrections are verdicts on sentences, so they cannot go with like=.")
        files = files or self._corrections
        settings = verifier_settings(
            verify, verifier and str(verifier), verifier_model, verify_limit
        )
        if settings and sentence is None:
            raise InputError("a verifier checks sentences, so it cannot go with like=.")
        found = self._searcher.search(
            query, filters=filters, corrections=files, verifier=settings, **limits
        ).tubes
        if files and sentence and not (verdicts := self._searcher.verdicts(files)).on(sentence):
            verdicts.note_unasked([sentence])
        return hits_table(hit_of(*tube) for tube in found)


def _files(corrections: str | os.PathLike[str] | None) -> CorrectionFiles:
    _check_type("corrections", corrections, str | os.PathLike, "a file's path")
    return CorrectionFiles(os.fspath(corrections) if corrections else None)


def _check_type(name: str, value: object, allowed: type | UnionType, wanted: str) -> None:
    if value is not None and not isinstance(value, allowed):
        raise InputError(f"{name} is {shown(value)}; it must be {wanted}.")
