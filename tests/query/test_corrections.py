"""Corrections on real footage: in a job, a search, the API and the review page."""

import json
import shutil

import pytest
from playwright.sync_api import expect

import grounding
from grounding.bundles.default import no_display
from grounding.io.storage import Location
from grounding.query.learning.files import CorrectionFiles
from grounding.query.searcher import Searcher
from grounding.review.sources import IndexSource
from tests.commands import SENTENCES, answers, assert_same_answers, job_command, run
from tests.query.test_archive import found_by
from tests.review.test_page import browser  # noqa: F401
from tests.review.test_server import TOKEN, hits_of, serving

SUIT, CYCLIST = SENTENCES
PERSON = "a person"


@pytest.fixture(scope="module")
def index(undisturbed):
    return undisturbed.parent / "first-index"


@pytest.fixture(scope="module")
def judged(undisturbed, tmp_path_factory):
    """The best hit is called wrong, and the worst video right."""
    rows = [row for row in answers(undisturbed) if row["sentence"] == SUIT]
    worst, *_, best = (row["video_id"] for row in sorted(rows, key=lambda row: row["score"]))
    lines = [
        {"video": best, "sentence": "A man in a suit.", "span_s": None},
        {"video": worst, "sentence": SUIT, "span_s": [0.2, 0.9], "boxes": [[0.2, 10, 20, 60, 90]]},
        {"video": best, "sentence": PERSON, "span_s": [0, 1]},
        {"video": worst, "sentence": PERSON, "span_s": None},
        {"video": best, "sentence": "a tram", "span_s": None},
    ]
    file = tmp_path_factory.mktemp("judged") / "labels.jsonl"
    file.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return file, best, worst


def test_a_job_and_a_search_learn_the_same_and_leave_other_sentences_alone(
    archive, undisturbed, index, judged, tmp_path
):
    (file, best, worst), output = judged, tmp_path / "out"
    shutil.copytree(index, tmp_path / "index")
    command = job_command(archive, output, real_models=True)
    command += ["-q", PERSON, "--index", tmp_path / "index"]
    assert '"a tram"' in run(*command, "--corrections", file)
    new, old = ([r for r in answers(o) if r["sentence"] == CYCLIST] for o in (output, undisturbed))
    assert new == old
    found = {row["video_id"]: row for row in found_by(output, SUIT)}
    assert best not in found
    assert (found[worst]["start_s"], found[worst]["end_s"]) == (0.2, 0.9)
    assert [found[worst]["boxes"][0][key] for key in ("x1", "y2")] == pytest.approx([10, 90])
    new, old = (
        [r for r in answers(o) if r["sentence"] == SUIT and r["video_id"] not in (best, worst)]
        for o in (output, undisturbed)
    )
    assert all(after["score"] != before["score"] for after, before in zip(new, old, strict=True))
    warm = grounding.Archive(index, corrections=file)
    assert_same_answers(answers(warm.search(SUIT, top_k=1)), found_by(output, SUIT))
    people = found_by(output, PERSON)
    assert len(people) > 2
    assert_same_answers(answers(warm.search(PERSON, top_k=1)), people)
    assert warm.search(SUIT, limit=1)["video_id"].to_pylist() == [worst]

    used = json.loads((output / "job.json").read_text())["corrections"]
    assert used["sentences"] == [{"sentence": s, "right": 1, "wrong": 1} for s in (SUIT, PERSON)]
    assert "corrections were 4 verdicts" in run(*command, status=2)
    assert "(0 in this run)" in run(*command, "--corrections", file)


def test_a_labelled_video_needs_no_index(archive, judged):
    file, _, worst = judged
    (row,) = grounding.ground(archive / worst, SUIT, preset="fast", corrections=file).to_pylist()
    assert (row["found"], row["start_s"], row["end_s"]) == (True, 0.2, 0.9)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_the_page_ranks_again_behind_the_users_place_and_keeps_its_marks(
    browser,  # noqa: F811
    index,
    tmp_path,
):
    labels = tmp_path / "labels.jsonl"

    def source():
        files = CorrectionFiles(marks=Location.parse(labels))
        return IndexSource("index", Searcher(str(index), None, no_display, files), learns=True)

    with serving(source(), labels) as address, browser.new_page() as page:
        page.goto(f"{address}?q=a+person&min_score=0.2&token={TOKEN}")
        expect(page.locator(".card").nth(4)).to_be_visible()
        names, scores = (page.locator(f".card .{n}").all_inner_texts() for n in ("video", "score"))
        page.keyboard.press("ArrowDown")
        page.keyboard.type("ny")
        expect(page.locator(".card .score").nth(1)).to_have_text("1.00")
        expect(page.locator("#grid")).to_have_attribute("aria-busy", "false")
        assert page.locator(".card .video").all_inner_texts()[:4] == names[:4]
        assert page.locator(".card .score").all_inner_texts()[2:] != scores[2:]
        page.keyboard.press("d")
        expect(page.locator(".card.chosen .doubt")).to_be_visible()
    with serving(source(), labels) as address:
        first, *rest, last = hits_of(address, 100, q="A person.", min_score=0.2)
    assert [(hit["video_id"], hit["mark"]["answer"]) for hit in (last, first)] == [
        (names[0], "wrong"),
        (names[1], "right"),
    ]
    assert not any(hit["mark"] for hit in rest)
