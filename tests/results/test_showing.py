import csv
import io
import json
import os
import re
import shutil
import subprocess

import av
import numpy as np
import pytest

from grounding.io.storage import Location
from grounding.results.pictures import BOX_COLOUR, boxed_frames
from grounding.results.schema import failed_rows
from grounding.video.finding import find_videos
from tests.builders import hash_of, rows_of, tube, write_output
from tests.commands import run
from tests.footage import write_video

HOSTILE = '=1+1 <img src=x onerror="document.title=1337"> [bold]\x1b[2J'
# Appended to the page: it works the filters and plays a clip, then writes down what it saw.
DRIVER = """<script>
const seen = [];
const shown = () => [...document.querySelectorAll("figure")].filter((f) => f.offsetParent).length;
for (const [box, value] of [[score, 0], [score, 0.8], [score, 0], [sentence, "1"]]) {
  box.value = value; box.dispatchEvent(new Event("input", {bubbles: true})); seen.push(shown());
}
const video = document.querySelector("video"), hold = setInterval(() => {}, 1);
video.onloadeddata = () => { document.body.dataset.seen = [...seen, video.videoWidth].join(" "); };
video.preload = "auto"; video.load();
</script>"""


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    """A white square crosses a rotated video of uneven frame rate. The archive has since moved."""
    folder, stamps = (
        tmp_path_factory.mktemp("shown"),
        [n for n in range(50) if n % 5 == 0 or n % 3 == 0],
    )
    frames = np.zeros((len(stamps), 136, 320, 3), np.uint8)
    for frame, stamp in zip(frames, stamps, strict=True):
        frame[48:88, 20 + 4 * stamp : 60 + 4 * stamp] = 255
    write_video(
        folder / "moved/a.mov",
        np.rot90(frames, -1, (1, 2)),
        stamps=stamps,
        prepare=lambda s: s.set_display_rotation(90),
    )
    moving = tube(0, 10, 0.9)
    moving.boxes_xyxy[:] = (np.array([20, 48, 60, 88]) + moving.frames[:, None] * (4, 0, 4, 0)) / (
        320,
        136,
        320,
        136,
    )
    video = find_videos([str(folder / "moved")]).videos[0]
    rows = [
        rows_of("a.mov", HOSTILE, [moving], content_hash=hash_of(folder / "moved/a.mov")),
        rows_of("<b>.mp4", "a cat", [tube(0, 5, 0.7), tube(5, 9, 0.6), tube(2, 3, 0.1)]),
    ]
    failed = failed_rows(video, "empty_file", "<i>empty</i>")
    failed.video.update(video_id="c.mp4", video="/archive/c.mp4")
    write_output(folder / "out", [*rows, failed])
    return folder / "out"


def test_one_pass_pictures_each_box_on_its_own_frame(output):
    boxes = [
        {"time_s": stamp / 25, "x1": 20 + 4 * stamp, "y1": 48, "x2": 60 + 4 * stamp, "y2": 88}
        for stamp in (5, 5, 20, 45)
    ]
    pictures = boxed_frames(Location.parse(output.parent / "moved/a.mov"), boxes, 320)
    for box, picture in zip(boxes, pictures, strict=True):
        assert picture.getpixel((box["x1"], 68)) == BOX_COLOUR
        white = np.flatnonzero(np.asarray(picture)[68].min(-1) > 200)
        assert white.mean() == pytest.approx(box["x1"] + 20, abs=1.5)


def test_the_table_filters_and_prints_text_as_text(output):
    printed = run("results", output)
    assert "[bold]" in printed
    assert "\x1b" not in printed
    assert "3 shown of 3 that match; the output has 4 rows" in printed
    assert "1 shown of 3" in run(
        "results", output, "--sentence", "CAT", "--min-score", 0, "--limit", 1
    )


