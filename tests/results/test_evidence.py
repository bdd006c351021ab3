"""The `parts` of a hit, wherever hits go."""

import csv
import io
import json

import pyarrow.parquet as pq
import pytest

import grounding
from grounding.index.catalogue import CatalogueVideo
from grounding.results.evidence import shown_parts
from grounding.results.folder import OutputFolder
from grounding.results.hits import HitFilter, all_hits, hit_of
from grounding.results.writer import OutputWriter
from grounding.video.values import VideoFacts
from tests.builders import rows_of, tube, write_output
from tests.commands import run

SENTENCE = "A <b>cup</b> in red"
PARTS = [("=a <b>cup</b>", 0.7), ("red", None), ("a <b>cup</b> in red", 0.85)]
STORED = [{"text": text, "score": score} for text, score in PARTS]


def new_rows():
    return [rows_of("new.mp4", SENTENCE, [tube(0, 5, 0.9, parts=PARTS), tube(5, 9, 0.6)])]


@pytest.fixture
def output(tmp_path):
    return write_output(tmp_path / "out", new_rows())


def test_a_job_and_a_search_give_the_same_parts(output):
    assert pq.read_table(f"{output}/tubes")["parts"].to_pylist() == [STORED, []]
    assert rows_of("a", tubes=[]).tubes["parts"].to_pylist() == [[]]
    video = CatalogueVideo("/a.mp4", "a.mp4", "a", "a", None, VideoFacts(2.0, 8, 8, 50, 10, None))
    assert hit_of(video, "q", SENTENCE, 1, tube(0, 5, parts=PARTS))["parts"] == STORED


@pytest.mark.parametrize("limit", [[], ["--limit", 2]])  # sorted on disk, or ranked in memory
def test_json_lines_hold_the_parts_as_a_list(output, limit):
    lines = run("results", output, "--format", "jsonl", *limit).splitlines()
    assert [json.loads(line)["parts"] for line in lines] == [STORED, []]


def test_csv_holds_the_parts_as_text_that_is_no_formula(output):
    rows = csv.DictReader(io.StringIO(run("results", output, "--format", "csv")))
    assert [row["parts"] for row in rows] == [
        "'=a <b>cup</b> (0.70) | red (not judged) | a <b>cup</b> in red (0.85)",
        "",
    ]


def test_the_table_flags_only_the_hit_with_an_unjudged_part(output):
    first, second = run("results", output).splitlines()[2:4]
    assert first.rstrip().endswith("red not judged")
    assert "judged" not in second


def test_the_report_shows_the_parts_as_text(output, tmp_path):
    run("report", output)
    page = (tmp_path / "out/report.html").read_text()
    assert page.count('<ul class="evidence"') == 1
    assert 'weakest part"><bdi>=a &lt;b&gt;cup&lt;/b&gt;</bdi> 0.70' in page
    assert "<bdi>red</bdi> not judged" in page
    assert "<bdi>whole sentence</bdi> 0.85" in page


@pytest.mark.parametrize(
    ("scores", "expected"),
    [([0.998, 0.999], []), ([None, 0.2], []), ([0.5, None, 0.0], [2]), ([0.9, 0.3, 0.3], [1])],
)
def test_one_part_is_the_weakest_if_the_scores_differ(scores, expected):
    hit = {"sentence": "a cat", "parts": [{"text": "a", "score": score} for score in scores]}
    assert [n for n, part in enumerate(shown_parts(hit)) if part.is_weakest] == expected


@pytest.mark.parametrize("lacking", [["parts"], ["parts", "content_hash"]])
def test_files_of_earlier_releases_are_read_beside_new_ones_and_upgraded(tmp_path, lacking):
    write_output(tmp_path, [rows_of("old.mp4", tubes=[tube(0, 5, 0.8)])])
    for file in (tmp_path / "tubes").iterdir():
        pq.write_table(pq.read_table(file).drop_columns(lacking), file)
    folder = OutputFolder.of_job(write_output(tmp_path, new_rows()))
    for limit in (None, 3):
        assert [hit["parts"] for hit in all_hits(folder, HitFilter(), limit)] == [STORED, [], []]
    run("report", tmp_path)
    assert (tmp_path / "report.html").read_text().count("<figure") == 3
    before = grounding.load_results(tmp_path).sort_by("score")
    (writer := OutputWriter(folder, lambda: None, "model")).recover()
    assert all("parts" in pq.read_schema(file).names for file in (tmp_path / "tubes").iterdir())
    writer.parts.merge_small_parts(lambda: False)
    assert pq.read_table(tmp_path / "tubes").sort_by("score") == before
