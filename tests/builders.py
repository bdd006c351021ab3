"""Regions and rows built to have a known answer."""

import os
from dataclasses import replace

import numpy as np

from grounding.io.storage import Location
from grounding.regions import Regions, Views
from grounding.results.schema import QueryTubes, finished_rows
from grounding.stgrn.tubes.values import PartScore, Tube
from grounding.training.simulator.detector import encode_text
from grounding.training.simulator.views import view_vectors
from grounding.video.content import content_hash
from grounding.video.finding import VideoFile
from grounding.video.values import VideoFacts


def random_boxes(rng, *shape):
    return np.sort(rng.random((*shape, 2, 2), np.float32), -2).reshape(*shape, 4)


def random_regions(frames, count=4, seed=0, cuts=()):
    """Faint things that mean nothing, one frame every 0.4 s."""
    rng, times_s = np.random.default_rng(seed), 0.4 * np.arange(frames)
    vectors = rng.normal(size=(frames, count, 96))
    return Regions(
        times_s=times_s,
        covers_s=np.stack([times_s, 0.4 * np.arange(1, frames + 1)], 1),
        cuts=np.isin(np.arange(frames), cuts),
        sampled_times_s=times_s[:, None] + (0, 0.2),
        sampled_frames=np.arange(2 * frames).reshape(-1, 2) * 5,
        boxes_xyxy=random_boxes(rng, frames, count),
        embeddings=(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).astype(np.float16),
        logit_bias=np.full((frames, count), -9, np.float32),
        logit_gain=np.full((frames, count), 10, np.float32),
        kinds=np.full((frames, count, 7), -6, np.float32),
        colours=np.full((frames, count, 4, 11), 1 / 11, np.float16),
        frame_features=np.zeros((frames, 96), np.float16),
        aspects=np.ones(frames, np.float32),
    )


def put(regions, slot, name, kind, frames, box, colour=None):
    """Make region `slot` a clear detection of `name` in `frames`."""
    regions.embeddings[frames, slot] = encode_text([name])[0]
    regions.boxes_xyxy[frames, slot] = box
    regions.kinds[frames, slot, kind] = 0.5
    if colour is not None:
        regions.colours[frames, slot] = np.eye(11)[colour]


def with_views(regions):
    """Every third frame is viewed. A region's view shows what it is, and a frame's all of them."""
    starts = np.arange(0, len(regions), 3)
    frames, ends = np.minimum(starts + 1, len(regions) - 1), np.minimum(starts + 3, len(regions))
    clear = regions.embeddings[frames].astype(float) * (regions.objectness[frames] > 0)[..., None]
    whole = clear.sum(1) / np.maximum(np.linalg.norm(clear.sum(1), axis=-1, keepdims=True), 1)
    views = Views(
        times_s=regions.times_s[frames],
        covers_s=regions.edges_s[np.stack([starts, ends], 1)],
        boxes_xyxy=regions.boxes_xyxy[frames],
        frames=view_vectors(whole),
        regions=view_vectors(clear),
    )
    return replace(regions, views=views)


def tube(first, last, score=0.9, box=(0.25, 0.25, 0.5, 0.75), parts=()):
    """From sample `first` up to sample `last`, at 25 frames a second."""
    samples = np.arange(first, last)
    boxes = np.tile(np.float32(box), (len(samples), 1))
    return Tube(
        score,
        first / 5,
        last / 5,
        samples / 5,
        samples * 5,
        boxes,
        np.full(len(samples), score, np.float32),
        parts=tuple(PartScore(*part) for part in parts),
    )


def hash_of(path):
    with open(path, "rb") as file:
        return content_hash(file)


def rows_of(name, sentence="a cat", tubes=None, path=None, size=(320, 136), content_hash="hash"):
    video = VideoFile(
        name, Location.parse(path or f"/archive/{name}"), Location.parse("/archive"), 10, 1
    )
    answer = QueryTubes("q", sentence, [tube(0, 5)] if tubes is None else tubes)
    return finished_rows(
        video,
        hash_of(path) if path and os.path.isfile(path) else content_hash,
        VideoFacts(2.0, *size, 50, 10, None),
        [answer],
        threshold=0.5,
        only_found=False,
    )


def write_output(folder, rows):
    from grounding.results.folder import OutputFolder
    from grounding.results.writer import OutputWriter

    writer = OutputWriter(OutputFolder(Location.parse(folder)), lambda: None, "model")
    writer.start({"format_version": 1})
    for item in rows:
        writer.add(item)
    writer.commit()
    return str(folder)
