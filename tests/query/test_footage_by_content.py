"""Verdicts, examples and pictures go by what a file holds, whatever its path."""

import json
import os
import shutil

import pytest

import grounding
from grounding.bundles.default import no_display
from grounding.errors import GroundingError, InputError
from grounding.io.storage import Location
from grounding.labels.store import LabelStore
from grounding.query.learning.files import CorrectionFiles
from grounding.query.searcher import Searcher
from grounding.results.folder import OutputFolder
from grounding.results.hits import HitFilter, best_hits
from grounding.results.locating import VideoLocator
from grounding.review.marks import PageHit
from grounding.review.sources import IndexSource, OutputSource
from grounding.training.evaluation.scoring import load_labels
from tests.builders import hash_of, rows_of, write_output
from tests.commands import SENTENCES, tiny_bundle
from tests.review.test_server import ask, hits_of, serving

SUIT = SENTENCES[0]


@pytest.fixture
def place(archive, tmp_path, monkeypatch):
    """Puts one of the archive's videos at a path, and indexes it."""
    monkeypatch.chdir(tmp_path)

    def place(number, path, *, index=True):
        os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
        shutil.copy(archive / f"cam{number % 2}/{number:02}.mp4", path)
        if index:
            grounding.ground(path, SUIT, preset="fast", model=tiny_bundle(), index="index")

    return place


def page():
    files = CorrectionFiles(marks=Location.parse("labels.jsonl"))
    searcher = Searcher("index", str(tiny_bundle()), no_display, files)
    return serving(IndexSource("index", searcher, learns=True), "labels.jsonl")


def cards(address):
    return hits_of(address, 50, q=SUIT, min_score=0)


def mark_best(answer):
    with page() as address:
        best = cards(address)[0]
        assert ask(address, "/api/mark", {"hit": best, "mark": {"answer": answer}}).status == 200
    return best


def search(**options):
    archive = grounding.Archive("index", model=tiny_bundle())
    return archive.search(threshold=0, top_k=1, **options).to_pylist()


@pytest.mark.parametrize("answer", ["right", "wrong"])
def test_a_verdict_says_nothing_of_new_footage_in_its_file(place, caplog, answer):
    place(0, "a.mp4")
    mark_best(answer)
    place(5, "a.mp4")
    assert search(sentence=SUIT, corrections="labels.jsonl") == search(sentence=SUIT)
    assert "its file now holds other footage" in caplog.text
    with page() as address:
        assert not any(card["mark"] for card in cards(address))
    options = {"preset": "fast", "model": tiny_bundle()}
    corrected = grounding.ground("a.mp4", SUIT, corrections="labels.jsonl", **options)
    assert corrected == grounding.ground("a.mp4", SUIT, **options)


def test_a_verdict_follows_its_footage_to_another_name(place):
    place(0, "a.mp4")
    mark_best("right")
    os.remove("a.mp4")
    shutil.rmtree("index")
    place(0, "moved/b.mp4")
    assert search(sentence=SUIT, corrections="labels.jsonl")[0]["score"] == 1
    with page() as address:
        assert cards(address)[0]["mark"]["answer"] == "right"
    options = {"preset": "fast", "model": tiny_bundle(), "corrections": "labels.jsonl"}
    assert grounding.ground("moved/b.mp4", SUIT, **options)["score"].to_pylist() == [1]


@pytest.mark.parametrize("answer", ["right", "wrong"])
def test_a_copy_shows_the_verdict_that_it_shares(place, answer):
    for name in ("a.mp4", "b.mp4"):
        place(0, name)
    mark_best(answer)
    with page() as address:
        marked = [card for card in cards(address) if card["mark"]]
        assert sorted(card["video_id"] for card in marked) == ["a.mp4", "b.mp4"]
        ask(address, "/api/mark", {"hit": marked[1], "mark": None})
        assert not any(card["mark"] for card in cards(address))


def test_a_saved_hit_is_an_example_of_its_own_footage_or_of_none(place):
    place(0, "a.mp4")
    (hit,) = search(sentence=SUIT)
    assert hit["content_hash"] == hash_of("a.mp4")
    place(5, "a.mp4")
    with pytest.raises(InputError, match="no longer has the footage"):
        search(like=hit)
    place(0, "b.mp4")
    assert search(like=hit)[0]["sentence"].startswith("like ")


def test_the_page_neither_shows_nor_marks_other_footage_under_a_hit(place):
    place(0, "a.mp4")
    with page() as address:
        hit = cards(address)[0]
        moment = {"video": "a.mp4", "at": 0, "content": hit["content_hash"]}
        assert ask(address, "/api/frame", **moment).status == 200
        for is_indexed in (False, True):
            place(5, "a.mp4", index=is_indexed)
            cards(address)
            for path in ("/api/frame", "/api/piece"):
                assert b"other footage" in ask(address, path, **moment).data
        assert ask(address, "/api/mark", {"hit": hit, "mark": {"answer": "right"}}).status == 409
    assert not os.path.exists("labels.jsonl")


@pytest.fixture
def output(place):
    place(0, "videos/a.mp4", index=False)
    write_output("out", [rows_of("a.mp4", SUIT, path="videos/a.mp4")])
    return OutputFolder.of_job("out")


def test_no_picture_of_an_outputs_hit_is_taken_from_other_footage(place, output):
    (hit,) = best_hits(output, HitFilter(), 1).hits
    place(0, "copy/a.mp4", index=False)
    place(5, "videos/a.mp4", index=False)
    place(6, "other/a.mp4", index=False)
    for sources in ([], ["videos"], ["other"]):
        with pytest.raises(GroundingError, match="other footage"):
            VideoLocator(output, sources).locate(hit)
    assert VideoLocator(output, ["copy"]).locate(hit) == Location.parse("copy/a.mp4")


def test_a_mark_that_was_saved_with_no_hash_still_shows(output):
    hit = PageHit.of(best_hits(output, HitFilter(), 1).hits[0], SUIT)
    line = {"id": hit.id_by("a.mp4"), "video": "a.mp4", "sentence": SUIT, "span_s": None}
    with open("labels.jsonl", "w") as file:
        json.dump(line | {"end_s": 1}, file)
    with serving(OutputSource(output, []), "labels.jsonl") as address:
        (card,) = cards(address)
        assert card["mark"]["answer"] == "wrong"
        ask(address, "/api/mark", {"hit": card, "mark": {"answer": "right"}})
    (label,) = LabelStore(Location.parse("labels.jsonl")).labels().values()
    assert (label.span_s, label.content_hash) == ((0, 1), hash_of("videos/a.mp4"))


def test_an_output_is_scored_against_the_labels_of_its_own_footage(output, caplog):
    label = {"sentence": SUIT, "span_s": [0, 1]}
    renamed = label | {"id": "renamed", "video": "b.mp4", "content_hash": hash_of("videos/a.mp4")}
    replaced = label | {"id": "replaced", "video": "a.mp4", "content_hash": "0" * 64}
    with open("labels.jsonl", "w") as file:
        file.write("\n".join(map(json.dumps, (renamed, replaced))))
    labels = load_labels("labels.jsonl", None, "out")
    assert [(x.id, x.video) for x in labels] == [("renamed", os.path.abspath("videos/a.mp4"))]
    assert "replaced: its file now holds other footage" in caplog.text
