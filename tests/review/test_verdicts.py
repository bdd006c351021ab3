"""The page saves the verdicts that the user gave, and no others."""

import json
import shutil
from dataclasses import replace
from unicodedata import normalize

import numpy as np
import pytest
from playwright.sync_api import expect

from grounding.io.storage import Location
from grounding.labels.store import LabelStore
from grounding.query.learning.examples import extent_of
from grounding.query.search import Findings
from grounding.results.folder import OutputFolder
from grounding.review.sources import IndexSource, OutputSource
from grounding.stgrn.tubes.joining import TubeLimits
from grounding.stgrn.tubes.judged import JudgedHits, RightHit
from grounding.stgrn.tubes.values import Tube
from tests.builders import rows_of, write_output
from tests.review.test_page import (  # noqa: F401
    assert_box_is_on_the_square,
    browser,
    seek,
    video,
    visit,
)
from tests.review.test_server import SquareSearcher

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
# ruff: noqa: F811


class Cameras(SquareSearcher):
    """Each camera has the square from 4 to 6 s. Filters and marks act as they do on an index."""

    def __init__(self, video, labels, scores):
        super().__init__(video, 0)
        self._square = self._found(0, "a square")
        self._store, self._scores = LabelStore(Location.parse(labels)), scores
        plain, self._videos = self._videos["a.avi"], {}
        for n in range(len(scores)):
            name = normalize("NFD", f"Küche{n}/a.avi")
            facts = replace(
                plain.facts, recorded_at=f"2024-05-0{n + 1}T21:30:00Z" if n < 2 else None
            )
            self._videos[name] = replace(plain, id=name, content_hash=f"hash{n}", facts=facts)

    def search(self, query, *, limit, filters, threshold, **_):
        found = []
        for clip, score in zip(self._videos.values(), self._scores, strict=True):
            tubes = [replace(self._square.tube, score=score)]
            for tube in self._judged(clip).refine(tubes, (0, 12), TubeLimits(None, 0)):
                is_taken = filters.takes(clip) and filters.takes_tube(clip, tube)
                if is_taken and tube.score >= threshold:
                    found.append(self._square._replace(video=clip, sentence=query, tube=tube))
        return Findings(sorted(found, key=lambda found: -found.tube.score)[:limit], True)

    def _judged(self, video):
        right, wrong = [], []
        for label in self._store.labels().values():
            extent = extent_of(label, video.facts)
            if label.content_hash == video.content_hash and label.span_s:
                times_s = (grid := np.arange(60) / 5)[extent.during(grid)]
                boxes, sure = (
                    np.float32(extent.boxes_at(times_s)),
                    np.ones(len(times_s), np.float32),
                )
                tube = Tube(1.0, *label.span_s, times_s, (10 * times_s).astype(int), boxes, sure)
                right.append(RightHit(tube, label.range_s))
            elif label.content_hash == video.content_hash:
                wrong.append(extent)
        return JudgedHits(tuple(right), tuple(wrong))


@pytest.fixture
def cameras(visit, video, tmp_path):
    def cameras(*scores, query="?q=a+square"):
        searcher = Cameras(video, tmp_path / "labels.jsonl", scores)
        page = visit(IndexSource("index", searcher, learns=True), query)
        expect(page.locator(".card").first).to_be_visible()
        return page

    return cameras


@pytest.fixture
def saved(tmp_path):
    def saved():
        file = tmp_path / "labels.jsonl"
        return list(map(json.loads, file.read_text().splitlines())) if file.exists() else []

    return saved


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def marks_sent(page):
    sent = []
    page.on("request", lambda request: request.url.endswith("/mark") and sent.append(request))
    return sent


def expect_marks(page, *answers):
    script = "() => [...document.querySelectorAll('.card')].map((card) => card.dataset.mark).join()"
    page.wait_for_function(f"(wanted) => ({script})() === wanted", arg=",".join(answers))


