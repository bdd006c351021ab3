"""Clips of chosen hits, written as files."""

import logging
from collections.abc import Iterator, Sequence

from grounding.errors import GroundingError
from grounding.io.ownership import require_replaceable
from grounding.io.storage import Location
from grounding.results.clips import CLIP_SIGNATURE, render_clip
from grounding.results.hits import Hit
from grounding.results.locating import VideoLocator
from grounding.results.pictures import slug

log = logging.getLogger(__name__)


def render_hits(
    hits: Sequence[Hit],
    locator: VideoLocator,
    destination: Location,
    margin_s: float,
) -> Iterator[Location | None]:
    """Each clip as it is written; None for one that could not be made."""
    for number, hit in enumerate(hits, 1):
        file = destination / f"{number:03}-{slug(hit['sentence'])}--{slug(hit['video_id'])}.mp4"
        try:
            require_replaceable(file, CLIP_SIGNATURE)
            data = render_clip(locator.locate(hit), hit, longest_side_px=1920, margin_s=margin_s)
        except (GroundingError, OSError) as error:
            log.warning("no clip of %s: %s", hit["video_id"], error)
            yield None
            continue
        file.write(data)
        yield file
