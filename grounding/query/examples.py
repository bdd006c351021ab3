"""A picture, or a thing in an indexed video, as the query of a search: what else looks like it?"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from grounding.engines.base import Engine
from grounding.extractors.siglip.embedding import Viewer
from grounding.geometry import Floats, area, iou, sigmoid
from grounding.io.times import clock
from grounding.query.first_stage import FirstStage
from grounding.regions import Regions
from grounding.stgrn.evidence.phrases import track_mean
from grounding.stgrn.graph.linking import Graph, link
from grounding.stgrn.graph.windows import Window
from grounding.stgrn.tubes.judged import Extent
from grounding.stgrn.tubes.selection import track_tube
from grounding.stgrn.tubes.values import Tube

# A score is a squashed cosine, and no probability. These were set by eye on crops of photographs.
_EVEN_COSINE, _SHARPNESS = 0.62, 15.0
_FRAME_PX, _PICTURE_PX = 384, 288  # the frame has as many patches as the fast preset's
_MIXED_SLACK = 0.1  # a summary mixes a region with its frame, which lowers its cosine
_CLARITY_WEIGHT = 0.01  # of the objectness: of several boxes on one thing, the clearest wins


@dataclass(frozen=True, slots=True)
class Like:
    """A thing in an indexed video."""

    video_id: str
    time_s: float
    box_px: tuple[float, float, float, float]
    content_hash: str | None = None  # it decides, where it is known


class ExampleQuery:
    """A view says how a thing looks, and takes in its setting. The detector says what it is."""

    id = "like"

    def __init__(self, sentence: str, view: NDArray[Any], thing: NDArray[Any]) -> None:
        self.sentence = sentence
        self._view, self._thing = _unit(view), _unit(thing)

    @classmethod
    def of_picture(cls, picture: Image.Image, detector: Engine, viewer: Viewer) -> "ExampleQuery":
        """By its main thing: the clearest of its large regions."""
        pixels = _framed(picture)
        sizes_px = np.full((1, 2), _FRAME_PX, np.float32)
        found = detector.run({"frames": pixels[None], "sizes_px": sizes_px})
        boxes = found["boxes_xyxy"]
        main = int((area(boxes[0]) * sigmoid(found["kinds"][0].max(-1))).argmax())
        square = np.asarray(
            Image.fromarray(pixels).resize((viewer.side_px,) * 2, Image.Resampling.BILINEAR)
        )
        views = viewer.engine.run({"pictures": square[None], "boxes_xyxy": boxes})
        return cls("like the picture", views["region_views"][0, main], found["embeddings"][0, main])

    @classmethod
    def of_box(
        cls, like: Like, regions: Regions, time_s: float, box_xyxy: Floats
    ) -> "ExampleQuery":
        """By the view that its track has nearest to that time."""
        views, frame = link(regions).views, np.abs(regions.times_s - time_s).argmin()
        region, at = iou(regions.boxes_xyxy[frame], box_xyxy).argmax(), views.at_regions
        nearer = at.after if at.weight[frame, region] > 0.5 else at.before
        view = views.regions[nearer[frame, region]]
        if not at.is_viewed[frame, region]:
            view = views.frames[views.at_frames.before[frame, 0]]
        return cls(
            f"like {like.video_id} at {clock(like.time_s)}", view, regions.embeddings[frame, region]
        )

    def estimates(self, stage: FirstStage) -> Floats:
        things = stage.products("thing", self._thing) / stage.columns["thing_length"]
        return _logits((stage.products("view", self._view) + _MIXED_SLACK + things) / 2)

    def tubes(self, window: Window, graph: Graph, ruled_out: tuple[Extent, ...]) -> list[Tube]:
        """The likest track of each shot."""
        views, regions = graph.views, graph.regions
        looks = views.at_regions(views.regions @ self._view) * views.at_regions.is_viewed
        cosines = (looks + graph.embeddings @ self._thing) / 2
        merit = track_mean(graph, cosines + _CLARITY_WEIGHT * (regions.objectness - graph.part))
        merit -= _CLARITY_WEIGHT / graph.tracks.sightings
        shots = np.split(np.arange(len(regions)), np.flatnonzero(regions.cuts[1:]) + 1)
        tracks = [graph.tracks.ids[shot].flat[merit[shot].argmax()] for shot in shots]
        scores = sigmoid(_logits(cosines))
        tubes = [track_tube(graph, int(track), scores, window.range_s) for track in tracks]
        return sorted(tubes, key=lambda tube: -tube.score)


def _framed(picture: Image.Image) -> NDArray[np.uint8]:
    """In the middle of a grey frame, since the detector does badly on a thing that fills one."""
    frame, small = (
        Image.new("RGB", (_FRAME_PX,) * 2, "grey"),
        ImageOps.contain(picture, (_PICTURE_PX,) * 2),
    )
    frame.paste(small, ((_FRAME_PX - small.width) // 2, (_FRAME_PX - small.height) // 2))
    return np.asarray(frame)


def _unit(vector: NDArray[Any]) -> NDArray[np.float32]:
    wide = vector.astype(np.float32)
    return np.asarray(wide / np.linalg.norm(wide))


def _logits(cosines: Floats) -> Floats:
    return _SHARPNESS * (cosines - _EVEN_COSINE)
