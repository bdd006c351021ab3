"""CVAT's XML for video, version 1.1: a track for each hit, and a label for each sentence.

CVAT keeps no times and no paths, but it does keep attributes, so those carry what
`labels/cvat.py` needs to read the tracks back. It turns a video upright but does not stretch its
pixels to be square, so boxes are scaled to the stored size.
"""

import hashlib
import logging
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, count, islice
from operator import itemgetter
from typing import Any
from xml.sax.saxutils import escape, quoteattr

from grounding.errors import GroundingError
from grounding.io.files import fitting_name
from grounding.io.storage import Location
from grounding.results.exports.files import XML_HEAD, beside, is_folder, require_own, write_text
from grounding.results.exports.values import HitsByVideo, json_items, one_line
from grounding.results.hits import Hit
from grounding.video.reader import read_display

_LONGEST_LABEL = 64  # characters; CVAT refuses more
_MUTABLE = {"video_id": False, "video_fps": False, "score": False, "frame_time": True}
log = logging.getLogger(__name__)


def write_cvat(
    hits: Iterable[Hit], place: Location | None, locate: Callable[[Hit], Location]
) -> None:
    """A task has one video, so a folder gets a file for each. One file of several is a project."""
    videos = HitsByVideo(_in_stored_pixels(hits, locate))
    if place and is_folder(place):
        labels = place / "labels.json"
        require_own(chain([labels], (place / _file_name(video) for video, _ in videos)))
        for video, of_video in videos:
            write_text(place / _file_name(video), _as_task(video, of_video, videos.sentences))
        write_text(labels, _labels_json(videos.sentences))
        return
    if place:
        require_own([place, beside(place, ".labels.json")])
        write_text(beside(place, ".labels.json"), _labels_json(videos.sentences))
    video_count = sum(1 for _ in islice(videos, 2))
    if video_count == 1:
        write_text(place, _as_task(*next(iter(videos)), videos.sentences))
        return
    write_text(place, _as_project(videos))
    if video_count and place:
        log.warning(
            "%s holds several videos, so do not upload it to one CVAT task. Name a folder with -o "
            "to get a file for each.",
            place,
        )


def _in_stored_pixels(hits: Iterable[Hit], locate: Callable[[Hit], Location]) -> Iterator[Hit]:
    sizes_px: dict[str, tuple[int, int]] = {}
    faults = []
    for hit in filter(itemgetter("boxes"), hits):
        if (name := hit["video_id"]) not in sizes_px:
            try:
                display = read_display(locate(hit))
                sizes_px[name] = display.stored_width, display.stored_height
            except (GroundingError, OSError) as error:
                sizes_px[name] = hit["width"], hit["height"]
                faults.append(str(error))
        width, height = sizes_px[name]
        across, down = width / hit["width"], height / hit["height"]
        scales = {"x1": across, "y1": down, "x2": across, "y2": down}
        boxes = [box | {k: box[k] * scale for k, scale in scales.items()} for box in hit["boxes"]]
        yield hit | {"width": width, "height": height, "boxes": boxes}
    if faults:
        log.warning(
            "%d videos cannot be read, so CVAT will misplace their boxes if their pixels are not "
            "square: %s",
            len(faults),
            faults[0],
        )


def _as_task(video: Hit, hits: Iterable[Hit], sentences: Iterable[str]) -> Iterator[str]:
    yield f"{XML_HEAD}<annotations>\n<version>1.1</version>\n<meta>\n"
    yield f"<task>{_task_facts(video, 1)}\n{_labels_xml(sentences)}</task>\n</meta>\n"
    for number, hit in enumerate(hits):
        yield from _track(hit, number, "")
    yield "</annotations>\n"


def _as_project(videos: HitsByVideo) -> Iterator[str]:
    """Each video is a subset, since the frames of one subset are numbered on from task to task."""
    yield f"{XML_HEAD}<annotations>\n<version>1.1</version>\n<meta>\n<project><tasks>\n"
    for task, (video, _) in enumerate(videos, 1):
        yield f"<task>{_task_facts(video, task)}{_tags(subset=_subset(video))}</task>\n"
    yield f"</tasks>\n{_labels_xml(videos.sentences)}</project>\n</meta>\n"
    numbers = count()
    for task, (video, hits) in enumerate(videos, 1):
        owner = f' task_id="{task}" subset={quoteattr(_subset(video))}'
        for hit in hits:
            yield from _track(hit, next(numbers), owner)
    yield "</annotations>\n"


