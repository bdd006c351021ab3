"""Hits, boxes and sentences in the shapes that several formats need."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from operator import itemgetter
from typing import Any

from grounding.io.sorting import SortedOnDisk
from grounding.results.hits import Hit


class HitsByVideo:
    """The hits that have boxes, by video and then by time. They wait on disk, to be read often."""

    def __init__(self, hits: Iterable[Hit]) -> None:
        self.sentences: dict[str, None] = {}  # as `one_line` gives them, in order of appearance
        self._hits = SortedOnDisk(self._keyed(hits), key_length=3)

    def __iter__(self) -> Iterator[tuple[Hit, Iterator[Hit]]]:
        """A hit that stands for the video, and all of the video's hits."""
        for _, hits in groupby(self._hits, itemgetter("video_id")):
            first = next(hits)
            yield first, chain([first], hits)  # noqa: B031

    def _keyed(self, hits: Iterable[Hit]) -> Iterator[tuple[tuple[Any, ...], Hit]]:
        for number, hit in enumerate(hits):
            if hit["boxes"]:
                self.sentences[one_line(hit["sentence"])] = None
                yield (hit["video_id"], hit["start_s"], number), hit


def one_line(text: str) -> str:
    """Without line breaks, or the characters that XML cannot hold."""
    return " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f\ufffe\uffff]", " ", text).split())


def xywh(box: dict[str, Any]) -> list[float]:
    return [
        round(v, 2) for v in (box["x1"], box["y1"], box["x2"] - box["x1"], box["y2"] - box["y1"])
    ]


def json_items(items: Iterable[Any], separator: str = ", ") -> Iterator[str]:
    """What stands between a JSON list's brackets."""
    for number, item in enumerate(items):
        yield separator * bool(number) + json.dumps(item)
