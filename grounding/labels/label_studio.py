"""Labels from Label Studio's video tracking: its JSON or JSON-MIN export, or grounding's tasks."""

import logging
import re
from collections.abc import Iterator
from typing import Annotated, Any
from urllib.parse import parse_qs, unquote, urlsplit

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from grounding.errors import InputError
from grounding.io.storage import printable
from grounding.labels.reading import BadRecords, Label
from grounding.labels.tracks import Corners, track_label, upright
from grounding.labels.videos import FindVideo

_Positive = Annotated[float, Field(gt=0)]
log = logging.getLogger(__name__)


class _Finite(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class _Key(_Finite):
    frame: Annotated[float, Field(ge=0)]  # from 1
    time: float | None = None  # the frame over the rate, and so when the frame ends
    enabled: bool = True  # false on the last frame that shows the box
    x: float  # percentages of the picture
    y: float
    width: float
    height: float
    rotation: float = 0.0  # about the top left corner


class _Region(_Finite):
    sequence: Annotated[list[_Key], Field(min_length=1)]
    labels: list[str] = []
    frames_count: Annotated[float, Field(alias="framesCount")] = 0
    duration: float | None = None


class _Data(_Finite):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    video_id: str | None = None
    fps: _Positive | None = None
    width: _Positive | None = None
    height: _Positive | None = None


def is_label_studio(value: Any) -> bool:
    return any(
        isinstance(task, dict)
        and (isinstance(task.get("data"), dict) or "annotation_id" in task or any(_flat(task)))
        for task in (value if isinstance(value, list) else [value])
    )


def read_label_studio(value: Any, name: str, find: FindVideo, bad: BadRecords) -> Iterator[Label]:
    """A label for each stretch in which a region is visible. Its label is the sentence.

    A prediction is no label, unless the file has never been through Label Studio.
    """
    tasks = value if isinstance(value, list) else [value]
    is_export = any(
        isinstance(task, dict) and ("annotations" in task or "data" not in task) for task in tasks
    )
    if not is_export:
        log.warning("%s has no annotations, so its predictions are taken as labels", name)
    waiting = 0
    for number, task in enumerate(tasks, 1):
        try:
            data = task.get("data", task)
            regions = _regions(task, "annotations" if is_export else "predictions")
            waiting += regions is None
            if not regions:
                continue
            facts = _Data.model_validate(data)
            # Another program's `video_id` need not be a path.
            is_own = facts.video_id and facts.width and facts.height and facts.fps
            video = find(facts.video_id or "" if is_own else _video_name(data))
            size = (facts.width, facts.height) if facts.width and facts.height else video.size_px()
        except (InputError, ValueError, AttributeError, TypeError, KeyError) as error:
            bad.add(f"{name} task {number}", _describe(error))
            continue
        for place, item in enumerate(regions, 1):
            where = f"{name} task {number} region {place}"
            try:
                region = _Region.model_validate(item)
                if not region.labels:
                    raise InputError("it has no label to take as its sentence")
                yield from [
                    track_label(f"{where}.{n} at {frame:.0f}", sentence, video.name, keys, end_s)
                    for frame, keys, end_s in _stretches(region, facts.fps, size)
                    for n, sentence in enumerate(region.labels, 1)
                ]
            except (InputError, ValueError) as error:
                bad.add(where, _describe(error))
    if waiting:
        log.warning("%d tasks of %s have no submitted annotation, and are left out", waiting, name)


def _regions(task: dict[str, Any], kind: str) -> list[dict[str, Any]] | None:
    """Those of the annotation that is marked as the ground truth, or else of the newest."""
    if "data" not in task:
        return list(_flat(task)) if task.get("annotation_id") or any(_flat(task)) else None
    made = [item for item in task.get(kind) or () if not item.get("was_cancelled")]
    if not made:
        return None
    chosen = max(
        reversed(made), key=lambda a: (bool(a.get("ground_truth")), a.get("updated_at") or "")
    )
    results = chosen["result"]
    # Older versions keep a region's label in a result of its own, under the region's id.
    labels = {r.get("id"): r["value"]["labels"] for r in results if r.get("type") == "labels"}
    return [
        {"labels": labels.get(result.get("id"), [])} | result["value"]
        for result in results
        if result.get("type") == "videorectangle"
    ]


def _flat(task: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """JSON-MIN lists the regions under the name that the labelling config gives them."""
    for items in task.values():
        if isinstance(items, list):
            yield from (item for item in items if isinstance(item, dict) and "sequence" in item)


def _video_name(data: dict[str, Any]) -> str:
    texts = {key: value for key, value in data.items() if isinstance(value, str)}
    named = [texts[key] for key in sorted(texts) if "video" in key.lower() and key != "video_id"]
    if not (named or len(texts) == 1):
        raise InputError('its data has no "video"')
    address = (named or [*texts.values()])[0]
    url = urlsplit(address)
    if url.path.rstrip("/") == "/data/local-files":
        return printable(parse_qs(url.query, errors="surrogateescape")["d"][0])
    if uploaded := re.fullmatch(r"/data/upload/\d+/(?:[0-9a-f]{8}-)?(.+)", url.path):
        return unquote(uploaded[1])
    return unquote(url.path.rpartition("/")[2]) if url.scheme in ("http", "https") else address


def _stretches(
    region: _Region, fps: float | None, size_px: tuple[float, float]
) -> Iterator[tuple[float, list[tuple[float, Corners]], float]]:
    """The first frame, the key boxes and the end of each."""
    sequence = sorted(region.sequence, key=lambda key: key.frame)
    rate = _rate(region, sequence[-1], fps)
    keys: list[tuple[float, Corners]] = []
    for key in sequence:
        if not keys:
            first = key.frame
        corners = _corners(key, *size_px)
        if key.enabled or not keys or corners != keys[-1][1]:  # else it only marks the end
            keys.append((max(key.frame - 1, 0) / rate, corners))
        if not key.enabled:
            yield first, keys, max(key.frame, 1) / rate
            keys = []
    if keys:
        end_s = region.duration or region.frames_count / rate
        yield first, keys, max(end_s, sequence[-1].frame / rate)


def _rate(region: _Region, last: _Key, fps: float | None) -> float:
    """The rate that the project counted frames at. It is 24 unless its config says otherwise."""
    if last.time and last.time > 0 and last.frame:
        return last.frame / last.time
    if region.frames_count > 0 and region.duration and region.duration > 0:
        return fps or region.frames_count / region.duration
    if not fps:
        raise InputError('it has no "time", "duration" or "fps" to turn its frames into seconds')
    return fps


def _corners(key: _Key, width_px: float, height_px: float) -> Corners:
    x1, x2 = (share * width_px / 100 for share in (key.x, key.x + key.width))
    y1, y2 = (share * height_px / 100 for share in (key.y, key.y + key.height))
    return upright((x1, y1, x2, y2), key.rotation, (x1, y1))


def _describe(error: Exception) -> str:
    if isinstance(error, ValidationError):
        problem = error.errors()[0]
        return f"{'.'.join(map(str, problem['loc']))} {problem['msg']}"
    return str(error) if isinstance(error, InputError) else "it is not laid out as a task is"
