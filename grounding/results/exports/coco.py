"""COCO: an image for each frame that has a box, and a category for each sentence."""

import os
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any

from grounding.io.sorting import SortedOnDisk
from grounding.io.storage import Location
from grounding.results.exports.files import safe_path, write_text
from grounding.results.exports.stills import Still, StillWriter, video_of
from grounding.results.exports.values import json_items, xywh
from grounding.results.hits import Hit
from grounding.results.pictures import key_box
from grounding.video.values import SAMPLE_FPS, tick_of


def thinned(hit: Hit, every_s: float) -> Hit:
    """On one grid of time for the whole video, so that hits share frames. Each keeps one."""
    step = max(round(every_s * SAMPLE_FPS), 1)
    boxes = [box for box in hit["boxes"] if tick_of(box["time_s"]) % step == 0]
    return hit | {"boxes": boxes or [key_box(hit)]} if hit["boxes"] else hit


def print_coco(hits: Iterable[Hit]) -> None:
    write_text(None, _Dataset(hits).as_json(""))


def write_coco(hits: Iterable[Hit], output: str, stills: StillWriter) -> Location:
    """A folder gets COCO's own layout. A lone file names its pictures by their paths from it.

    Returns the pictures' folder.
    """
    place = Location.parse(output)
    is_folder = output.endswith("/") or place.info().is_folder  # any other name has meant a file
    file = place / "annotations/instances_default.json" if is_folder else place
    is_laid_out = file.parent.name == "annotations"
    images = (file.parent.parent if is_laid_out else file.parent) / "images"
    dataset = _Dataset(hits)
    write_text(file, dataset.as_json("" if is_laid_out else "images/"))
    if is_laid_out and images.is_local and not images.exists():
        os.makedirs(images.path)  # Datumaro needs it even if it stays empty
    stills.write(lambda: dataset.stills(images))
    return images


class _Dataset:
    def __init__(self, hits: Iterable[Hit]) -> None:
        self._categories: dict[str, int] = {}
        self._boxes = SortedOnDisk(self._keyed_boxes(hits), key_length=3)

    def as_json(self, prefix: str) -> Iterator[str]:
        by_track = enumerate(SortedOnDisk(self._keyed_annotations(), key_length=2), 1)
        yield '{"info": {}, "images": ['
        yield from json_items(self._images(prefix))
        yield '], "annotations": ['
        yield from json_items({"id": number} | item for number, item in by_track)
        yield '], "categories": ['
        yield from json_items({"id": n, "name": name} for name, n in self._categories.items())
        yield "]}"

    def stills(self, folder: Location) -> Iterator[Still]:
        for (video, frame, time_s), _ in self._by_image():
            yield Still(video, time_s, folder / _picture_name(video, frame))

    def _by_image(self) -> Iterator[tuple[Any, Iterator[Any]]]:
        return groupby(self._boxes, itemgetter(0))

    def _keyed_boxes(self, hits: Iterable[Hit]) -> Iterator[tuple[tuple[Any, ...], list[Any]]]:
        for track, hit in enumerate(hits, 1):
            category = self._categories.setdefault(hit["sentence"], len(self._categories) + 1)
            for box in hit["boxes"]:
                image = [video_of(hit), box["frame"], box["time_s"]]
                key = hit["video_id"], box["frame"], track
                yield key, [image, category, track, xywh(box), box["score"]]

    def _images(self, prefix: str) -> Iterator[dict[str, Any]]:
        for number, ((video, frame, _), _) in enumerate(self._by_image(), 1):
            yield {
                "id": number,
                "file_name": prefix + _picture_name(video, frame),
                "video": video["video_id"],
                "frame_id": frame,
                "width": video["width"],
                "height": video["height"],
            }

    def _keyed_annotations(self) -> Iterator[tuple[tuple[int, int], dict[str, Any]]]:
        for image, (_, group) in enumerate(self._by_image(), 1):
            for _, category, track, bbox, score in group:
                ids = {"image_id": image, "category_id": category, "track_id": track}
                shape = {"bbox": bbox, "area": round(bbox[2] * bbox[3], 2), "segmentation": []}
                yield (track, image), ids | shape | {"iscrowd": 0, "score": round(score, 3)}


def _picture_name(video: Hit, frame: int) -> str:
    return safe_path(f"{video['video_id']}/{frame:06}.jpg")