def search_with(page, **filters):
    if page.locator("#filters").is_hidden():
        page.get_by_role("button", name="Filters").click()
    for name in ("videos", "since", "zone"):
        page.locator(f"[name={name}]").fill(filters.get(name, ""))
    with page.expect_response("**/hits"):
        page.keyboard.press("Enter")


def test_typing_never_marks(visit, video):
    page = visit(SquareSearcher(video, 3))
    sent, field, cards = marks_sent(page), page.locator("#sentence"), page.locator(".card")
    expect(field).to_be_focused()
    page.keyboard.type("a bicycle\n")
    expect(cards).to_have_count(3)
    page.keyboard.type(" near a tree")
    expect(field).to_have_value("a bicycle near a tree")
    # An input method's arrows choose among its candidates.
    field.dispatch_event("keydown", {"key": "ArrowDown", "isComposing": True})
    expect(field).to_be_focused()

    for start, sentence in [
        (lambda: page.get_by_role("button", name="Search", exact=True).click(), "yellow van"),
        (lambda: page.locator("#count").click(), "dunny"),
        (page.reload, "nun"),
        (lambda: press(page, "ArrowDown", "/"), "no one"),
        (lambda: press(page, "ArrowDown"), "a man"),
        (lambda: press(page, "ArrowDown", "Enter"), "big onion"),
    ]:
        start()
        expect(cards).to_have_count(3)
        page.keyboard.type(sentence)
        expect(field).to_have_value(sentence)
    assert not sent


def test_a_late_answer_does_not_take_the_focus_from_the_field(cameras):
    page, held = cameras(0.9, 0.55), []
    page.route("**/ranking", lambda route: held.append(route))
    with page.expect_request("**/ranking"):
        press(page, "ArrowDown", "d", "/")
    expect(page.locator("#grid")).to_have_attribute("aria-busy", "true")
    held[0].continue_()
    expect(page.locator(".doubt:visible")).to_have_count(1)
    expect(page.locator("#sentence")).to_be_focused()


def test_an_outputs_sentences_are_walked_and_typed_without_marking(visit, tmp_path):
    rows = [rows_of(f"{n}.mp4", text) for n, text in enumerate(["a cat", "a dog", "nanny"])]
    page = visit(OutputSource(OutputFolder.of_job(write_output(tmp_path / "out", rows)), []))
    sent = marks_sent(page)
    expect(page.locator(".card")).to_have_count(3)
    press(page, "ArrowDown", "/")
    for name in ("0.mp4", "1.mp4"):
        press(page, "ArrowDown")
        expect(page.locator(".card .video")).to_have_text([name])
    page.keyboard.type("nanny")
    expect(page.locator(".card .video")).to_have_text(["2.mp4"])
    assert not sent
    press(page, "Escape", "ArrowDown", "y")
    expect_marks(page, "right")


def test_no_key_overwrites_a_verdict_by_accident(visit, video, saved):
    page = visit(SquareSearcher(video, 3), "?q=a+square")
    page.locator(".card button.right").nth(1).dblclick()
    expect_marks(page, "", "right", "")
    press(page, "ArrowLeft")
    for _ in range(3):  # held down
        page.keyboard.down("n")
    page.keyboard.up("n")
    expect_marks(page, "wrong", "right", "")
    press(page, "y", "n")  # it has passed the marked hit, and the list has no more
    expect(page.get_by_role("alert")).to_contain_text("You have just marked this hit")
    expect_marks(page, "wrong", "right", "right")
    assert [label["span_s"] is None for label in saved()] == [False, True, False]
    press(page, "ArrowLeft", "n")
    expect_marks(page, "wrong", "wrong", "right")


def test_a_key_moves_on_from_a_hit_of_the_timeline(visit, video, saved):
    page = visit(SquareSearcher(video, 2), "?q=a+square")
    page.locator(".card .picture").first.click()
    page.locator("#others [aria-current=false]").click()
    press(page, "y")
    expect(page.locator("#viewer-facts")).to_contain_text("0:04.0 to 0:06.0")
    page.locator("#viewer button.wrong").click()
    expect_marks(page, "wrong", "right")
    press(page, "Enter", "i")
    expect(page.get_by_role("alert")).to_contain_text("This hit is marked wrong")
    assert [label["span_s"] for label in saved()] == [[9.001, 11.001], None]