def _task_facts(video: Hit, number: int) -> str:
    name, frames = video["video_id"], video["frame_count"]
    return (
        _tags(id=number, name=name, size=frames, mode="interpolation", overlap=0)
        + _tags(start_frame=0, stop_frame=frames - 1, frame_filter="", source=name)
        + f"<original_size>{_tags(width=video['width'], height=video['height'])}</original_size>"
    )


def _track(hit: Hit, number: int, owner: str) -> Iterator[str]:
    sentence = one_line(hit["sentence"])
    label = _label(sentence)
    yield f'<track id="{number}" label={quoteattr(label)} source="auto"{owner}>\n'
    shared = {"video_id": hit["video_id"], "video_fps": hit["fps"], "score": f"{hit['score']:.3f}"}
    shared |= {} if label == sentence else {"sentence": sentence}
    for box in hit["boxes"]:
        yield _box(box, shared, outside=False)
    last = hit["boxes"][-1]
    end = last["frame"] + max(round((hit["end_s"] - last["time_s"]) * hit["fps"]), 1)
    end = min(end, hit["frame_count"] - 1)  # CVAT refuses a frame that the video lacks
    if end > last["frame"] and hit["end_s"] < hit["duration_s"] - 1e-6:
        yield _box(last | {"frame": end, "time_s": hit["end_s"]}, shared, outside=True)
    yield "</track>\n"


def _box(box: dict[str, Any], shared: dict[str, Any], *, outside: bool) -> str:
    # CVAT copies an attribute on to later frames, so the time says which frame it is of.
    values = shared | {"frame_time": f"{box['frame']}={box['time_s']:.6f}"}
    return (
        f'<box frame="{box["frame"]}" keyframe="1" outside="{outside:d}" occluded="0" '
        f'xtl="{box["x1"]:.2f}" ytl="{box["y1"]:.2f}" xbr="{box["x2"]:.2f}" ybr="{box["y2"]:.2f}" '
        'z_order="0">'
        + "".join(f'<attribute name="{n}">{_text(v)}</attribute>' for n, v in values.items())
        + "</box>\n"
    )


def _label(sentence: str) -> str:
    if len(sentence) <= _LONGEST_LABEL:
        return sentence
    ending = f"~{hashlib.sha256(sentence.encode()).hexdigest()[:8]}"
    return sentence[: _LONGEST_LABEL - len(ending)] + ending


def _attributes(sentence: str) -> list[dict[str, Any]]:
    mutable = _MUTABLE | ({} if _label(sentence) == sentence else {"sentence": False})
    return [
        {"name": name, "mutable": value, "input_type": "text", "default_value": ""}
        for name, value in mutable.items()
    ]


def _labels_xml(sentences: Iterable[str]) -> str:
    lines = []
    for sentence in sentences:
        name = _tags(name=_label(sentence), type="rectangle")
        items = (f"<attribute>{_tags(**a, values='')}</attribute>" for a in _attributes(sentence))
        lines.append(f"<label>{name}<attributes>{''.join(items)}</attributes></label>\n")
    return f"<labels>\n{''.join(lines)}</labels>"


def _labels_json(sentences: Iterable[str]) -> Iterator[str]:
    """For CVAT's raw label editor: a task must have its labels before it takes tracks."""
    labels = (
        {
            "name": _label(sentence),
            "type": "rectangle",
            "attributes": [item | {"values": [""]} for item in _attributes(sentence)],
        }
        for sentence in sentences
    )
    return chain(["[\n"], json_items(labels, ",\n"), ["]\n"])


def _file_name(video: Hit) -> str:
    return fitting_name(f"{_subset(video)}.xml")


def _subset(video: Hit) -> str:
    """With no folders, as Datumaro reads only the files that are nearest to the top."""
    name: str = video["video_id"].replace("%", "%25").replace("/", "%2F")
    return _without_controls(name)


def _tags(**values: object) -> str:
    return "".join(f"<{name}>{_text(value)}</{name}>" for name, value in values.items())


def _text(value: object) -> str:
    return escape(_without_controls(str(value)))


def _without_controls(text: str) -> str:
    return text.translate(dict.fromkeys([*range(32), 0xFFFE, 0xFFFF], "\ufffd"))
