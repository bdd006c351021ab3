"""A job's own videos, for its verdicts. One that the index lacks is looked at first, here."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial

from grounding.index.catalogue import catalogue_of
from grounding.index.earlier import find_entry
from grounding.index.hashes import StoredHashes
from grounding.index.indexer import Look, index_in_process
from grounding.index.store import IndexEntry
from grounding.jobs.spec import JobSpec
from grounding.labels.finder import NamedVideo, VideoFinder, catalogued
from grounding.query.models import ChosenModel
from grounding.video.finding import VideoFile


@contextmanager
def source_videos(
    files: Sequence[VideoFile], spec: JobSpec, model: ChosenModel, look: Look
) -> Iterator[VideoFinder]:
    """The job's index lends its other videos too. With none, a temporary one serves."""
    with tempfile.TemporaryDirectory() as scratch:
        index = model.index(spec.index or scratch, spec.preset)

        @cache
        def content_hash(video: VideoFile) -> str:
            place, version = video.location, video.location.version()
            with place.open() as file:
                return StoredHashes(index.folder).content_of(place, version, file).hash

        def entry(video: VideoFile) -> IndexEntry:
            with video.location.open() as file:
                stored = find_entry(index, content_hash(video), file)
            if stored and stored.is_whole():
                return stored
            return index_in_process(video, index, look, spec.segment_s)

        (catalogue := catalogue_of(index)).refresh()
        facts = {address: video.facts for address, video in catalogue.videos.items()}
        own = (
            NamedVideo(
                f.id, f.address, partial(content_hash, f), partial(entry, f), facts.get(f.address)
            )
            for f in files
        )
        others = catalogued(index, [*catalogue.distinct_videos(), *catalogue.videos.values()])
        advice = "it must be among the sources, or in the index"
        yield VideoFinder([*own, *others], advice=advice)
