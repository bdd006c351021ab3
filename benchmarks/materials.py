"""Footage and a bundle that the benchmarks make for themselves."""

import os
import shutil
from fractions import Fraction
from itertools import cycle, islice
from pathlib import Path

import av
import torch

from grounding.bundles.default import cached_bundle
from grounding.bundles.manifest import MANIFEST
from grounding.bundles.recipe import CPU_FP32
from grounding.bundles.shapes import axes_of, seeded_inputs
from grounding.cli.displays import step_display
from grounding.extractors.layers import TowerShape
from grounding.extractors.owlvit.network import seeded_detector
from grounding.io.files import sha256_of
from grounding.training.export.graphs import write_graph
from grounding.video.samples import sample_clip

RATE = 30
_BITS_A_PIXEL = 0.08  # 5 Mbit/s at 1080p


def write_footage(path: Path, height: int, seconds: int) -> Path:
    """H.264 with B-frames and a key frame every 2 s: a sample clip played forwards and back."""
    width = height * 16 // 9
    with av.open(sample_clip("bigbuckbunny.mp4")) as source:
        frames = [frame.reformat(width, height, "yuv420p") for frame in source.decode(video=0)]
    with av.open(path, "w") as file:
        options = {"preset": "veryfast", "g": "60"}
        stream = file.add_stream("libx264", RATE, options=options, width=width, height=height)
        stream.bit_rate = int(_BITS_A_PIXEL * width * height * RATE)
        for number, frame in enumerate(islice(cycle(frames + frames[::-1]), seconds * RATE)):
            frame.pts, frame.time_base = number, Fraction(1, RATE)
            frame.pict_type = av.video.frame.PictureType.NONE
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return path


def repeat_in_one_file(source: Path, target: Path, times: int) -> Path:
    with av.open(target, "w") as made:
        for turn in range(times):
            with av.open(source) as given:
                own = given.streams.video[0]
                stream = made.streams.video[0] if turn else made.add_stream_from_template(own)
                for packet in (packet for packet in given.demux(own) if packet.size):
                    packet.pts += turn * own.duration
                    packet.dts += turn * own.duration
                    packet.stream = stream
                    made.mux(packet)
    return target


def repeat_as_files(source: Path, folder: Path, times: int) -> Path:
    folder.mkdir()
    for number in range(times):
        os.link(source, folder / f"{number}.mp4")
    return folder


def write_light_bundle(folder: Path) -> Path:
    """The default bundle with no views, and a detector of one narrow layer that takes no time."""
    bundle = cached_bundle(CPU_FP32, step_display)
    manifest, graph = bundle.manifest, shutil.copytree(bundle.folder, folder) / "detector.onnx"
    example = seeded_inputs(manifest.shapes["detector"], "smallest")
    with torch.no_grad():
        write_graph(
            seeded_detector(TowerShape(16, 1, 1)),
            axes_of("detector", manifest.model, 20),
            example,
            graph,
        )
    files = manifest.files | {graph.name: sha256_of(graph)}
    (folder / MANIFEST).write_text(
        manifest.model_copy(
            update={"files": files, "view_model": None, "views_hash": None}
        ).model_dump_json()
    )
    return folder
