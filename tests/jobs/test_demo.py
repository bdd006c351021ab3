"""The real models and the shipped checkpoint, on real footage, through Ray."""

import json
import re
import shutil

import numpy as np
import pytest
from PIL import Image

from grounding.geometry import iou, span_iou
from tests.commands import answers, run, video_rows


@pytest.fixture(scope="module")
def demo(bundle, tmp_path_factory):
    """The demo, with every network call of every process recorded where strace can do that."""
    folder = tmp_path_factory.mktemp("demo")
    trace = [
        "strace",
        "-f",
        "--seccomp-bpf",
        "-qq",
        "-e",
        "trace=connect,bind,sendto,sendmmsg",
        "-o",
        folder / "calls",
    ]
    printed = run("demo", "-o", folder / "out", wrapper=trace if shutil.which("strace") else ())
    return folder / "out", printed


@pytest.mark.parametrize(
    ("sentence", "span_s", "frame", "box"),
    [  # model-labelled, from the frames
        ("a man in a suit", (1.2, 2.0), 40, (340, 0, 595, 272)),
        ("who is riding the bicycle?", (4.2, 5.48), 120, (345, 0, 490, 272)),
    ],
)
def test_the_demo_finds_each_thing_at_its_time_and_place(demo, sentence, span_s, frame, box):
    (row,) = (row for row in answers(demo[0]) if row["sentence"] == sentence)
    (got,) = (item for item in row["boxes"] if item["frame"] == frame)
    assert row["found"]
    assert span_iou(np.array([row["start_s"], row["end_s"]]), np.array(span_s)) > 0.6
    assert iou(np.array([got[c] for c in ("x1", "y1", "x2", "y2")]), np.array(box, float)) > 0.7
    assert np.diff([item["time_s"] for item in row["boxes"]]) == pytest.approx(0.2)


def test_the_demo_says_what_is_not_there_and_leaves_pictures_and_a_page(demo):
    output, printed = demo
    assert re.search(r"an elephant +no", printed)
    assert [Image.open(file).width for file in (output / "pictures").iterdir()] == [960, 960]
    assert str(output / "report.html") in printed
    assert printed.strip().endswith(f"grounding serve --index {output / 'index'}")
    facts = [
        video_rows(output)["bikes.mp4"][n]
        for n in ("status", "duration_s", "width", "height", "fps", "frame_count", "frames_sampled")
    ]
    assert facts == ["ok", 10, 640, 272, 25, 250, 50]
    assert json.loads((output / "job.json").read_text())["engine"] in (
        "onnx-cpu",
        "onnx-cuda",
        "tensorrt",
        "torch",
    )


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_nothing_listens_on_or_calls_any_address_but_loopback(demo):
    calls = (demo[0].parent / "calls").read_text().splitlines()
    addressed = [
        (found, call)
        for call in calls
        for found in re.findall(r'(?:inet_addr\(|AF_INET6, )"([^"]+)"', call)
    ]
    assert len(addressed) > 10
    assert [
        call
        for address, call in addressed
        if address not in ("127.0.0.1", "::1", "::ffff:127.0.0.1")
    ] == []
