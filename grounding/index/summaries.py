"""A video in a few vectors for each window, from which a search picks the windows to ground.

A vector stands for a stretch of one track. Both models' logits are linear in their embeddings, so
the mean embedding gives the mean logit along the stretch.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from grounding.geometry import sigmoid
from grounding.index.catalogue import TRACKS
from grounding.regions import Regions, quantise
from grounding.stgrn.graph.tracks import track_regions
from grounding.stgrn.graph.views import link_views
from grounding.stgrn.graph.windows import WHOLE_VIDEO, cut_windows

_STRETCH_S = 10.0  # a longer one would average a brief action away
_ALIKE = 0.97  # the cosine above which a track's next stretch adds nothing
_ROWS, _ROWS_A_SECOND = 8, 0.7  # kept of a window, the clearest first
_BRIEF_PENALTY = 1.5  # logits of objectness, for one sighting


def summarise(name: str, chunks: Iterable[Regions]) -> pa.Table:
    """Rows of the catalogue's `TRACKS`. The windows are those that a job would ground."""
    windows = enumerate(cut_windows(chunks, [WHOLE_VIDEO]))
    same = {"summary": name}
    rows = [row | same | {"window": n} for n, window in windows for row in _rows(window.regions)]
    return pa.Table.from_pylist(rows, TRACKS)


def _rows(regions: Regions) -> list[dict[str, Any]]:
    tracks, count = track_regions(regions), regions.shape[1]
    assert regions.views is not None
    views = link_views(regions, regions.views, tracks)
    frames, strength = np.arange(len(regions)).repeat(count), regions.objectness.ravel()
    born_s = -tracks.best(-np.broadcast_to(regions.times_s[:, None], tracks.ids.shape))
    turns = ((regions.times_s[:, None] - born_s) // _STRETCH_S).astype(np.int64)
    _, stretches = np.unique((tracks.ids * len(regions) + turns).ravel(), return_inverse=True)
    weights, sightings = sigmoid(strength) + 1e-9, np.bincount(stretches)
    clarity = np.bincount(stretches, weights * strength) / np.bincount(stretches, weights)
    boxes, gain = regions.boxes_xyxy.reshape(-1, 4), regions.logit_gain.ravel()
    embeddings = regions.embeddings.reshape(len(frames), -1)
    duration_s = regions.covers_s[-1, 1] - regions.covers_s[0, 0]
    most = _ROWS + min(_ROWS_A_SECOND * duration_s, len(regions))

    rows: list[dict[str, Any]] = []
    kept: dict[int, list[tuple[NDArray[Any], dict[str, Any]]]] = {}  # by track
    for stretch in np.argsort(_BRIEF_PENALTY / sightings - clarity, kind="stable"):
        nodes = np.flatnonzero(stretches == stretch)
        shares = (weights[nodes] / weights[nodes].sum()).astype(np.float32)
        thing = (shares * gain[nodes]) @ embeddings[nodes].astype(np.float32)
        of_frame = views.frames[views.at_frames.before[frames[nodes], 0]]
        own = views.regions[views.at_regions.before.ravel()[nodes]]
        own = np.where(views.at_regions.is_viewed.ravel()[nodes, None], own, of_frame)
        view = shares @ (of_frame + own) / 2
        span_s = [regions.covers_s[frames[nodes[0]], 0], regions.covers_s[frames[nodes[-1]], 1]]
        extent = [*boxes[nodes, :2].min(0), *boxes[nodes, 2:].max(0)]
        direction, others = (
            view / np.linalg.norm(view),
            kept.setdefault(tracks.ids.flat[nodes[0]], []),
        )
        if twin := next((row for other, row in others if other @ direction > _ALIKE), None):
            twin["span_s"], twin["extent"] = (
                _both(twin["span_s"], span_s),
                _both(twin["extent"], extent),
            )
        elif len(rows) < most:
            row = {
                "window_frames": len(regions),
                "window_s": regions.edges_s[[0, -1]],
                "span_s": span_s,
                "extent": extent,
                "kinds": shares @ regions.kinds.reshape(len(frames), -1)[nodes],
                "shift": shares @ regions.logit_bias.ravel()[nodes],
                "thing_length": np.linalg.norm(thing),
                **_packed("thing", thing),
                **_packed("view", view),
            }
            rows.append(row)
            others.append((direction, row))
    return rows


def _both(first: list[float], second: list[float]) -> list[float]:
    """The span or box that holds both."""
    half = len(first) // 2
    return [*map(min, first[:half], second[:half]), *map(max, first[half:], second[half:])]


def _packed(name: str, vector: NDArray[np.float32]) -> dict[str, Any]:
    return {name: quantise(vector).tobytes(), f"{name}_step": np.abs(vector).max() / 127}