def test_a_mended_hit_keeps_its_trim_and_its_own_boxes_after_a_reload(cameras, saved):
    page = cameras(0.9)
    press(page, "ArrowDown", "Enter", "Space")
    seek(page, 4.6)
    press(page, "o")
    expect(page.locator("#viewer-facts")).to_contain_text("0:04.0 to 0:04.6")
    trimmed = saved()
    page.reload()
    expect(page.locator(".card .badge")).to_have_text(["✓ Right, span mended"])
    press(page, "ArrowDown", "y", "Enter", "Space")
    seek(page, 5.8)
    assert saved() == trimmed
    press(page, "o")
    expect(page.locator("#viewer-facts")).to_contain_text("0:04.0 to 0:05.8")
    (label,) = saved()
    times_s, lefts = np.array(label["boxes"])[:, :2].T
    assert (times_s[-1], lefts) == (5.8, pytest.approx(20 * times_s))
    press(page, "u")
    expect(page.locator("#viewer-facts")).to_contain_text("0:04.0 to 0:04.6")
    assert saved() == trimmed


def test_undo_names_its_hit_and_spares_other_searches_and_tabs(visit, video, saved):
    page = visit(SquareSearcher(video, 2), "?q=a+square")
    expect(page.locator(".card")).to_have_count(2)
    press(page, "ArrowDown", "y", "y")
    expect_marks(page, "right", "right")
    page.keyboard.type("/a box\n")
    expect_marks(page, "", "")
    press(page, "ArrowDown", "u")
    expect(page.get_by_role("alert")).to_have_text("This search has no mark to undo.")
    page.go_back()
    expect_marks(page, "right", "right")

    with page.expect_popup() as opened:
        page.evaluate("() => void window.open(location.href)")
    opened.value.locator(".card button.wrong").last.click()
    expect_marks(opened.value, "right", "wrong")
    opened.value.close()
    page.locator("#undo").click()
    expect(page.get_by_role("alert")).to_contain_text("Not undone: a.avi at 0:09.0. It has been")
    expect_marks(page, "right", "wrong")
    page.locator("#undo").click()
    expect(page.get_by_role("alert")).to_contain_text("“a square” in a.avi at 0:04.0 is unmarked")
    assert [label["span_s"] for label in saved()] == [None]


def test_a_failed_save_names_its_hit_and_stays_there(visit, video, tmp_path):
    page = visit(SquareSearcher(video, 2), "?q=a+square")
    expect(page.locator(".card")).to_have_count(2)
    (tmp_path / "labels.jsonl").mkdir()
    press(page, "ArrowDown", "y")
    expect(page.get_by_role("alert")).to_contain_text("Not saved: a.avi at 0:04.0.")
    expect(page.locator(".card .badge")).to_have_text(["Not saved", ""])
    expect(page.locator(".card").first).to_be_focused()


def test_marking_goes_down_the_ranking_and_doubtful_hits_come_only_on_request(cameras, saved):
    page = cameras(0.99, 0.98, 0.97, 0.96, 0.95, 0.94, 0.52, 0.49, 0.4)
    press(page, "ArrowDown")
    for key in "yyyydny":
        with page.expect_response("**/ranking"):
            press(page, key)
        expect(page.locator("#grid")).to_have_attribute("aria-busy", "false")
        expect(page.locator(".card.chosen .doubt:visible")).to_have_count(int(key == "d"))
    assert [label["content_hash"] for label in saved()] == [f"hash{n}" for n in (0, 1, 2, 3, 7, 4)]


def test_a_copy_shows_its_twins_mark_and_is_passed_over(visit, video, saved):
    class Twins(SquareSearcher):
        def search(self, query, **options):
            first, second = super().search(query, **options).tubes
            self._videos["copy.avi"] = replace(first.video, id="copy.avi")
            return Findings([first, first._replace(video=self._videos["copy.avi"]), second], True)

    page = visit(Twins(video, 2), "?q=a+square")
    expect(page.locator(".card")).to_have_count(3)
    press(page, "ArrowDown", "y", "n")
    expect_marks(page, "right", "right", "wrong")
    assert len(saved()) == 2


