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
from grounding.extractors.layers import TowerShape, unit_length
from grounding.extractors.owlvit.network import seeded_detector
from grounding.extractors.siglip.identity import WIDTH
from grounding.extractors.siglip.towers import PictureViews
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


class _LightViews(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.of_colour, self.of_box = torch.nn.Linear(3, WIDTH), torch.nn.Linear(4, WIDTH)

    def forward(self, pictures: torch.Tensor, boxes_xyxy: torch.Tensor) -> PictureViews:
        frames = self.of_colour(pictures[:, 0, 0].float() / 255)
        regions = frames[:, None] + self.of_box(boxes_xyxy)
        return PictureViews(unit_length(frames), unit_length(regions))


def write_light_bundle(folder: Path) -> Path:
    """The default bundle with seeded image models of one narrow layer, which take no time."""
    bundle = cached_bundle(CPU_FP32, step_display)
    manifest, files = bundle.manifest, dict(bundle.manifest.files)
    shutil.copytree(bundle.folder, folder)
    torch.manual_seed(0)
    modules = {"detector": seeded_detector(TowerShape(16, 1, 1)), "views": _LightViews()}
    for name, module in modules.items():
        example, graph = seeded_inputs(manifest.shapes[name], "smallest"), folder / f"{name}.onnx"
        write_graph(module, axes_of(name, manifest.model, 20), example, graph)
        files[graph.name] = sha256_of(graph)
    (folder / MANIFEST).write_text(manifest.model_copy(update={"files": files}).model_dump_json())
    return folder
