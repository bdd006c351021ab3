"""A picture of an answer: one frame of the video with the box drawn on it."""

import hashlib
import io
import logging
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from av import VideoFrame
from PIL import Image, ImageDraw, ImageFont

from grounding.errors import GroundingError
from grounding.io.ownership import foreign_file
from grounding.io.storage import Location
from grounding.io.times import clock, wall_clock
from grounding.results.folder import OutputFolder
from grounding.results.hits import Hit
from grounding.results.locating import OtherFootageError
from grounding.video.content import holds_content
from grounding.video.picture import Display
from grounding.video.reader import VideoReader
from grounding.video.values import SLACK_S

BOX_COLOUR = (255, 214, 10)
CORNERS = ("x1", "y1", "x2", "y2")
_FOLDER = "pictures"
_WIDTH_PX = 960
_CAPTION_PX, _CAPTION_GREY = 64, 20
SEEK_AFTER_S = 6.0  # to a frame that is nearer, decoding on is quicker
_READERS = 4
log = logging.getLogger(__name__)


def key_box(hit: Hit) -> dict[str, Any]:
    """The box that best shows a tube: the middle one."""
    box: dict[str, Any] = hit["boxes"][(len(hit["boxes"]) - 1) // 2]
    return box


def boxed_frames(
    video: Location, boxes: Sequence[dict[str, Any]], width_px: int
) -> Iterator[Image.Image]:
    """A picture of each box. They are in order of time, and are decoded in one pass."""
    waiting = deque(boxes)
    with video.open() as file, VideoReader(file, threads=0) as reader:
        for time_s, frame in reader.frames_between(boxes[0]["time_s"], float("inf")):
            while time_s >= waiting[0]["time_s"] - SLACK_S:
                yield _boxed(frame, reader.display, waiting.popleft(), width_px)
                if not waiting:
                    return
    raise GroundingError("the video is shorter than it was")


def write_pictures(
    folder: OutputFolder, hits: Sequence[Hit], videos: dict[str, Location]
) -> list[Location]:
    """Replace the output's pictures by one of each hit whose video is at hand."""
    place = folder.location / _FOLDER
    files = [place / f"{n:02}-{slug(hit['sentence'])}.jpg" for n, hit in enumerate(hits, 1)]
    done = set()
    if place.info().is_file:
        log.warning("no pictures: %s", foreign_file(place))
        return []

    def write(numbers: list[int]) -> None:
        video_id, boxes = hits[numbers[0]]["video_id"], [key_box(hits[n]) for n in numbers]
        if video_id not in videos:
            return
        hit = hits[numbers[0]]
        try:
            if not holds_content(videos[video_id], hit["content_hash"], hit["modified_ns"]):
                raise OtherFootageError(videos[video_id])
            for n, frame in zip(
                numbers, boxed_frames(videos[video_id], boxes, _WIDTH_PX), strict=True
            ):
                if files[n].exists() and not _is_own_picture(files[n]):
                    log.warning("no picture of %s: %s", video_id, foreign_file(files[n]))
                    continue
                files[n].write(_captioned(hits[n], frame))
                done.add(n)
        except (GroundingError, OSError) as error:
            log.warning("no picture of %s: %s", video_id, error)

    with ThreadPoolExecutor(_READERS) as threads:
        list(threads.map(write, _neighbours(hits)))
    written = [files[n] for n in sorted(done)]
    slugs = {slug(query["sentence"]) for query in (folder.job() or {}).get("queries", ())}
    for file in (place / info.base_name for info in place.entries()):
        name = re.fullmatch(r"\d\d-(.*)\.jpg", file.name)
        if name and name[1] in slugs and file not in written and _is_own_picture(file):
            file.delete()
    return written


def stale_pictures(folder: OutputFolder, video_ids: Iterable[str]) -> list[Location]:
    """The output's pictures, but for those that are known to show one of these videos."""
    place, tags, stale = folder.location / _FOLDER, set(map(_tag, video_ids)), []
    for file in (place / name for name in place.names() if re.fullmatch(r"\d\d-.*\.jpg", name)):
        if _is_own_picture(file):
            with file.open() as data, Image.open(data) as picture:
                stale += [file] * (picture.info.get("comment") not in tags)
    return stale


def _tag(video_id: str) -> bytes:
    return hashlib.sha256(video_id.encode()).hexdigest()[:16].encode()


def slug(text: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", text.lower()))[:48].strip("-")


def _is_own_picture(file: Location) -> bool:
    """By the frame's size, and the caption's bar under it."""
    try:
        with file.open() as data, Image.open(data) as picture:
            width, height = picture.size
            if max(width, height - _CAPTION_PX) != _WIDTH_PX:
                return False
            margin = picture.crop((0, height - _CAPTION_PX // 2, 1, height))
            return bool(np.abs(np.asarray(margin, int) - _CAPTION_GREY).mean() < 4)
    except (OSError, Image.DecompressionBombError):
        return False


def _neighbours(hits: Sequence[Hit]) -> list[list[int]]:
    """The hits' numbers, in runs within which decoding on is quicker than seeking again."""
    runs: list[list[int]] = []
    last_id, last_s = None, 0.0
    for video_id, time_s, number in sorted(
        (hit["video_id"], key_box(hit)["time_s"], number) for number, hit in enumerate(hits)
    ):
        if video_id != last_id or time_s - last_s > SEEK_AFTER_S:
            runs.append([])
        runs[-1].append(number)
        last_id, last_s = video_id, time_s
    return runs


def _boxed(frame: VideoFrame, display: Display, box: dict[str, Any], width_px: int) -> Image.Image:
    scale = width_px / max(display.width, display.height)
    size = max(round(display.width * scale), 1), max(round(display.height * scale), 1)
    picture = Image.fromarray(display.render(frame, *size))
    ImageDraw.Draw(picture).rectangle(
        [box[name] * scale for name in CORNERS], outline=BOX_COLOUR, width=max(width_px // 240, 2)
    )
    return picture


def _captioned(hit: Hit, frame: Image.Image) -> bytes:
    picture = Image.new("RGB", (frame.width, frame.height + _CAPTION_PX), (_CAPTION_GREY,) * 3)
    picture.paste(frame)
    draw = ImageDraw.Draw(picture)
    when = f"{clock(hit['start_s'])} to {clock(hit['end_s'])}"
    when += f" ({wall_clock(hit['start_at'])} UTC)" if hit["start_at"] else ""
    facts = f"{when}, score {hit['score']:.2f}, {hit['video_id']}"
    for text, down, size, colour in (
        (hit["sentence"], 6, 24, BOX_COLOUR),
        (facts, 38, 17, "white"),
    ):
        draw.text(
            (12, frame.height + down), " ".join(text.split()), colour, ImageFont.load_default(size)
        )
    data = io.BytesIO()
    picture.save(data, "JPEG", quality=88, comment=_tag(hit["video_id"]))
    return data.getvalue()
