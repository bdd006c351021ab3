import io
import json
import re
import shutil
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from grounding.query.examples import Like
from grounding.results.folder import OutputFolder
from grounding.review.sources import IndexSource, OutputSource
from tests.builders import rows_of, tube, write_output
from tests.review.test_server import TOKEN, SquareSearcher, serving, square_video
from tests.video.test_cutting import beep_s, write_with_sound

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"),
            args=["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
        )


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    """In a codec that no browser plays."""
    return square_video(tmp_path_factory.mktemp("archive") / "a.avi", codec="mpeg4")


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page. No script may fail, and nothing may be asked of another site."""
    faults = []
    with ExitStack() as stack:

        def visit(source, query="", width=1280):
            source = IndexSource("index", source) if isinstance(source, SquareSearcher) else source
            address = stack.enter_context(serving(source, tmp_path / "labels.jsonl"))
            page = stack.enter_context(browser.new_page(viewport={"width": width, "height": 800}))
            page.on("pageerror", faults.append)
            page.on("console", lambda m: "Security Policy" in m.text and faults.append(m.text))
            page.on("request", lambda r: address in r.url or faults.append(r.url))
            page.goto(f"{address}{query}{'&' if query else '?'}token={TOKEN}")
            return page

        yield visit
    assert not faults


def spans_saved(folder):
    lines = (folder / "labels.jsonl").read_text().splitlines()
    return [json.loads(line)["span_s"] for line in lines]


def assert_box_is_on_the_square(picture):
    pixels = np.asarray(Image.open(io.BytesIO(picture.screenshot())).convert("RGB"), int)
    row = pixels[len(pixels) // 2]
    box = np.flatnonzero((row[:, 0] > 200) & (row[:, 2] < 90))
    square = np.flatnonzero(row.min(-1) > 200)
    assert square[[0, -1]] == pytest.approx(box[[0, -1]], abs=0.015 * len(row))


def seek(page, time_s):
    page.locator("#seek").fill(str(time_s))
    expect(page.locator("#time")).to_have_text(f"0:{time_s:04.1f}")
    expect(page.locator("#stage")).not_to_contain_class("waiting")


def test_a_typed_sentence_is_explained_pictured_and_has_an_address(visit, video):
    page = visit(SquareSearcher(video, 3))
    expect(page.get_by_text("Search 2 videos")).to_be_visible()
    page.keyboard.type("a white square yesterday\n")
    expect(page.locator(".card")).to_have_count(3)
    assert page.url.endswith("/?q=a+white+square+yesterday")
    page.reload()
    expect(page.locator("#reading mark")).to_have_text(["yesterday"])
    expect(page.locator("#reading")).to_contain_text("colour white")
    expect(page.locator(".card img").first).to_be_visible()
    assert_box_is_on_the_square(page.locator(".card .picture").first)
    expect(page.locator(".card").last).to_contain_text("offline or gone")
    page.get_by_role("button", name="Filters").click()
    page.get_by_label("Since").fill("2024-05-01")
    page.keyboard.press("Enter")
    expect(page.locator("#count")).to_contain_text("2 videos with no recording time left out")
    assert page.url.endswith("yesterday&since=2024-05-01")


def test_keys_mark_mend_and_undo(visit, video, tmp_path):
    page = visit(SquareSearcher(video, 3), "?q=a+square")
    expect(page.locator(".card")).to_have_count(3)
    page.keyboard.press("ArrowDown")
    page.keyboard.type("yn")
    expect(page.locator("#count")).to_have_text("3 hits · 1 right · 1 wrong")
    assert spans_saved(tmp_path) == [[4, 6], None]
    page.keyboard.press("u")
    expect(page.locator("#count")).to_have_text("3 hits · 1 right")
    for key in ("ArrowLeft", "Enter", "Space"):
        page.keyboard.press(key)
    seek(page, 4.5)
    page.keyboard.press("i")
    expect(page.locator("#viewer .badge")).to_contain_text("span mended")
    seek(page, 7)
    page.keyboard.press("o")
    expect(page.locator("#viewer-facts")).to_contain_text("0:04.5 to 0:07.0")
    assert spans_saved(tmp_path) == [[4.5, 7]]
    page.keyboard.press("u")
    expect(page.locator("#viewer-facts")).to_contain_text("0:04.5 to 0:06.0")
    page.reload()
    expect(page.locator(".card .badge").first).to_contain_text("span mended")
    page.locator(".card button.right").first.click()
    expect(page.locator("#count")).to_have_text("3 hits")
    assert spans_saved(tmp_path) == []


def test_a_hit_plays_across_pieces_with_its_box_and_leads_to_others(visit, video):
    searcher = SquareSearcher(video, 3)
    page = visit(searcher, "?q=a+square")
    page.locator(".card .picture").first.click()
    page.wait_for_function("() => document.getElementById('seek').valueAsNumber > 5.1")
    page.keyboard.press("Space")
    for time_s in (4.3, 5.7):
        seek(page, time_s)
        page.wait_for_function("() => !document.querySelector('video').seeking")
        assert_box_is_on_the_square(page.locator("#stage"))
    expect(page.locator("#others button")).to_have_count(2)
    page.keyboard.press("m")
    expect(page.locator("#reading")).to_contain_text("a.avi at 0:05.7")
    expect(page.locator(".card")).to_have_count(3)
    assert searcher.asked[-1][0] == Like("a.avi", 5.7, (114, 48, 154, 88), "a.avi")
    page.go_back()
    expect(page.locator("#reading")).to_contain_text("target")
    page.locator(".card .picture").first.click()
    page.locator("#others [aria-current=false]").click()
    expect(page.locator("#viewer-facts")).to_contain_text("0:09.0 to 0:11.0")


@pytest.mark.parametrize("count", [0, 500])
def test_scrolling_on_a_phone_brings_every_hit_once(visit, video, count):
    page = visit(SquareSearcher(video, count), "?q=a+square", width=375)
    page.wait_for_function(
        "() => (scrollTo(0, 1e9), document.querySelector('#message button'))", polling=50
    )
    assert page.locator(".card").count() == count
    expect(page.locator("#message")).to_contain_text("No more hits" if count else "Nothing found")
    assert page.evaluate("document.documentElement.scrollWidth") == 375


def test_searching_further_finds_what_a_short_search_passed_over(visit, video):
    class Thrifty(SquareSearcher):
        def search(self, query, *, limit, **options):
            return super().search(query, limit=limit // 24, **options)

    page = visit(Thrifty(video, 2), "?q=a+square")
    expect(page.locator("#count")).to_have_text("1 hit")
    page.get_by_role("button", name="Search further").click()
    expect(page.locator("#count")).to_have_text("2 hits")


def test_videos_that_a_damaged_index_leaves_out_are_named(visit, video):
    class Damaged(SquareSearcher):
        def gaps(self):
            return ["2 videos are not searched"]

    page = visit(Damaged(video, 1), "?q=a+square")
    expect(page.locator("#problems")).to_have_text("2 videos are not searched.")


def test_an_output_offers_its_sentences_and_keeps_text_as_text(visit, tmp_path):
    sentence, name = "a <b>cat</b> & co", "<img src=x>.mp4"
    output = write_output(tmp_path / "out", [rows_of(name, sentence), rows_of("b.mp4", "a dog")])
    page = visit(OutputSource(OutputFolder.of_job(output), []))
    expect(page.locator(".card .sentence")).to_have_text([sentence, "a dog"])
    page.locator("#sentences").select_option(sentence)
    expect(page.locator(".card .video")).to_have_text([name])
    expect(page.locator(".said")).to_have_text(sentence)
    expect(page.locator(".card .problem")).to_have_text(re.compile(r"no longer there\.$"))
    expect(page.locator(".card").get_by_text("More like this")).to_be_hidden()


@pytest.mark.parametrize("is_index", [True, False])
def test_a_hit_shows_its_parts_as_text_with_the_weakest_marked(visit, video, tmp_path, is_index):
    hostile = "<img src=x>" + "long " * 40
    parts = [("a square", 0.98), ("white", None), (hostile, 0.0), ("a white square", 0.8)]
    tubes = [tube(0, 5, 0.9, parts=parts), tube(5, 9, 0.6)]

    class WithParts(SquareSearcher):
        def _found(self, number, query):
            return super()._found(number, query)._replace(tube=tubes[number])

    output = write_output(tmp_path / "out", [rows_of("a.mp4", "a white square", tubes)])
    source = WithParts(video, 2) if is_index else OutputSource(OutputFolder.of_job(output), [])
    page = visit(source, "?q=a+white+square", width=375)
    shown = ["a square 0.98", "white not judged", f"{hostile} 0.00", "whole sentence 0.80"]
    expect(page.locator(".card .evidence li")).to_have_text(shown)
    expect(page.locator(".card .weakest")).to_have_text([shown[2]])
    expect(page.locator(".card .evidence").last).to_be_hidden()
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    page.locator(".card .picture").first.click()
    expect(page.locator("#viewer .evidence li")).to_have_text(shown)
    page.keyboard.press("y")
    expect(page.locator("#count")).to_contain_text("1 right")


def test_hits_are_ranked_again_as_checks_arrive(visit, video):
    class Checking(SquareSearcher):
        def search(self, query, **options):
            found = super().search(query, **options)
            if len(self.asked) == 1:
                return replace(found, calls_left=2)
            best = found.tubes[1]._replace(tube=replace(found.tubes[1].tube, verified=0.93))
            return replace(found, tubes=[best])

    page = visit(IndexSource("index", Checking(video, 2), learns=True), "?q=a+square")
    expect(page.locator("#count")).to_have_text("2 hits · taking a second look, 2 to go")
    expect(page.locator("#count")).to_have_text("1 hit")
    expect(page.locator(".card")).to_contain_text("second look 0.93")


def test_the_player_has_sound_and_a_clip_and_the_list_can_be_downloaded(visit, tmp_path):
    page = visit(SquareSearcher(write_with_sound(tmp_path / "a.mp4"), 1), "?q=a+square")
    with page.expect_download() as saved:
        page.click("#csv")
    assert "a square" in saved.value.path().read_text().splitlines()[1]
    page.click(".card .picture")
    page.wait_for_function("() => document.querySelector('video')?.webkitAudioDecodedByteCount")
    assert not page.locator("video").evaluate("video => video.muted")
    with page.expect_download() as saved:
        page.click("text=Download clip")
    assert saved.value.suggested_filename.startswith("a-avi--0-02.0--")
    assert 2 + beep_s(io.BytesIO(saved.value.path().read_bytes())) == pytest.approx(6, abs=0.1)
