"""A picture of an answer: one frame of the video with the box drawn on it."""

import io
import logging
import re
from collections.abc import Sequence
from typing import Any

from PIL import Image, ImageDraw, ImageFont

from grounding.errors import GroundingError
from grounding.results.folder import OutputFolder
from grounding.results.hits import Row
from grounding.storage import Location
from grounding.video.reader import VideoReader

BOX_COLOUR = (255, 214, 10)
CORNERS = ("x1", "y1", "x2", "y2")
_WIDTH_PX = 960
log = logging.getLogger(__name__)


def clock(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    hours = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else minutes
    return f"{hours}:{tenths / 10:04.1f}"


def key_box(hit: Row) -> dict[str, Any]:
    """The box that best shows a tube: the middle one."""
    box: dict[str, Any] = hit["boxes"][(len(hit["boxes"]) - 1) // 2]
    return box


def boxed_frame(video: Location, box: dict[str, Any], width_px: int) -> Image.Image:
    with video.open() as file, VideoReader(file, threads=0) as reader:
        shown = next(reader.frames_between(box["time_s"], float("inf")), None)
        if shown is None:
            raise GroundingError("the video is shorter than it was")
        display = reader.display
        scale = width_px / max(display.width, display.height)
        size = max(round(display.width * scale), 1), max(round(display.height * scale), 1)
        picture = Image.fromarray(display.render(shown[1], *size))
    corners = [box[name] * scale for name in CORNERS]
    ImageDraw.Draw(picture).rectangle(corners, outline=BOX_COLOUR, width=max(width_px // 240, 2))
    return picture


def write_pictures(
    folder: OutputFolder, hits: Sequence[Row], videos: dict[str, Location]
) -> list[Location]:
    """Replace the output's pictures by one of each hit whose video is at hand."""
    place, written = folder.location / "pictures", []
    for number, hit in enumerate(hits, 1):
        if hit["video_id"] not in videos:
            continue
        file = place / f"{number:02}-{slug(hit['sentence'])}.jpg"
        try:
            file.write(_captioned(hit, videos[hit["video_id"]]))
            written.append(file)
        except (GroundingError, OSError) as error:
            log.warning("no picture of %s: %s", hit["video_id"], error)
    for info in place.entries():
        if (
            re.fullmatch(r"\d\d-[\w-]*\.jpg", info.base_name)
            and place / info.base_name not in written
        ):
            (place / info.base_name).delete()
    return written


def slug(text: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", text.lower()))[:48].strip("-")


def _captioned(hit: Row, video: Location) -> bytes:
    box = key_box(hit)
    frame = boxed_frame(video, box, _WIDTH_PX)
    picture = Image.new("RGB", (frame.width, frame.height + 64), (20, 20, 20))
    picture.paste(frame)
    draw = ImageDraw.Draw(picture)
    when = f"{clock(hit['start_s'])} to {clock(hit['end_s'])}"
    facts = f"{when}, score {hit['score']:.2f}, {hit['video_id']}"
    for text, down, size, colour in (
        (hit["sentence"], 6, 24, BOX_COLOUR),
        (facts, 38, 17, "white"),
    ):
        draw.text(
            (12, frame.height + down), " ".join(text.split()), colour, ImageFont.load_default(size)
        )
    data = io.BytesIO()
    picture.save(data, "JPEG", quality=88)
    return data.getvalue()
