"""Labels from CVAT's XML for video: of a job, a task or a project, from CVAT or from grounding."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import IO
from urllib.parse import unquote
from xml.etree.ElementTree import Element, ParseError, parse

from grounding.errors import InputError
from grounding.labels.frame_times import FrameTimes
from grounding.labels.reading import BadRecords, Label
from grounding.labels.tracks import Corners, track_label, upright
from grounding.labels.videos import FindVideo, LabelledVideo

_MALFORMED = (InputError, KeyError, ValueError)


@dataclass(slots=True)
class _Task:
    source: str | None
    offset: int  # a project numbers its frames on from task to task
    stop_frame: int | None
    step: int
    size_px: tuple[int, int] | None  # of the picture that its boxes were drawn on
    tracks: list[Element] = field(default_factory=list)


def read_cvat(file: IO[bytes], name: str, find: FindVideo, bad: BadRecords) -> Iterator[Label]:
    """A label for each stretch in which a track is visible. Its label's name is the sentence."""
    try:
        root = parse(file).getroot()
        tasks = _tasks(root)
    except (ParseError, ValueError, LookupError) as error:
        raise InputError(f"{name} is not CVAT's XML: {error}.") from error
    if root.find("image") is not None:
        raise InputError(f'{name} has pictures, not tracks. Export it as "CVAT for video".')
    whole = {_digest(text): text for text in _values(root, "sentence")}
    for task in tasks:
        try:
            video, times = _video_of(task, name, find)
            scale = _to_shown_pixels(task, video)
        except _MALFORMED as error:
            for track in task.tracks:
                bad.add(f"{name} track {track.get('id')}", error)
            continue
        video_name = video.name if video else None
        for track in task.tracks:
            where = f"{name} track {track.get('id')}"
            try:
                sentence = _sentence(track.attrib["label"], whole)
                yield from [
                    track_label(f"{where} at {frame}", sentence, video_name, keys, end_s)
                    for frame, keys, end_s in _stretches(track, task, times, scale)
                ]
            except _MALFORMED as error:
                bad.add(where, f"it lacks {error}" if isinstance(error, KeyError) else error)


def _tasks(root: Element) -> list[_Task]:
    if root.tag != "annotations":
        raise ValueError(f"it starts with <{root.tag}>, not <annotations>")
    tasks: dict[str | None, _Task] = {}
    offsets = Counter[str | None]()
    in_project = root.findall("meta/project/tasks/task")
    for item in in_project or root.findall("meta/task") or root.findall("meta/job") or [root]:
        step = re.search(r"step\s*=\s*([1-9]\d*)", item.findtext("frame_filter") or "")
        stop, subset = item.findtext("stop_frame"), item.findtext("subset")
        source = item.findtext("source") or root.findtext("meta/source")
        task = _Task(
            source,
            offsets[subset],
            int(stop) if stop else None,
            int(step[1]) if step else 1,
            _size_px(item, "original_size") or _size_px(root, "meta/original_size"),
        )
        start, size = (int(item.findtext(tag) or 0) for tag in ("start_frame", "size"))
        offsets[subset] += start + task.step * size
        tasks[item.findtext("id") if in_project else None] = task
    for track in root.iterfind("track"):
        owner = track.get("task_id") if in_project else None
        if owner not in tasks:
            raise ValueError(f"track {track.get('id')} belongs to none of its tasks")
        tasks[owner].tracks.append(track)
    return [task for task in tasks.values() if task.tracks]


def _size_px(element: Element, path: str) -> tuple[int, int] | None:
    width, height = (int(element.findtext(f"{path}/{side}") or 0) for side in ("width", "height"))
    return (width, height) if width > 0 and height > 0 else None


def _to_shown_pixels(task: _Task, video: LabelledVideo | None) -> tuple[float, float]:
    """CVAT does not stretch pixels that are not square, and a label's are those of a player."""
    if video and task.size_px:
        with suppress(InputError):  # whoever needs a video that cannot be read says so
            width, height = video.size_px()
            return width / task.size_px[0], height / task.size_px[1]
    return 1.0, 1.0


