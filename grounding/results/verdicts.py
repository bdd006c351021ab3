"""What the user's labels say of hits that are already stored."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal

import numpy as np

from grounding.io.storage import Location
from grounding.labels.reading import BadRecords, Label, read_labels, sentence_key
from grounding.results.folder import OutputFolder
from grounding.results.hits import Hit, HitKey, key_of, whole_hits
from grounding.results.pictures import CORNERS
from grounding.stgrn.tubes.judged import Extent
from grounding.video.content import SAMPLE_HASH_LENGTH, is_same_content
from grounding.video.names import full_path, spellings

LABELS = "labels.jsonl"  # where the review page saves marks by default


def label_files_of(spec: Mapping[str, Any], *folders: Location) -> list[Location]:
    """A job's corrections, and the marks of the pages of its index and of these folders."""
    corrections, index = (
        spec.get(key) and Location.parse(spec[key]) for key in ("corrections", "index")
    )
    files = [corrections, *(folder / LABELS for folder in (index, *folders) if folder)]
    named = (file for file in dict.fromkeys(files) if file and file.name.endswith(".jsonl"))
    return [file for file in named if file.exists()]


class HitVerdicts:
    """Of two labels on one hit, the later stands."""

    def __init__(self, labels: Iterable[Label]) -> None:
        self._by_sentence: dict[str, list[Label]] = defaultdict(list)
        for label in labels:
            self._by_sentence[sentence_key(label.sentence or "")].append(label)

    @classmethod
    def read(cls, files: Iterable[Location]) -> "HitVerdicts":
        bad = BadRecords()
        labels = [label for file in files for label in read_labels(str(file), bad)]
        bad.report()
        return cls(labels)

    @classmethod
    def of_output(cls, folder: OutputFolder, given: str | None) -> "HitVerdicts":
        usual = label_files_of(folder.spec(), folder.home)
        return cls.read([Location.parse(given)] if given else usual)

    def on(self, hit: Hit) -> Literal["right", "wrong"] | None:
        for label in reversed(self._by_sentence.get(sentence_key(hit["sentence"]), [])):
            if hit["boxes"] and _is_of_video(label, hit) and _is_of_hit(label, hit):
                return "right" if label.span_s else "wrong"
        return None

    def added_to(self, hits: Iterable[Hit]) -> Iterator[Hit]:
        return (hit | {"verdict": self.on(hit)} for hit in hits)

    def wrong_in(self, folder: OutputFolder) -> frozenset[HitKey]:
        wrong = [x for labels in self._by_sentence.values() for x in labels if not x.span_s]
        hashes = {label.content_hash[:SAMPLE_HASH_LENGTH] for label in wrong if label.content_hash}
        unhashed = list({x.video: x for x in wrong if not x.content_hash}.values())
        videos = folder.videos(["video_id", "video", "content_hash"]).to_pylist() if wrong else []
        named = [
            video["video_id"]
            for video in videos
            if (video["content_hash"] or "")[:SAMPLE_HASH_LENGTH] in hashes
            or any(_is_of_video(label, video) for label in unhashed)
        ]
        return frozenset(key_of(h) for h in whole_hits(folder, named) if self.on(h) == "wrong")


def _is_of_video(label: Label, video: Mapping[str, Any]) -> bool:
    if label.content_hash:
        return is_same_content(label.content_hash, video["content_hash"] or "")
    return any(
        name == video["video_id"]
        or full_path(name) == video["video"]
        or video["video"].endswith(f"/{name}")
        for name in spellings(label.video or "")
    )


def _is_of_hit(label: Label, hit: Hit) -> bool:
    """A right label may have cut the hit's span down, but a wrong one must cover most of it."""
    extent = Extent(*(label.span_s or label.range_s), label.boxes)
    boxes = np.array([[box[name] for name in ("time_s", *CORNERS)] for box in hit["boxes"]])
    during = extent.during(boxes[:, 0])
    is_then = during.any() if label.span_s else during.mean() > 0.5
    return bool(is_then) and extent.is_on(boxes[during, 0], boxes[during, 1:])
