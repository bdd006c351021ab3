"""Hits in the forms that other tools read."""

import csv
import io
import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from grounding.report.pictures import CORNERS, key_box
from grounding.results.hits import Hit

_CSV_COLUMNS = (
    "video_id",
    "video",
    "query_id",
    "sentence",
    "rank",
    "score",
    "found",
    "start_s",
    "end_s",
)
_KEY_BOX = ("time_s", *CORNERS)
# How the files start: JSON Lines, CSV, COCO, and MOT's tracks and their index.
EXPORT_SIGNATURE = b"|".join(
    [
        rb'\{"video_id": "[^\n]*", "video": "[^\n]*", "query_id": "',
        rb"\xef\xbb\xbfvideo_id,video,query_id,sentence,rank,",
        rb'\{"info": \{\}, "images": \[(\]|\{"id": 1, "file_name": "[^"]*", "video": )',
        rb"\d+,\d+(,\d+\.\d{1,3}){5},-1,-1,-1\n",
        rb"file,track,query_id,sentence\r\n",
    ]
)


def as_json_lines(hits: Sequence[Hit]) -> str:
    return "".join(json.dumps(hit) + "\n" for hit in hits)


def as_csv(hits: Sequence[Hit]) -> str:
    """A row for each tube, with its middle box. The mark in front tells Excel that it is UTF-8."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow([*_CSV_COLUMNS, *(f"box_{name}" for name in _KEY_BOX)])
    for hit in hits:
        box = key_box(hit) if hit["boxes"] else {}
        writer.writerow(
            [_cell(value) for value in (*map(hit.get, _CSV_COLUMNS), *map(box.get, _KEY_BOX))]
        )
    return "\ufeff" + text.getvalue()


def as_mot(hits: Sequence[Hit]) -> dict[str, str]:
    """MOTChallenge's text for each video, and `tracks.csv`, which names the tracks."""
    lines, index = defaultdict(list), io.StringIO()
    writer = csv.writer(index)
    writer.writerow(["file", "track", "query_id", "sentence"])
    for track, hit in enumerate(hits, 1):
        name = (
            "/".join(part for part in hit["video_id"].split("/") if part not in ("", "..")) + ".txt"
        )
        writer.writerow(map(_cell, (name, track, hit["query_id"], hit["sentence"])))
        for box in hit["boxes"]:
            left, top, width, height = _xywh(box)  # MOT counts frames and pixels from 1
            lines[name].append(
                (
                    box["frame"] + 1,
                    track,
                    round(left + 1, 2),
                    round(top + 1, 2),
                    width,
                    height,
                    round(box["score"], 3),
                )
            )
    files = {
        name: "".join(",".join(map(str, (*row, -1, -1, -1))) + "\n" for row in sorted(rows))
        for name, rows in lines.items()
    }
    return files | {"tracks.csv": index.getvalue()}


def as_coco(hits: Sequence[Hit], videos: Sequence[dict[str, Any]]) -> str:
    """An image for each frame that has a box, and a category for each sentence."""
    sizes = {
        video["video_id"]: {"width": video["width"], "height": video["height"]} for video in videos
    }
    images: dict[tuple[str, int], dict[str, Any]] = {}
    categories: dict[str, int] = {}
    annotations: list[dict[str, Any]] = []
    for track, hit in enumerate(hits, 1):
        video, category = (
            hit["video_id"],
            categories.setdefault(hit["sentence"], len(categories) + 1),
        )
        for box in hit["boxes"]:
            frame, bbox = box["frame"], _xywh(box)
            new = {
                "id": len(images) + 1,
                "file_name": f"{video}/{frame:06}.jpg",
                "video": video,
                "frame_id": frame,
            }
            image = images.setdefault((video, frame), new | sizes[video])
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": image["id"],
                    "category_id": category,
                    "track_id": track,
                    "bbox": bbox,
                    "area": round(bbox[2] * bbox[3], 2),
                    "iscrowd": 0,
                    "score": round(box["score"], 3),
                }
            )
    names = [{"id": number, "name": name} for name, number in categories.items()]
    return json.dumps(
        {
            "info": {},
            "images": list(images.values()),
            "annotations": annotations,
            "categories": names,
        }
    )


def _xywh(box: dict[str, Any]) -> list[float]:
    return [
        round(v, 2) for v in (box["x1"], box["y1"], box["x2"] - box["x1"], box["y2"] - box["y1"])
    ]


def _cell(value: object) -> object:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    if isinstance(value, str) and (
        value.lstrip().startswith(("=", "+", "-", "@")) or value.startswith(("\t", "\r"))
    ):
        return f"'{value}"
    return round(value, 3) if isinstance(value, float) else value
