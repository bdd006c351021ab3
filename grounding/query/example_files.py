"""The example of a search, from a picture or a hit as a user gives it."""

import os
import warnings
from collections.abc import Mapping
from typing import Any

import pyarrow as pa
from PIL import Image, ImageOps

from grounding.errors import InputError
from grounding.io.json_records import read_json
from grounding.io.storage import Location
from grounding.io.tables import read_lines
from grounding.query.examples import Like

_MOST_MEGAPIXELS = 70  # a phone's photograph has 12 to 64
_KEPT_PX = 1152  # of the longer side, which is four times what the detector is shown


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
        with (
            warnings.catch_warnings(action="error", category=Image.DecompressionBombWarning),
            file.open() as data,
            Image.open(data) as picture,
        ):
            if picture.width * picture.height > _MOST_MEGAPIXELS * 1e6:  # by its header alone
                raise Image.DecompressionBombError
            picture.draft(None, (_KEPT_PX, _KEPT_PX))  # a JPEG is decoded at a fraction of its size
            return _as_shown(picture)
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise InputError(
            f"the picture {file} has more than {_MOST_MEGAPIXELS} megapixels. Crop it to the "
            "thing to find, or scale it down."
        ) from error
    except (OSError, ValueError) as error:
        cause = (
            getattr(error, "strerror", None) or "it is damaged, or not JPEG, PNG, WebP or the like"
        )
        raise InputError(f"cannot read the picture {file}: {cause}.") from error


def _as_shown(picture: Image.Image) -> Image.Image:
    """Upright, small, and on white where it is transparent."""
    upright = ImageOps.exif_transpose(picture)
    if upright.mode.startswith("I"):  # 16 bits, which Pillow would clip
        upright = upright.convert("I").point(lambda value: value / 256)
    upright = upright.convert("RGBA")
    upright.thumbnail((_KEPT_PX, _KEPT_PX))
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
