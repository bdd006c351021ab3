"""Where the page's hits come from: an index, or a job's output."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from grounding.errors import GroundingError, InputError
from grounding.geometry import Floats
from grounding.index.catalogue import CatalogueVideo
from grounding.io.excerpts import excerpt
from grounding.io.storage import Location, printable
from grounding.labels.matching import VideoMatcher
from grounding.labels.reading import Label
from grounding.language.explaining import explain, ignored_words
from grounding.language.reading import read_sentence
from grounding.query.examples import Like
from grounding.query.filters import Filters
from grounding.query.searcher import Searcher
from grounding.query.verifying.settings import VerifierSettings
from grounding.results.folder import OutputFolder
from grounding.results.hits import Hit, HitFilter, best_hits, hit_of, rows_without_boxes
from grounding.results.locating import OtherFootageError, VideoLocator

_THRESHOLD = 0.5
_LIKE_THRESHOLD = 0.3  # a person is looking, and would rather see a few too many


class Search(BaseModel):
    """The parameters of the page's address."""

    model_config = ConfigDict(allow_inf_nan=False, str_strip_whitespace=True)

    q: str = Field("", max_length=2000)
    like: str | None = None  # the example's video, with its hash, time and box in the next three
    content: str | None = None  # the hash of the example's footage
    at: float = Field(0, ge=0)
    box: tuple[float, float, float, float] | None = None
    videos: str | None = None
    since: str | None = None
    until: str | None = None
    zone: str | None = None
    min_score: float | None = Field(None, ge=0, le=1)

    @property
    def threshold(self) -> float:
        usual = _THRESHOLD if self.like is None else _LIKE_THRESHOLD
        return usual if self.min_score is None else self.min_score

    @property
    def filters(self) -> Filters:
        filters = Filters.of(self.videos, self.since, self.until, self.zone)
        return replace(filters, takes_parts=True)


@dataclass(frozen=True, slots=True)
class Explanation:
    parts: list[tuple[str, str, str]]  # what it is, its words, and what judges it
    ignored: list[str]


@dataclass(frozen=True, slots=True)
class KnownVideo:
    id: str
    address: str
    duration_s: float
    width: int
    height: int
    content_hash: str
    modified_ns: int | None = None


class Source(Protocol):
    def summary(self) -> dict[str, Any]:
        """Its `name`, `video_count` and `footage_s`; `sentences` too, if no others can be asked."""

    def hits(self, search: Search, limit: int, video_id: str | None) -> list[Hit]: ...

    def explain(self, sentence: str) -> Explanation: ...

    def video(self, video_id: str) -> KnownVideo | None: ...

    def locate(self, video: KnownVideo) -> Location:
        """Raises `GroundingError` if the file is not at hand, or holds other footage."""


class IndexSource:
    def __init__(
        self,
        name: str,
        searcher: Searcher,
        *,
        learns: bool = False,
        verifier: VerifierSettings | None = None,
    ) -> None:
        """`learns`: the searcher takes the page's marks as corrections."""
        self._verifier, self.calls_left = verifier, 0  # that the last search still waits for
        self._name, self._searcher, self.learns = name, searcher, learns
        self._copies: tuple[object, _Copies] | None = None
        self._videos = searcher.videos()  # kept, so that pictures do not wait for a search

    def summary(self) -> dict[str, Any]:
        self._videos = videos = self._searcher.videos()
        return {
            "name": self._name,
            "video_count": len(videos),
            "footage_s": sum(video.facts.duration_s for video in videos.values()),
            "learns": self.learns,
        }

    def hits(self, search: Search, limit: int, video_id: str | None) -> list[Hit]:
        query: str | Like = search.q
        if search.like is not None:
            if search.box is None or not (search.content or self.video(search.like)):
                raise InputError("the example must be a box in one of the index's videos.")
            query = Like(search.like, search.at, search.box, search.content)
        found = self._searcher.search(
            query,
            limit=limit,
            filters=replace(search.filters, video_id=video_id),
            threshold=search.threshold,
            verifier=self._verifier,
            verify="later" if video_id is None else "never",
        )
        self._videos, self.calls_left = self._searcher.videos(), found.calls_left
        return [hit_of(*tube) for tube in found.tubes]

    def videos_of(self, label: Label, search: Search) -> list[KnownVideo]:
        """Every copy of the label's footage that the search takes in."""
        videos = self._videos
        if self._copies is None or self._copies[0] is not videos:
            self._copies = videos, _Copies(videos.values())
        taken = filter(search.filters.takes, self._copies[1].of(label))
        return list(map(_known, taken))

    def takes_boxes(self, search: Search, video_id: str, boxes: Floats) -> NDArray[np.bool_]:
        """Which of these [N, 5] times and boxes, in pixels, are in the search's time and zone."""
        video = self._videos[video_id]
        sides = np.array([video.facts.width, video.facts.height] * 2)
        return search.filters.takes_boxes(video, boxes[:, 0], boxes[:, 1:] / sides)

    def gaps(self) -> list[str]:
        return self._searcher.gaps()

    def undated_count(self, search: Search) -> int:
        """How many videos the search leaves out only because they have no recording time."""
        filters = search.filters
        return sum(filters.range_s(v) is None and filters.takes(v) for v in self._videos.values())

    def explain(self, sentence: str) -> Explanation:
        return _explanation(sentence)

    def video(self, video_id: str) -> KnownVideo | None:
        if video_id not in self._videos:  # a job may have added it
            self._videos = self._searcher.videos()
        if (video := self._videos.get(video_id)) is None:
            return None
        return _known(video)

    def locate(self, video: KnownVideo) -> Location:
        if not (place := Location.parse(video.address)).exists():
            self._videos = self._searcher.videos()  # it may have been indexed at a new place
            place = Location.parse(self._videos.get(video.id, video).address)
            if not place.exists():
                raise GroundingError(f"the video is offline or gone: {place}")
        if not self._searcher.is_unchanged(place, video.content_hash):
            raise OtherFootageError(place)
        return place


