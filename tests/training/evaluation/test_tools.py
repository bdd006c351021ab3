import json
import zipfile
from fractions import Fraction
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from grounding.errors import InputError
from grounding.io.storage import Location
from grounding.labels.files import read_tool_export
from grounding.labels.label_studio import read_label_studio
from grounding.labels.reading import BadRecords
from grounding.labels.videos import in_folder
from grounding.training.config import TrainingConfig
from grounding.training.evaluation.output_videos import in_output
from grounding.training.labelled import Corpus
from tests.builders import rows_of, tube, write_output
from tests.commands import run
from tests.exports import HITS, ODD, ODD_LINE, box_at, export, make_job, sampled
from tests.footage import write_video

NOWHERE = in_folder(Location.parse("/nowhere"))


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    return make_job(tmp_path_factory.mktemp("labelled"))


def read(path, find):
    bad = BadRecords()
    return read_tool_export(str(path), find, bad), bad.lines


def at_hand(job):
    return in_folder(Location.parse(job / "videos"))


def cvat_box(frame, left=10, more="", inside=""):
    flags = {"keyframe": "1", "outside": "0"} | dict(p.split("=") for p in more.split())
    flags = " ".join(f'{name}="{value}"' for name, value in flags.items())
    corners = f'xtl="{left}" ytl="8" xbr="{left + 20}" ybr="18"'
    return f'<box frame="{frame}" {flags} occluded="0" {corners}>{inside}</box>'


def cvat_task(number, source, size):
    facts = f"<size>{size}</size><start_frame>0</start_frame><stop_frame>{size - 1}</stop_frame>"
    return f"<task><id>{number}</id>{facts}<subset>default</subset><source>{source}</source></task>"


def cvat_file(path, meta, *tracks):
    path.write_text(f"<annotations><meta>{meta}</meta>{''.join(tracks)}</annotations>")
    return path


def key(frame, enabled=True, **more):
    shape = {"x": 25, "y": 25, "width": 50, "height": 25, "rotation": 0}
    return {"frame": frame, "time": frame / 24, "enabled": enabled} | shape | more


def annotation(*keys, **more):
    value = {"framesCount": 48, "duration": 2.0, "sequence": keys, "labels": ["a cat"]}
    return {"result": [{"id": "r", "type": "videorectangle", "value": value}]} | more


@pytest.mark.parametrize(
    ("form", "name"), [("cvat", "a.xml"), ("cvat", "each"), ("label-studio", "a.json")]
)
def test_an_export_comes_back_as_its_hits_with_the_videos_offline(job, tmp_path, form, name):
    labels, bad = read(export(job, form, tmp_path / name), NOWHERE)
    assert (len({label.id for label in labels}), bad) == (len(HITS), [])
    found = {(label.video, label.sentence): label for label in labels}
    for video, sentence, _, *span_s in HITS:
        label = found[video, ODD_LINE if sentence == ODD else sentence]
        # Label Studio rounds times to an even rate, which the second video does not have.
        slack_s = 1e-4 if form == "cvat" or video == "a.mp4" else 0.5 * 9.84 / 70
        times_s = [time_s for _, time_s in sampled(video, *span_s)]
        assert label.span_s == pytest.approx(span_s, abs=slack_s)
        assert label.boxes[:, 0] == pytest.approx(times_s, abs=slack_s)
        assert label.boxes[:, 1:] == pytest.approx(np.array([*map(box_at, times_s)]), abs=0.01)


def test_evaluate_takes_a_tools_file_as_its_answers(job, tmp_path):
    answers = export(job, "cvat", tmp_path / "a.xml", video="a.mp4")
    tables = json.loads(run("evaluate", job / "out", "--answers", answers, "--json"))["tables"]
    (lines,) = tables.values()
    assert lines[0]["figures"]["m_vIoU"]["value"] == pytest.approx(1, abs=0.01)


