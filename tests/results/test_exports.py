import html
import json
import shutil
from xml.etree import ElementTree

import pytest
import webvtt
from PIL import Image
from pycocotools.coco import COCO

from grounding.errors import InputError
from tests.builders import rows_of, write_output
from tests.commands import run
from tests.exports import (
    HITS,
    LONG,
    ODD_LINE,
    SIZE,
    export,
    frame_shown,
    make_job,
    sampled,
)

FRAMES = {(video, n) for video, _, _, *span_s in HITS for n, _ in sampled(video, *span_s)}
BOX_COUNT = sum(len(sampled(video, *span_s)) for video, _, _, *span_s in HITS)
PLACES = [
    ("coco", "a.json"),
    ("coco", "coco"),
    ("mot", "mot"),
    ("cvat", "a.xml"),
    ("cvat", "cvat"),
    ("label-studio", "a.json"),
    ("webvtt", "vtt"),
]


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    return make_job(tmp_path_factory.mktemp("exported"))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("output", "file", "pictures"),
    [("a.json", "a.json", "."), ("set", "set/annotations/instances_default.json", "set/images")],
)
def test_each_picture_that_coco_names_shows_its_frame(job, tmp_path, output, file, pictures):
    export(job, "coco", tmp_path / output)
    coco = COCO(tmp_path / file)
    assert {(image["video"], image["frame_id"]) for image in coco.imgs.values()} == FRAMES
    assert len(coco.anns) == BOX_COUNT
    for image in coco.imgs.values():
        with Image.open(tmp_path / pictures / image["file_name"]) as picture:
            assert (picture.size, frame_shown(picture)) == (SIZE, image["frame_id"])


def test_mot_lays_the_videos_end_to_end_with_labelled_visible_boxes(job, tmp_path):
    export(job, "mot", tmp_path)
    rows = [line.split(",") for line in (tmp_path / "gt/gt.txt").read_text().splitlines()]
    names = (tmp_path / "gt/labels.txt").read_text().splitlines()
    assert {(row[1], names[int(row[7]) - 1], float(row[8])) for row in rows} == {
        ("1", ODD_LINE, 1),
        ("2", "a cat", 1),
        ("3", "a cat", 1),
        ("4", LONG, 1),
    }
    before = {"a.mp4": 0, "cam 1/b.mp4": 50}
    assert {int(row[0]) for row in rows} == {before[video] + n + 1 for video, n in FRAMES}
    for video, frame in FRAMES:
        with Image.open(tmp_path / f"img1/{before[video] + frame + 1:06}.jpg") as picture:
            assert frame_shown(picture) == frame
    export(job, "mot", tmp_path, video="b.mp4")
    assert {int(path.stem) - 1 for path in tmp_path.glob("img1/*")} == {
        frame for video, frame in FRAMES if video != "a.mp4"
    }


def test_a_cvat_track_ends_outside_unless_the_video_ends(job, tmp_path):
    export(job, "cvat", tmp_path)
    tracks = ElementTree.parse(tmp_path / "a.mp4.xml").findall("track")
    assert [track.get("label") for track in tracks] == [ODD_LINE, "a cat"]
    assert [[(int(b.get("frame")), b.get("outside")) for b in track][-2:] for track in tracks] == [
        [(25, "0"), (30, "1")],
        [(40, "0"), (45, "0")],
    ]
    labels = json.loads((tmp_path / "labels.json").read_text())
    assert max(len(label["name"]) for label in labels) == 64
    other = ElementTree.parse(tmp_path / "cam 1%2Fb.mp4.xml")
    assert {track.get("label") for track in other.iter("track")} < {n["name"] for n in labels}


def test_label_studio_counts_the_players_frames_from_one_in_percentages(job, tmp_path):
    export(job, "label-studio", tmp_path / "a.json")
    task = json.loads((tmp_path / "a.json").read_text())[0]
    assert task["data"]["video"] == f"/data/local-files/?d={str(job)[1:]}/videos/a.mp4"
    value = task["predictions"][0]["result"][0]["value"]
    assert [(key["frame"], key["enabled"]) for key in value["sequence"]] == [
        *((frame, True) for frame in (11, 16, 21, 26)),
        (30, False),
    ]
    assert [value["sequence"][0][n] for n in ("x", "height")] == pytest.approx([12.5, 50])
    config = ElementTree.parse(tmp_path / "a.config.xml")
    assert {label.get("value") for label in config.iter("Label")} == {ODD_LINE, "a cat", LONG}
    assert value["labels"] == [ODD_LINE]


def test_webvtt_has_a_cue_for_each_hit_and_keeps_text_as_text(job, tmp_path):
    export(job, "webvtt", tmp_path)
    assert [
        (c.start, c.end, html.unescape(c.text)) for c in webvtt.read(tmp_path / "a.mp4.vtt")
    ] == [
        ("00:00:00.400", "00:00:01.200", f"{ODD_LINE} (0.90)"),
        ("00:00:01.000", "00:00:02.000", "a cat (0.70)"),
    ]
    with pytest.raises(InputError, match="in several"):
        export(job, "webvtt", tmp_path / "all.vtt")


@pytest.mark.parametrize(("form", "name"), PLACES)
def test_an_export_replaces_its_own_files_and_no_others(job, tmp_path, form, name):
    export(job, form, tmp_path / name)
    written = contents(tmp_path)
    export(job, form, tmp_path / name)
    assert contents(tmp_path) == written
    for file in (path for path in written if path.suffix != ".jpg"):
        file.write_text("mine\n")
        with pytest.raises(InputError, match="not written by grounding"):
            export(job, form, tmp_path / name)
        assert contents(tmp_path) == written | {file: b"mine\n"}
        file.write_bytes(written[file])
    for file in [path for path in written if path.suffix == ".jpg"][:1]:
        Image.new("RGB", SIZE).save(file)
        mine = file.read_bytes()
        export(job, form, tmp_path / name)
        assert contents(tmp_path) == written | {file: mine}


@pytest.mark.parametrize(("form", "name"), PLACES)
def test_long_names_offline_videos_and_no_hits_are_exported(tmp_path, form, name):
    write_output(tmp_path / "out", [rows_of(f"../{'é' * 125}.mp4"), rows_of("b.mp4", tubes=[])])
    for video in ("nothing", "nothing", None):
        export(tmp_path, form, tmp_path / "to" / name, video)
    assert {path.name for path in tmp_path.iterdir()} == {"out", "to"}
    assert any(b"a cat" in data for data in contents(tmp_path / "to").values())


def test_pictures_of_a_moved_archive_are_missed_with_a_note_until_it_is_named(tmp_path):
    shutil.move(make_job(tmp_path) / "videos", tmp_path / "moved")
    command = ["results", tmp_path / "out", "-o", tmp_path / "a.json"]
    assert f"{len(FRAMES)} of {len(FRAMES)} pictures are missing" in run(*command)
    assert "missing" not in run(*command, "--source", tmp_path / "moved")
    assert len(list(tmp_path.glob("images/**/*.jpg"))) == len(FRAMES)
