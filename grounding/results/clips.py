"""An answer as an H.264 clip, with the box drawn on every frame."""

import io
from collections.abc import Sequence
from fractions import Fraction

import av
import numpy as np
from PIL import Image, ImageDraw

from grounding.errors import GroundingError
from grounding.io.storage import Location
from grounding.results.hits import Hit
from grounding.results.pictures import BOX_COLOUR, CORNERS
from grounding.video.reader import VideoReader

CLIP_SIGNATURE = rb".*x264 - core .* bframes=0 .* crf=24\.0 "  # x264 writes down its settings
_TIME_BASE = Fraction(1, 90000)


def render_clip(
    video: Location,
    hit: Hit,
    *,
    longest_side_px: int,
    margin_s: float = 0.0,
    longest_s: float = np.inf,
) -> bytes:
    """Frames keep their own times, so variable-rate video stays in step."""
    times_s = [box["time_s"] for box in hit["boxes"]]
    corners = [[box[name] for box in hit["boxes"]] for name in CORNERS]
    start_s = max(hit["start_s"] - margin_s, 0)
    data, first_s = io.BytesIO(), None
    with (
        video.open() as file,
        VideoReader(file, threads=0) as reader,
        av.open(data, "w", "mp4") as out,
    ):
        for time_s, frame in reader.frames_between(
            start_s, min(hit["end_s"] + margin_s, start_s + longest_s)
        ):
            display = reader.display
            if first_s is None:
                first_s, scale = (
                    time_s,
                    min(longest_side_px / max(display.width, display.height), 1),
                )
                size = [
                    max(2 * round(side * scale / 2), 2) for side in (display.width, display.height)
                ]
                stream = _add_stream(out, size)
            picture = Image.fromarray(display.render(frame, *size))
            if hit["start_s"] - 1e-6 <= time_s < hit["end_s"] - 1e-6:
                box = [float(np.interp(time_s, times_s, values)) * scale for values in corners]
                ImageDraw.Draw(picture).rectangle(
                    box, outline=BOX_COLOUR, width=max(size[0] // 200, 2)
                )
            drawn = av.VideoFrame.from_ndarray(np.asarray(picture), "rgb24")
            drawn.pts, drawn.time_base = round((time_s - first_s) / _TIME_BASE), _TIME_BASE
            out.mux(stream.encode(drawn))
        if first_s is None:
            raise GroundingError("the video is shorter than it was")
        out.mux(stream.encode())
    return data.getvalue()


def _add_stream(out: av.container.OutputContainer, size: Sequence[int]) -> av.VideoStream:
    stream = out.add_stream("libx264", options={"preset": "veryfast", "crf": "24", "bf": "0"})
    stream.width, stream.height = size
    stream.pix_fmt = "yuv420p"
    stream.time_base = stream.codec_context.time_base = _TIME_BASE
    return stream