def _known(video: CatalogueVideo) -> KnownVideo:
    facts = video.facts
    sizes = facts.duration_s, facts.width, facts.height
    return KnownVideo(video.id, video.address, *sizes, video.content_hash)


class _Copies:
    def __init__(self, videos: Collection[CatalogueVideo]) -> None:
        self._matcher = VideoMatcher(videos)
        self._by_content: dict[str, list[CatalogueVideo]] = defaultdict(list)
        for video in videos:
            self._by_content[video.content_hash].append(video)

    def of(self, label: Label) -> list[CatalogueVideo]:
        try:
            video = self._matcher.find(label.video or "", label.content_hash)
        except InputError:
            return []
        return self._by_content[video.content_hash]


@dataclass(frozen=True, slots=True)
class _SentenceFilter(HitFilter):
    """A whole sentence, where the video may still be given in part."""

    whole_sentence: str = ""
    whole_video: str | None = None

    def apply(self, rows: pa.Table) -> pa.Table:
        exact = HitFilter(self.whole_sentence, self.whole_video, self.min_score, is_exact=True)
        return HitFilter.apply(self, exact.apply(rows))


class OutputSource:
    def __init__(self, folder: OutputFolder, sources: Sequence[str]) -> None:
        self._folder, self._locator = folder, VideoLocator(folder, sources)
        queries = (folder.job() or {}).get("queries", ())
        self._ignored = {query["sentence"]: query.get("ignored") for query in queries}
        self._videos = self._read_videos()

    def summary(self) -> dict[str, Any]:
        self._videos = videos = self._read_videos()
        return {
            "name": printable(self._folder.name),
            "video_count": len(videos),
            "footage_s": sum(video.duration_s for video in videos.values()),
            "sentences": list(self._folder.read_steadily(self._count_found).items()),
        }

    def hits(self, search: Search, limit: int, video_id: str | None) -> list[Hit]:
        if search.like or search.since or search.until or search.zone:
            raise InputError("examples, times and zones need an index, and this is a job's output.")
        if search.q and self._ignored and search.q not in self._ignored:
            raise InputError(f'the job did not ask for "{excerpt(search.q)}".')
        if video_id is None:
            self._videos = self._read_videos()  # a job may have found them at a new place
        wanted = _SentenceFilter(
            video=search.videos,
            min_score=search.min_score,
            whole_sentence=search.q,
            whole_video=video_id,
        )
        return best_hits(self._folder, wanted, limit, with_spans=True).hits

    def explain(self, sentence: str) -> Explanation:
        """With the words that the job ignored, which may have been an earlier release's."""
        explanation, ignored = _explanation(sentence), self._ignored.get(sentence)
        return explanation if ignored is None else replace(explanation, ignored=ignored)

    def video(self, video_id: str) -> KnownVideo | None:
        if video_id not in self._videos:  # the job may still be running
            self._videos = self._read_videos()
        return self._videos.get(video_id)

    def locate(self, video: KnownVideo) -> Location:
        return self._locator.locate(asdict(video) | {"video_id": video.id, "video": video.address})

    def _read_videos(self) -> dict[str, KnownVideo]:
        columns = "video_id video duration_s width height content_hash modified_ns".split()
        rows = self._folder.videos(columns)
        return {row["video_id"]: KnownVideo(*row.values()) for row in rows.drop_null().to_pylist()}

    def _count_found(self) -> Counter[str]:
        counts = Counter(dict.fromkeys(self._ignored, 0))
        for rows in rows_without_boxes(self._folder):
            groups = rows.group_by("sentence", use_threads=False).aggregate([("found", "sum")])
            counts.update({group["sentence"]: group["found_sum"] for group in groups.to_pylist()})
        return counts


def _explanation(sentence: str) -> Explanation:
    reading = read_sentence(sentence)
    parts = [part for part in explain(reading) if part[0] != "ignored"]
    return Explanation(parts, ignored_words(reading))
