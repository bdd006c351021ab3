"""Label Studio's JSON for video tracking: a task for each video, with its hits as a prediction."""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from urllib.parse import quote
from xml.sax.saxutils import quoteattr

from grounding.io.storage import Location
from grounding.results.exports.files import CONFIG_HEAD, beside, is_folder, require_own, write_text
from grounding.results.exports.values import HitsByVideo, json_items, one_line
from grounding.results.hits import Hit


def write_label_studio(
    hits: Iterable[Hit], place: Location | None, locate: Callable[[Hit], Location]
) -> None:
    """The labelling config goes beside the tasks."""
    videos = HitsByVideo(hits)
    file = place / "tasks.json" if place and is_folder(place) else place
    if file:
        require_own([file, beside(file, ".config.xml")])
        write_text(beside(file, ".config.xml"), _config(videos.sentences))
    write_text(file, _tasks(videos, locate))


def _config(sentences: Iterable[str]) -> Iterator[str]:
    yield f'{CONFIG_HEAD}  <Labels name="videoLabels" toName="video" allowEmpty="true">\n'
    yield from (f"    <Label value={quoteattr(sentence)}/>\n" for sentence in sentences)
    yield '  </Labels>\n  <Video name="video" value="$video" framerate="$fps"/>\n'
    yield '  <VideoRectangle name="box" toName="video"/>\n</View>\n'


def _tasks(videos: HitsByVideo, locate: Callable[[Hit], Location]) -> Iterator[str]:
    yield "[\n"
    for number, (video, hits) in enumerate(videos):
        fps = max(video["fps"], 1.0)  # Label Studio takes a smaller number for seconds a frame
        data = {"video_id": video["video_id"], "video": _address(locate(video)), "fps": fps}
        data |= {name: video[name] for name in ("width", "height")}
        yield ",\n" * bool(number) + f'{{"data": {json.dumps(data)}, '
        yield '"predictions": [{"model_version": "grounding", "result": ['
        yield from json_items(_region(hit, f"hit{n}", fps) for n, hit in enumerate(hits, 1))
        yield "]}]}"
    yield "]\n"


def _address(video: Location) -> str:
    if video.is_local:
        return f"/data/local-files/?d={quote(video.path.lstrip('/'), errors='surrogateescape')}"
    return str(video)


def _region(hit: Hit, name: str, fps: float) -> dict[str, Any]:
    """A frame there is a tick of the player's clock, from 1, whatever the file's own frames are."""
    frames = max(round(hit["duration_s"] * fps), 1)
    boxes = {min(round(box["time_s"] * fps) + 1, frames): box for box in hit["boxes"]}
    last = max(min(round(hit["end_s"] * fps), frames), *boxes)
    boxes.setdefault(last, hit["boxes"][-1])
    across, down = 100 / hit["width"], 100 / hit["height"]
    sequence = [
        {
            "frame": frame,
            "time": frame / fps,
            "enabled": frame != last,  # or else the box stays until the video ends
            "x": round(box["x1"] * across, 4),
            "y": round(box["y1"] * down, 4),
            "width": round((box["x2"] - box["x1"]) * across, 4),
            "height": round((box["y2"] - box["y1"]) * down, 4),
            "rotation": 0,
        }
        for frame, box in boxes.items()
    ]
    value = {"framesCount": frames, "duration": hit["duration_s"], "sequence": sequence}
    return {
        "id": name,
        "from_name": "box",
        "to_name": "video",
        "type": "videorectangle",
        "score": round(hit["score"], 3),
        "value": value | {"labels": [one_line(hit["sentence"])]},
    }
