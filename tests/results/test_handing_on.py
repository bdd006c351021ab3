"""Clips, counts and verdicts, from a job's output and from saved hits."""

import csv
import hashlib
import json
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from tests.builders import hash_of, rows_of, tube, write_output
from tests.commands import run
from tests.video.test_cutting import write_with_sound

ELSEWHERE = (0.6, 0.1, 0.9, 0.5)


@pytest.fixture
def output(tmp_path):
    """Four hits, of which two overlap. One is marked right, and one wrong."""
    video = write_with_sound(tmp_path / "gate.mp4")
    tubes = [tube(0, 5), tube(3, 8, 0.8, ELSEWHERE), tube(40, 45, 0.7), tube(22, 25, 0.6)]
    rows = rows_of("gate.mp4", "=a cat", tubes, video, (96, 64))
    facts = {"duration_s": 10.0, "recorded_at": datetime(2024, 5, 1, 23, 59, 55, tzinfo=UTC)}
    write_output(tmp_path / "out", [replace(rows, video=rows.video | facts)])
    said = {"video": "gate.mp4", "sentence": "=a cat", "boxes": [[0, 24, 16, 48, 48]]}
    labels = [{"span_s": [0, 1]}, {"span_s": None, "start_s": 4.4, "end_s": 5}]
    (tmp_path / "out/labels.jsonl").write_text("\n".join(json.dumps(said | x) for x in labels))
    return tmp_path / "out"


def read_csv(file):
    return list(csv.DictReader(file.read_text("utf-8-sig").splitlines()))


@pytest.mark.parametrize("saved", [None, "hits.parquet", "hits.jsonl"])
def test_overlapping_hits_become_one_clip_and_a_wrong_one_none(output, saved, tmp_path):
    source, folder = output, tmp_path / "clips"
    if saved:
        run("results", output, "-o", source := tmp_path / saved)
    for _ in range(2):
        run("clips", source, "-o", folder, "--margin", 0.5, "--labels", output / "labels.jsonl")
    rows = read_csv(folder / "manifest.csv")
    assert [(row["clip"][10:30], row["verdict"]) for row in rows] == [
        ("2024-05-01T23-59-55Z", "right"),
        ("2024-05-01T23-59-55Z", ""),
        ("2024-05-02T00-00-02Z", ""),
    ]
    assert {row["clip"]: row["clip_sha256"] for row in rows} == {
        file.name: hashlib.sha256(file.read_bytes()).hexdigest() for file in folder.glob("*.mp4")
    }
    assert {(row["content_hash"], row["sentence"]) for row in rows} == {
        (hash_of(tmp_path / "gate.mp4"), "'=a cat")
    }
    if saved:
        assert "001-a-cat--gate-mp4.mp4" in run("render", source, "--limit", 1)


def test_a_saved_hit_that_has_lost_its_score_is_refused(output, tmp_path):
    run("results", output, "-o", file := tmp_path / "hits.jsonl")
    file.write_text(json.dumps(json.loads(file.read_text().splitlines()[0]) | {"score": None}))
    assert 'have no "score"' in run("results", file, status=2)


def test_a_users_file_is_not_replaced_by_a_clip_or_by_saved_hits(output, tmp_path):
    run("clips", output, "-o", tmp_path / "clips", "--limit", 1)
    (clip,) = (tmp_path / "clips").glob("*.mp4")
    for file in (clip, tmp_path / "mine.parquet"):
        file.write_bytes((tmp_path / "gate.mp4").read_bytes())
    assert "left alone" in run("clips", output, "-o", clip.parent, "--limit", 1, status=1)
    assert "left alone" in run("results", output, "-o", tmp_path / "mine.parquet", status=2)
    assert "not a file of hits" in run("report", tmp_path / "mine.parquet", status=2)
    assert hash_of(clip) == hash_of(tmp_path / "gate.mp4")


def test_counts_the_report_and_csv_go_by_the_verdicts(output, tmp_path):
    run("results", output, "--by", "day", "-o", tmp_path / "days.csv")
    counts = [(row["day"], row["hits"]) for row in read_csv(tmp_path / "days.csv")]
    assert counts == [("2024-05-01", "2"), ("2024-05-02", "1")]
    run("results", output, "-o", tmp_path / "hits.csv")
    assert [row["verdict"] for row in read_csv(tmp_path / "hits.csv")] == ["right", "", "", "wrong"]
    run("report", output)
    page = (output / "report.html").read_text()
    assert (page.count("<figure"), page.count("Marked right")) == (3, 1)
    assert 'title="2024-05-01 23:00: 2"' in page
