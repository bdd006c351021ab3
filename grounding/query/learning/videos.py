"""The videos that verdicts may be about: those of an index, and a job's own sources."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial

from grounding.errors import InputError
from grounding.index.catalogue import CatalogueVideo, catalogue_of, entry_of
from grounding.index.local import LocalIndexer
from grounding.index.store import IndexEntry, RegionIndex
from grounding.io.storage import Location
from grounding.labels.matching import VideoMatcher
from grounding.labels.videos import LabelledVideo
from grounding.video.content import Hashes, is_same_content
from grounding.video.finding import VideoFile
from grounding.video.values import VideoFacts


@dataclass(frozen=True, slots=True)
class IndexedVideo:
    """The two calls may read or index the file, and raise `GroundingError` or `OSError`."""

    id: str
    address: str
    content_hash: Callable[[], str]
    entry: Callable[[], IndexEntry]
    facts: VideoFacts | None = None
    known_hash: str | None = None
    sample_hash: Callable[[], str | None] = lambda: None  # far quicker than `content_hash`

    def holds(self, content_hash: str) -> bool:
        if self.known_hash:
            return is_same_content(self.known_hash, content_hash)
        samples = self.sample_hash()
        is_alike = samples is not None and content_hash.startswith(samples)
        return is_alike and is_same_content(self.content_hash(), content_hash)


def catalogued(index: RegionIndex, videos: Iterable[CatalogueVideo]) -> Iterator[IndexedVideo]:
    for video in videos:
        content_hash, entry = partial(str, video.content_hash), partial(entry_of, index, video)
        yield IndexedVideo(
            video.id, video.address, content_hash, entry, video.facts, video.content_hash
        )


def source_videos(files: Sequence[VideoFile], indexer: LocalIndexer) -> VideoMatcher[IndexedVideo]:
    """These files, each indexed if a verdict needs it, and the other videos of that index."""
    (catalogue := catalogue_of(indexer.index)).refresh()
    facts = {address: video.facts for address, video in catalogue.videos.items()}
    content_hash, hashes = cache(indexer.content_hash), Hashes()
    own = (
        IndexedVideo(
            file.id,
            file.address,
            partial(content_hash, file.location),
            partial(indexer.entry, file),
            facts.get(file.address),
            sample_hash=partial(hashes.of_samples, file.location),
        )
        for file in files
    )
    others = catalogued(indexer.index, [*catalogue.distinct_videos(), *catalogue.videos.values()])
    return VideoMatcher([*own, *others], advice="it must be among the sources, or in the index")


def for_labelling_tool(videos: VideoMatcher[IndexedVideo], name: str) -> LabelledVideo:
    """What the index knows of a video spares reading it."""
    try:
        video = videos.find(name)
    except InputError:  # it is named with the verdicts that match no video
        return LabelledVideo(name, Location.parse(name))
    place, facts = Location.parse(video.address), video.facts
    if facts is None:
        return LabelledVideo(video.address, place)
    fps = facts.frame_count / facts.duration_s
    return LabelledVideo(video.address, place, fps, (facts.width, facts.height))
