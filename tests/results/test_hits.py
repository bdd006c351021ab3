import json
from datetime import UTC, datetime

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.large_output import peak_megabytes, write_large_output
from grounding.results.folder import OutputFolder
from grounding.results.hits import HitFilter, Ranking, all_hits, best_hits, rows_without_boxes
from tests.builders import rows_of, tube, write_output
from tests.commands import run

ROWS = st.lists(st.tuples(st.sampled_from("abc"), st.integers(1, 9)), min_size=1, max_size=12)


@given(ROWS, st.integers(1, 5), st.integers(1, 6))
def test_a_stream_gives_the_rows_that_sorting_them_all_would(tmp_path_factory, asked, step, limit):
    rows = [rows_of(f"{n:02}", s, [tube(0, n + 1, k / 10)]) for n, (s, k) in enumerate(asked)]
    folder = OutputFolder.of_job(write_output(tmp_path_factory.mktemp("out"), rows))
    order = sorted(range(len(asked)), key=lambda n: -asked[n][1])
    place = {n: [asked[m][0] for m in order[:i]].count(asked[n][0]) for i, n in enumerate(order)}
    in_turns = sorted(sorted(order, key=place.get)[:limit], key=order.index)
    for choose, expected in (
        (None, order[:limit]),
        (lambda places: np.argsort(places, kind="stable"), in_turns),
        (lambda places: np.flatnonzero(places < 2), [n for n in order if place[n] < 2][:limit]),
    ):
        ranking, (table,) = Ranking(limit, choose), rows_without_boxes(folder)
        for start in range(0, len(table), step):
            ranking.add(table.slice(start, step))
        assert list(map(int, ranking.rows["video_id"].to_pylist())) == expected
    hits = list(all_hits(folder, HitFilter(min_score=0), None))
    assert [len(hit["boxes"]) - 1 for hit in hits] == order
    assert best_hits(folder, HitFilter(min_score=0), limit).hits == hits[:limit]


def test_memory_does_not_grow_with_the_rows(tmp_path):
    peaks = []
    for videos in (10_000, 50_000):
        write_large_output(output := tmp_path / str(videos), videos, videos_a_part=videos)
        peaks.append(peak_megabytes(["results", str(output), "--limit", "5"])[0])
    assert peaks[1] < min(peaks[0] + 60, 500)


def test_an_exact_sentence_leaves_out_those_that_hold_it(tmp_path):
    write_output(tmp_path, [rows_of("a", "a man"), rows_of("b", "a man in a suit")])
    assert "1 shown of 1" in run("results", tmp_path, "--sentence", "a man", "--exact")


def test_a_hit_shows_its_time_on_the_clock_and_its_videos_notes(tmp_path):
    rows = rows_of("é" * 125 + "x.mp4", tubes=[tube(10, 15)])  # a name of 255 bytes
    rows.video.update(recorded_at=datetime(2024, 5, 1, 23, 59, 59, tzinfo=UTC), notes=["gone"])
    write_output(tmp_path, [rows])
    assert run("results", tmp_path).splitlines()[2].split()[-3:] == [
        "2024-05-02",
        "00:00:01",
        "gone",
    ]
    hit = json.loads(run("results", tmp_path, "--format", "jsonl"))
    assert (hit["start_at"], hit["notes"]) == ("2024-05-02T00:00:01.000Z", ["gone"])
    run("report", tmp_path)
    assert "2024-05-02 00:00:01 UTC" in (tmp_path / "report.html").read_text()
    run("results", tmp_path, "--format", "mot", "-o", tmp_path / "mot")
    name = (tmp_path / "mot/tracks.csv").read_text().splitlines()[1].split(",")[0]
    assert len((tmp_path / "mot" / name).read_text().splitlines()) == 5


def test_part_of_a_name_matches_however_its_accent_is_stored(tmp_path):
    kitchens = ["1/Ku\u0308che.mp4", "2/Küche.mp4"]
    folder = OutputFolder.of_job(write_output(tmp_path, map(rows_of, [*kitchens, "Kuchen.mp4"])))
    for text, found in (("küche", kitchens), ("KU\u0308", kitchens), ("Ku", ["Kuchen.mp4"])):
        assert [hit["video_id"] for hit in all_hits(folder, HitFilter(video=text), None)] == found