def test_cvats_own_zip_is_timed_by_the_frames_of_an_uneven_video(job, tmp_path):
    boxes = [
        cvat_box(20),
        cvat_box(21, 11, "keyframe=0"),
        cvat_box(30, 20),
        cvat_box(32, 20, "outside=1"),
        cvat_box(60, 40, "rotation=90"),
    ]
    xml = cvat_file(
        tmp_path / "annotations.xml",
        cvat_task(7, "b.mp4", 70),
        f'<track id="0" label="who is it?">{"".join(boxes)}</track>',
        '<track id="1" label="a dog"><polygon frame="3" points="1,2;3,4;5,6"/></track>',
    )
    with zipfile.ZipFile(tmp_path / "task.zip", "w") as archive:
        archive.write(xml, xml.name)
    (first, second), bad = read(tmp_path / "task.zip", in_output(str(job / "out"), NOWHERE))
    assert (first.video, first.group) == ("cam 1/b.mp4", "questions")
    assert [*first.span_s, *first.boxes[:, 0]] == pytest.approx([0.8, 2.4, 0.8, 2.0])
    assert second.boxes[0] == pytest.approx([8.0, 45, 3, 55, 23])
    assert second.span_s[1] == pytest.approx(9.84, abs=0.17)  # the last frame's length is a guess
    assert ["track 1: it has no boxes" in line for line in bad] == [True]
    labels, bad = read(xml, NOWHERE)
    assert (labels, "video is needed" in bad[0]) == ([], True)


def test_a_key_frame_added_in_cvat_does_not_take_the_time_that_it_inherits(job, tmp_path):
    kept = '<attribute name="video_id">cam 1/b.mp4</attribute>'
    kept += '<attribute name="frame_time">20=0.800000</attribute>'
    boxes = [cvat_box(n, n, f"outside={n == 35:d}", kept) for n in (20, 30, 35)]
    track = f'<track id="0" label="a cat">{"".join(boxes)}</track>'
    meta = "<job><start_frame>0</start_frame><stop_frame>69</stop_frame></job>"
    (label,), _ = read(cvat_file(tmp_path / "a.xml", meta, track), at_hand(job))
    assert [*label.span_s, *label.boxes[:, 0]] == pytest.approx([0.8, 3.0, 0.8, 2.0])


def test_a_cvat_project_numbers_its_frames_on_from_task_to_task(job, tmp_path):
    tasks = cvat_task(4, "cam 1/b.mp4", 70) + cvat_task(5, "a.mp4", 50)
    track = f'<track id="0" label="a cat" task_id="5">{cvat_box(80)}</track>'
    file = cvat_file(tmp_path / "a.xml", f"<project><tasks>{tasks}</tasks></project>", track)
    (label,), _ = read(file, at_hand(job))
    assert (label.video, label.span_s) == ("a.mp4", pytest.approx((0.4, 2.0)))


@pytest.mark.parametrize(
    "address", ["/data/upload/3/0a1b2c3d-a.mp4", "/data/local-files/?d=videos/a.mp4", "a.mp4"]
)
def test_label_studio_gives_its_newest_annotation_and_no_prediction(job, tmp_path, address):
    edited = annotation(key(7), key(12, False, x=0), key(25, rotation=90), updated_at="2025-02")
    others = [annotation(key(1), updated_at="2025-01"), annotation(key(2), was_cancelled=True)]
    tasks = [
        {"data": {"video": address}, "annotations": [edited, *others], "predictions": [9]},
        {"data": {"video": address}, "annotations": [], "predictions": [annotation(key(1))]},
    ]
    flat = [{"video": address, "annotation_id": 1, "box": [edited["result"][0]["value"]]}]
    for value in (tasks, flat):
        (tmp_path / "a.json").write_text(json.dumps(value))
        (first, second), bad = read(tmp_path / "a.json", at_hand(job))
        assert (first.video, first.sentence, bad) == ("a.mp4", "a cat", [])
        assert [*first.span_s, *second.span_s] == pytest.approx([0.25, 0.5, 1.0, 2.0])
        assert first.boxes[:, 1:].tolist() == [[24, 16, 72, 32], [0, 16, 48, 32]]
        assert second.boxes[0, 1:] == pytest.approx([8, 16, 24, 64])


