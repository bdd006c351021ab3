"""The example of a search, from a picture or a hit as a user gives it."""

import os
from collections.abc import Mapping
from typing import Any

import pyarrow as pa
from PIL import Image, ImageOps

from grounding.errors import InputError
from grounding.io.json_records import read_json
from grounding.io.storage import Location
from grounding.io.tables import read_lines
from grounding.query.examples import Like


def read_example(like: Any) -> Image.Image | Like:
    """From a picture or a hit, or a file of either. Of several hits, the first is taken."""
    if isinstance(like, Image.Image):
        return _as_shown(like)
    if isinstance(like, pa.Table):
        like = next(iter(like.slice(0, 1).to_pylist()), None)
    if not isinstance(like, str | os.PathLike):
        return _of_hit(like)
    file = Location.parse(like)
    if file.name.lower().endswith(".jsonl"):
        return _of_hit(next((read_json(line, where) for where, line in read_lines(file)), None))
    try:
        with file.open() as data, Image.open(data) as picture:
            return _as_shown(picture)
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        cause = (
            getattr(error, "strerror", None) or "it is damaged, or not JPEG, PNG, WebP or the like"
        )
        raise InputError(f"cannot read the picture {file}: {cause}.") from error


def _as_shown(picture: Image.Image) -> Image.Image:
    """Upright, and on white where it is transparent."""
    upright = ImageOps.exif_transpose(picture)
    if upright.mode.startswith("I"):  # 16 bits, which Pillow would clip
        upright = upright.convert("I").point(lambda value: value / 256)
    upright = upright.convert("RGBA")
    return Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright).convert("RGB")


def _of_hit(hit: Mapping[str, Any] | Any) -> Like:
    try:
        box = hit["boxes"][(len(hit["boxes"]) - 1) // 2]
        x1, y1, x2, y2 = (float(box[name]) for name in ("x1", "y1", "x2", "y2"))
        return Like(
            str(hit["video_id"]), float(box["time_s"]), (x1, y1, x2, y2), hit.get("content_hash")
        )
    except (LookupError, TypeError, ValueError) as error:
        raise InputError("an example must be a picture, or a hit that has its boxes.") from error