def _video_of(
    task: _Task, file_name: str, find: FindVideo
) -> tuple[LabelledVideo | None, FrameTimes]:
    """CVAT knows a video by its file name alone, so the id that an export gave comes first."""
    values: dict[str, list[str]] = defaultdict(list)
    for track in task.tracks:
        for key in ("video_id", "video_fps"):
            values[key] += _values(track, key)[:1]
    if len(set(values["video_id"])) > 1:
        raise InputError("its task has the tracks of several videos")
    stem = unquote(file_name.rpartition(".")[0])  # such as a.mp4, of a.mp4.xml
    name = next(iter(values["video_id"]), task.source or (stem if "." in stem else None))
    video = find(name) if name else None
    stated_s = {
        frame: time_s
        for track in task.tracks
        for box in track.iterfind("box[@outside='0']")
        for frame, time_s in _stated_time(box).items()
    }
    fps = next((rate for rate in map(float, values["video_fps"]) if rate > 0), None)
    return video, FrameTimes(video, stated_s, fps)


def _stretches(
    track: Element, task: _Task, times: FrameTimes, scale: tuple[float, float]
) -> Iterator[tuple[int, list[tuple[float, Corners]], float]]:
    """The first frame, the key boxes and the end of each. `outside` marks the frame after it."""
    boxes = {int(box.attrib["frame"]) - task.offset: box for box in track.iterfind("box")}
    if not boxes:
        raise InputError("it has no boxes; other shapes are not read")
    if min(boxes) < 0:
        raise InputError("it starts before its video does")
    visible: list[int] = []

    def keys() -> list[tuple[float, Corners]]:
        # CVAT also writes the frames between key frames. Only the last of those can say more.
        frames = visible[:1] + [n for n in visible[1:] if boxes[n].get("keyframe") != "0"]
        if _corners(boxes[visible[-1]], scale) != _corners(boxes[frames[-1]], scale):
            frames.append(visible[-1])
        return [(times.start_s(frame), _corners(boxes[frame], scale)) for frame in frames]

    for frame, box in sorted(boxes.items()):
        if box.get("outside") != "1":
            visible.append(frame)
        elif visible:
            found, end_s = keys(), _stated_time(box).get(frame, 0.0)
            yield visible[0], found, end_s if end_s > found[-1][0] else times.start_s(frame)
            visible = []
    if visible:
        yield visible[0], keys(), times.start_s(max(task.stop_frame or 0, visible[-1]) + 1)


def _corners(box: Element, scale: tuple[float, float]) -> Corners:
    x1, y1, x2, y2 = (float(box.attrib[name]) for name in ("xtl", "ytl", "xbr", "ybr"))
    middle, (across, down) = ((x1 + x2) / 2, (y1 + y2) / 2), scale
    x1, y1, x2, y2 = upright((x1, y1, x2, y2), float(box.get("rotation", 0)), middle)
    return x1 * across, y1 * down, x2 * across, y2 * down


def _stated_time(box: Element) -> dict[int, float]:
    """By the frame that it is of, which is not the box's own once a person has added the box."""
    stated = (re.fullmatch(r"(\d+)=(\d+\.\d+)", text) for text in _values(box, "frame_time"))
    return {int(match[1]): float(match[2]) for match in stated if match}


def _sentence(label: str, whole: dict[str, str]) -> str:
    """A sentence that is too long for a label was cut, and ends in a hash of all of it."""
    cut = re.fullmatch(r".{55}~([0-9a-f]{8})", label)
    if cut and cut[1] not in whole:
        raise InputError('its label is cut short, and no "sentence" attribute has all of it')
    return whole[cut[1]] if cut else label


def _digest(sentence: str) -> str:
    return hashlib.sha256(sentence.encode()).hexdigest()[:8]


def _values(element: Element, name: str) -> list[str]:
    return [item.text for item in element.iterfind(f".//attribute[@name='{name}']") if item.text]