@seed(1)
@settings(max_examples=150, deadline=None)
@given(st.data())
def test_a_damaged_task_is_named_or_gives_a_sound_label(data):
    facts = {"video_id": "a.mp4", "fps": 24, "width": 96, "height": 64}
    task = json.loads(json.dumps({"data": facts, "annotations": [annotation(key(3), key(9))]}))
    holder, name = task, data.draw(st.sampled_from(list(task)))
    while isinstance(inner := holder[name], dict | list) and data.draw(st.integers(0, 9)):
        names = list(inner) if isinstance(inner, dict) else range(len(inner))
        holder, name = inner, data.draw(st.sampled_from(names))
    holder[name] = data.draw(st.none() | st.floats() | st.text(max_size=3) | st.just([1]))
    for label in read_label_studio([task], "a.json", NOWHERE, BadRecords()):
        assert 0 <= label.span_s[0] < label.span_s[1] < np.inf
        assert np.isfinite(label.boxes).all()


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.xml", "<annotations><track", "not CVAT's XML"),
        ("a.xml", "<html/>", "starts with <html>"),
        ("a.xml", '<annotations><image id="0"/></annotations>', "CVAT for video"),
        ("a.zip", "text", "cannot read"),
    ],
)
def test_a_file_that_is_no_video_export_is_refused_with_the_cause(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        read(tmp_path / name, NOWHERE)


@pytest.mark.parametrize("text", ['[{"vid": "1", "captions": []}]', '{"span_s": null}\n{"id": 2}'])
def test_vidstg_and_json_lines_are_left_to_their_own_readers(tmp_path, text):
    (tmp_path / "a.json").write_text(text)
    assert read(tmp_path / "a.json", NOWHERE) == (None, [])


def test_training_takes_either_tools_labels(job, tmp_path):
    files = {
        "train": str(export(job, "cvat", tmp_path / "cvat")),
        "validation": str(export(job, "label-studio", tmp_path / "a.json")),
    }
    config = TrainingConfig.model_validate({"labels": files | {"videos": str(job / "videos")}})
    for path in files.values():
        labels = Corpus(config, None).labels(path)
        assert sorted(label.video for label in labels) == sorted(hit[0] for hit in HITS)


@pytest.mark.parametrize(
    ("degrees", "shown", "stored"), [(0, (128, 48), (64, 48)), (90, (48, 128), (48, 64))]
)
def test_cvat_gets_and_gives_stored_pixels(degrees, shown, stored, tmp_path, caplog):
    def prepare(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)
        stream.set_display_rotation(degrees)

    frames = [np.zeros((48, 64, 3), np.uint8)] * 50
    path = write_video(tmp_path / "videos/a.mp4", frames, prepare=prepare)
    found = tube(0, 5)
    write_output(tmp_path / "out", [rows_of("a.mp4", tubes=[found], path=path, size=shown)])
    file = export(tmp_path, "cvat", tmp_path / "a.xml")
    box, size = (ElementTree.parse(file).find(f".//{tag}") for tag in ("box", "original_size"))
    assert tuple(int(side.text) for side in size) == stored
    corners = [float(box.get(name)) for name in ("xtl", "ytl", "xbr", "ybr")]
    assert corners == pytest.approx(found.boxes_xyxy[0] * (stored * 2), abs=0.01)
    (label,), _ = read(file, at_hand(tmp_path))
    assert label.boxes[0, 1:] == pytest.approx(found.boxes_xyxy[0] * (shown * 2), abs=0.02)
    path.unlink()
    export(tmp_path, "cvat", file)
    assert "CVAT will misplace their boxes if their pixels are not square" in caplog.text