def test_each_format_holds_the_hits(output, tmp_path):
    for name in ("a.csv", "a.jsonl", "a.json"):
        run("results", output, "-o", tmp_path / name)
    run("results", output, "--format", "mot", "-o", tmp_path / "mot")
    assert [
        row["sentence"]
        for row in csv.DictReader(io.StringIO((tmp_path / "a.csv").read_text("utf-8-sig")))
    ] == [f"'{HOSTILE}", "a cat", "a cat"]
    assert [
        len(json.loads(line)["boxes"]) for line in (tmp_path / "a.jsonl").read_text().splitlines()
    ] == [10, 5, 4]
    coco = json.loads((tmp_path / "a.json").read_text())
    assert (len(coco["images"]), len(coco["categories"]), coco["annotations"][1]["bbox"]) == (
        19,
        2,
        [40, 48, 40, 40],
    )
    assert (tmp_path / "mot/a.mov.txt").read_text().splitlines()[
        1
    ] == "6,1,41.0,49.0,40.0,40.0,0.9,-1,-1,-1"


def test_a_rendered_box_follows_its_object_on_every_frame(output):
    assert "--source" in run("render", output, "--video", "a.mov", status=1)
    printed = run("render", output, "--video", "a.mov", "--source", output.parent / "moved")
    clip = printed.split()[-1]
    with av.open(clip) as file:
        assert (file.streams.video[0].codec.name, file.streams.video[0].pix_fmt) == (
            "h264",
            "yuv420p",
        )
        frames = [
            (frame.time, frame.to_ndarray(format="rgb24").astype(int))
            for frame in file.decode(video=0)
        ]
    assert len(frames) == 23
    for time_s, pixels in frames[:-1]:
        drawn = np.flatnonzero((np.abs(pixels - BOX_COLOUR).sum(-1) < 150).any(0))
        assert (drawn[0], drawn[-1]) == pytest.approx((20 + 100 * time_s, 60 + 100 * time_s), abs=2)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_the_report_filters_plays_and_keeps_text_as_text_in_a_browser(output, tmp_path):
    page = tmp_path / "page.html"
    run("report", output, "--source", output.parent / "moved", "-o", page)
    page.write_text(page.read_text() + DRIVER)
    flags = "--headless --disable-gpu --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync"
    command = [
        "chromium",
        *flags.split(),
        "--host-resolver-rules=MAP * ~NOTFOUND",
        f"--user-data-dir={tmp_path}/profile",
        "--virtual-time-budget=20000",
        "--dump-dom",
    ]
    dom = subprocess.run(
        [*command, *["--no-sandbox"] * (os.geteuid() == 0), page.as_uri()],
        capture_output=True,
        text=True,
        timeout=120,
    ).stdout
    assert re.search(r'data-seen="([^"]*)"', dom)[1] == "3 1 3 1 320"
    assert "<title>out" in dom
    assert "&lt;i&gt;empty" in dom
    assert "<img" not in dom


def test_a_long_report_shows_the_best_and_says_so(tmp_path):
    tubes = [tube(0, 1, score) for score in np.linspace(1, 0.5, 1000)]
    run("report", write_output(tmp_path, [rows_of(f"{n}.mp4", tubes=tubes) for n in range(100)]))
    page = (tmp_path / "report.html").read_text()
    assert "the best 48 of 100,000 hits" in page
    assert page.count("<figure") == 48


def test_a_report_shows_every_sentence_and_takes_the_filters(tmp_path):
    tubes = [tube(0, 1, 0.9), tube(1, 2, 0.6), tube(2, 3, 0.2)]
    write_output(tmp_path, [rows_of(f"{n}.mp4", f"cat {n}", tubes) for n in range(60)])
    assert "60/60 clips" in run("report", tmp_path)
    sections = (tmp_path / "report.html").read_text().split("<section")[1:]
    assert [section.count("<figure") for section in sections] == [1] * 60
    run("report", tmp_path, "--sentence", "cat 1", "--exact", "--min-score", 0.1)
    page = (tmp_path / "report.html").read_text()
    assert (page.count("<section"), page.count("<figure")) == (1, 3)