def test_weaker_matches_end_with_their_sentence(cameras):
    page = cameras(0.9, 0.2)
    page.get_by_role("button", name="Show weaker matches").click()
    expect(page.locator("#count")).to_have_text("2 hits, with weaker matches")
    page.keyboard.type("a box\n")
    expect(page.locator("#count")).to_have_text("1 hit")


def test_filters_hold_for_wrong_hits_pictures_and_the_count_of_undated_videos(cameras):
    page = cameras(0.9, 0.8, 0.7, 0.6)
    count, left_out = page.locator("#count"), "with no recording time left out"
    page.locator(".card button.wrong").first.click()
    expect(count).to_have_text("4 hits · 1 wrong")
    copied = page.locator(".card .when").nth(1).inner_text().split(" · ")[1]
    search_with(page, since=copied)
    expect(count).to_have_text(f"1 hit · 2 videos {left_out}")
    search_with(page, since="2024-05-01", videos="üCHE3")
    expect(count).to_have_text(f"1 video {left_out}")
    search_with(page, since="2024-05-01", videos="küche0")
    expect(count).to_have_text("1 hit · 1 wrong")
    search_with(page, zone="0.9,0,1,1")
    expect(page.locator("#message")).to_contain_text("Nothing found")
    search_with(page, zone="0.42,0,1,1")  # which only the last box enters
    expect(count).to_have_text("4 hits · 1 wrong")
    expect(page.locator(".card rect").first).to_have_attribute("x", "116")
    expect(page.locator(".card img").first).to_be_visible()
    assert_box_is_on_the_square(page.locator(".card .picture").first)
    search_with(page, since="last week")
    expect(page.locator("#message")).to_contain_text('Since "last week" is not a time')


def test_a_video_that_is_indexed_at_its_new_place_is_shown_without_a_reload(visit, video):
    page = visit(searcher := SquareSearcher(video, 3), "?q=a+square")
    card = page.locator(".card").last
    expect(card).to_contain_text("offline or gone")
    moved = replace(searcher.videos()["offline.avi"], address=str(video))
    searcher._videos = searcher.videos() | {"offline.avi": moved}
    card.locator(".facts").click()
    expect(card.locator("img")).to_be_visible()
    expect(card.locator(".problem")).to_be_hidden()


def test_back_closes_the_player_and_returns_to_the_place_in_the_list(visit, video):
    page = visit(SquareSearcher(video, 40), "?q=a+square")
    card, player, address = page.locator(".card").nth(30), page.locator("#viewer"), page.url
    page.locator(".card").nth(23).scroll_into_view_if_needed()
    card.locator(".picture").click()
    expect(player).to_be_visible()
    page.go_back()
    expect(player).to_be_hidden()
    expect(card).to_be_focused()
    press(page, "Enter", "Escape", "Enter", "m")
    expect(page.locator("#reading")).to_contain_text("Like this")
    page.go_back()
    expect(card).to_contain_class("chosen")
    expect(card).to_be_in_viewport()
    expect(player).to_be_hidden()
    assert page.url == address


def test_a_damaged_line_of_marks_is_named_and_the_others_count(visit, video, tmp_path):
    page = visit(SquareSearcher(video, 2), "?q=a+square")
    page.locator(".card button.right").first.click()
    expect_marks(page, "right", "")
    expect(page.locator("#problems")).to_be_hidden()
    with (tmp_path / "labels.jsonl").open("ab") as file:
        file.write('{"sentence": "猫'.encode()[:-1] + bytes(9))
    page.reload()
    expect_marks(page, "right", "")
    expect(page.locator("#problems")).to_contain_text("1 line of the saved marks cannot be read")
    expect(page.locator("#problems")).to_contain_text("labels.jsonl line 2")
