import asyncio
import http.client
import io
import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import closing, contextmanager
from types import SimpleNamespace
from urllib.parse import urlencode, urlsplit

import av
import numpy as np
import pytest
from aiohttp import web
from PIL import Image

from grounding.cli.serve import serve
from grounding.errors import InputError
from grounding.index.catalogue import CatalogueVideo
from grounding.io.storage import Location
from grounding.labels.store import LabelStore
from grounding.query.search import Findings, FoundTube
from grounding.results.folder import OutputFolder
from grounding.review.listening import listen
from grounding.review.media import h264_piece
from grounding.review.server import review_app
from grounding.review.sources import IndexSource, OutputSource
from grounding.stgrn.tubes.values import Tube
from grounding.video.values import VideoFacts
from tests.builders import rows_of, tube, write_output
from tests.footage import write_video

TOKEN = "chosen"


def square_video(path, stamps=range(120), **options):
    """At 10 frames a second, a white square of 40 pixels whose left edge is at 20 a second."""
    frames = np.zeros((len(stamps), 136, 320, 3), np.uint8)
    for frame, stamp in zip(frames, stamps, strict=True):
        frame[48:88, 2 * stamp : 2 * stamp + 40] = 255
    return write_video(path, frames, rate=10, stamps=stamps, **options)


def left_edge(pixels):
    return np.flatnonzero(np.asarray(pixels)[68].min(-1) > 128)[0]


class SquareSearcher:
    """Finds the square `count` times, in place of an index and its models."""

    def __init__(self, video, count):
        self.asked, self.count = [], count
        facts = VideoFacts(12.0, 320, 136, 120, 60, None)
        places = {"a.avi": video, "offline.avi": video.with_name("offline.avi")}
        self._videos = {
            name: CatalogueVideo(str(place), name, name, name, None, facts)
            for name, place in places.items()
        }

    def videos(self):
        return self._videos

    def gaps(self):
        return []

    def is_unchanged(self, place, content_hash):
        return True

    def search(self, query, *, limit, filters, threshold, **_):
        self.asked.append((query, filters))
        found = [self._found(n, query) for n in range(self.count)]
        return Findings([t for t in found if filters.video_id in (None, t.video.id)][:limit], True)

    def _found(self, number, query):
        start_s = (4, 9, 1)[number % 3] + number / 1000
        times_s = np.arange(start_s, start_s + 1.99, 0.2)
        boxes = (20 * times_s[:, None] * (1, 0, 1, 0) + (0, 48, 40, 88)) / (320, 136, 320, 136)
        frames, sure = np.rint(10 * times_s).astype(int), np.ones(len(boxes), np.float32)
        per_frame = times_s, frames, boxes.astype(np.float32), sure
        return FoundTube(
            self._videos["offline.avi" if number == 2 else "a.avi"],
            "q",
            query if isinstance(query, str) else "like a.avi",
            number + 1,
            Tube(1 - number / 1000, start_s, start_s + 2, *per_frame),
        )


@contextmanager
def serving(source, labels, token=TOKEN):
    """The server's address, with no token in it."""
    loop, listener = asyncio.new_event_loop(), listen("127.0.0.1", 0)
    app = review_app(source, LabelStore(Location.parse(labels)), token)
    runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1)
    thread = threading.Thread(target=loop.run_forever)
    thread.start()

    def run(step):
        asyncio.run_coroutine_threadsafe(step, loop).result()

    try:
        run(runner.setup())
        run(web.SockSite(runner, listener).start())
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/"
    finally:
        run(runner.cleanup())
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


def ask(address, path, body=None, headers=None, **query):
    with closing(http.client.HTTPConnection(urlsplit(address).netloc, timeout=30)) as connection:
        connection.request(
            "POST" if body else "GET",
            f"{path}?{urlencode(query)}",
            body and json.dumps(body),
            {"Content-Type": "application/json", "Authorization": f"Bearer {TOKEN}"}
            | (headers or {}),
        )
        reply = connection.getresponse()
        return SimpleNamespace(status=reply.status, headers=reply.headers, data=reply.read())


def hits_of(address, limit=24, seen=(), **search):
    reply = ask(address, "/api/hits", {"search": search, "limit": limit, "seen": list(seen)})
    return json.loads(reply.data)["hits"]


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return square_video(tmp_path_factory.mktemp("archive") / "a.avi", codec="mpeg4")


@pytest.fixture
def index(video):
    return IndexSource("index", SquareSearcher(video, 5))


@pytest.fixture
def address(index, tmp_path):
    with serving(index, tmp_path / "labels.jsonl") as address:
        yield address


def test_a_longer_search_gives_only_the_hits_not_yet_seen(address):
    first = hits_of(address, 2, q="a square")
    rest = hits_of(address, 9, [hit["id"] for hit in first], q="a square")
    assert [hit["score"] for hit in first + rest] == [1, 0.999, 0.998, 0.997, 0.996]


def test_marks_survive_a_restart_and_can_be_taken_back_after_it(index, video, tmp_path):
    labels = tmp_path / "labels.jsonl"
    with serving(index, labels) as address:
        hit = hits_of(address, q="a square")[1]
        ask(address, "/api/mark", {"hit": hit, "mark": {"answer": "right", "span_s": [9.5, 11]}})
        assert json.loads(labels.read_text())["video"] == str(video)
    with serving(index, labels) as address:
        marks = [hit["mark"] for hit in hits_of(address, 3, q="a square")]
        assert marks == [None, {"answer": "right", "span_s": [9.5, 11]}, None]
        assert not any(hit["mark"] for hit in hits_of(address, q="a circle"))
        ask(address, "/api/mark", {"hit": hit, "mark": None})
    assert labels.read_text() == ""


def test_a_picture_is_the_frame_at_that_time(address):
    reply = ask(address, "/api/frame", video="a.avi", at=7.3)
    assert left_edge(Image.open(io.BytesIO(reply.data))) == 146


@pytest.mark.parametrize(("name", "codec"), [("a.mkv", "ffv1"), ("a.ts", "mpeg2video")])
def test_a_piece_is_h264_whose_frames_keep_their_uneven_times(tmp_path, name, codec):
    stamps = [n for n in range(120) if n < 45 or n % 3 == 0]
    piece = h264_piece(Location.parse(square_video(tmp_path / name, stamps, codec=codec)), 1)
    with av.open(io.BytesIO(piece.mp4)) as file:
        assert file.streams.video[0].codec_context.name == "h264"
        frames = list(file.decode(video=0))
    shown = [stamp for stamp in stamps if 50 <= stamp < 100]
    assert [10 * (piece.start_s + frame.time) for frame in frames] == pytest.approx(shown)
    assert [left_edge(f.to_ndarray(format="rgb24")) for f in frames] == [2 * n for n in shown]
    assert h264_piece(Location.parse(tmp_path / name), 3) is None


def test_only_videos_of_the_catalogue_are_served(address, video):
    other = video.with_name("other.avi")
    other.write_bytes(video.read_bytes())
    for name in ("other.avi", other, video, f"../{video.parent.name}/a.avi", ""):
        assert ask(address, "/api/frame", video=name, at=0).status == 404
        assert ask(address, "/api/piece", video=name, at=0).status == 404
    assert ask(address, "/static/../server.py").status in (403, 404)
    hit = hits_of(address, q="a square")[0] | {"video_id": str(other)}
    assert ask(address, "/api/mark", {"hit": hit, "mark": {"answer": "wrong"}}).status == 404


@pytest.mark.parametrize(
    ("path", "body", "query", "cause"),
    [
        ("/api/frame", None, {"video": "a.avi", "at": "nan"}, "at: "),
        ("/api/piece", None, {"video": "a.avi", "at": 99}, "lasts only 12.0 s"),
        ("/api/reading", None, {"q": "?!"}, "has no words"),
        ("/api/hits", {"search": {"q": "a", "zone": "left"}}, {}, "the zone left must be"),
        ("/api/hits", {"search": {"q": "a", "min_score": 7}}, {}, "min_score: "),
        ("/api/hits", {"search": {"like": "a.avi"}}, {}, "the example must be a box"),
    ],
)
def test_a_bad_request_is_told_its_fault(address, path, body, query, cause):
    reply = ask(address, path, body, **query)
    assert reply.status == 400
    assert cause in reply.data.decode()


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 200),
        ({"Host": "[::1]:9000"}, 200),
        ({"Host": "rebound.example", "Origin": "http://rebound.example", "Authorization": ""}, 401),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Content-Type": "text/plain"}, 415),
    ],
)
def test_other_sites_are_refused(address, headers, status):
    assert ask(address, "/api/hits", {"search": {"q": "a square"}}, headers).status == status


def test_another_site_may_link_to_the_page_but_not_frame_it(address):
    def opened_as(kind):
        return ask(address, "/", None, {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": kind})

    assert opened_as("iframe").status == 403
    assert opened_as("document").status == 200
    assert "default-src 'none'" in opened_as("document").headers["Content-Security-Policy"]


def test_a_request_with_too_many_seen_hits_is_refused_by_its_size_or_first_fault(address):
    def asked_with(seen):
        reply = ask(address, "/api/hits", {"search": {"q": "a square"}, "seen": seen})
        return reply.status, reply.data.decode()

    assert asked_with([0] * 2_000_000)[0] == 413
    assert asked_with([0] * 300_000) == (400, "seen: Input should be a valid string.")
    assert "at most 20000 items" in asked_with(list(map(str, range(20_001))))[1]
    assert asked_with([f"review-{n:025}" for n in range(20_000)])[0] == 200


def test_a_token_guards_everything_and_then_leaves_the_address(index, tmp_path):
    with serving(index, tmp_path / "labels.jsonl", token="sésame") as address:
        for path in ("/", "/static/page.js", "/api/summary", "/api/frame"):
            assert ask(address, path, token="wrong").status == 401
        reply = ask(address, "/", q="cat", token="sésame")
        assert reply.headers["Location"] == "/?q=cat"
        cookie = reply.headers["Set-Cookie"].partition(";")[0]
        assert ask(address, "/api/summary", None, {"Cookie": cookie}).status == 200
        assert ask(address, "/api/summary", None, {"Cookie": cookie + "0"}).status == 401


@pytest.fixture
def output(tmp_path):
    rows = [
        rows_of("bay/a.mp4", "a cat", [tube(0, 4, 0.9), tube(6, 9, 0.2)]),
        rows_of("bay/b.mp4", "a cat on a mat", [tube(0, 5, 0.7)]),
        rows_of("yard/c.mp4", "a cat", [tube(0, 5, 0.6)]),
        rows_of("yard/d.mp4", "a dog", []),
    ]
    return write_output(tmp_path / "out", rows)


def test_an_output_is_filtered_by_whole_sentence_and_part_of_a_name(output, tmp_path):
    with serving(OutputSource(OutputFolder.of_job(output), []), tmp_path / "l.jsonl") as address:

        def scores(**search):
            return [hit["score"] for hit in hits_of(address, **search)]

        assert scores() == [0.9, 0.7, 0.6]
        assert scores(q="a cat") == [0.9, 0.6]
        assert scores(q="a cat", videos="BAY", min_score=0) == [0.9, 0.2]
        assert scores(q="a dog", min_score=0) == []
        sentences = json.loads(ask(address, "/api/summary").data)["sentences"]
        assert dict(sentences) == {"a cat": 2, "a cat on a mat": 1, "a dog": 0}


@pytest.mark.parametrize("chosen", ["", TOKEN])
def test_the_command_prints_its_token_saves_beside_the_output_and_stops(output, chosen):
    command = [sys.executable, "-m", "grounding", "serve", output, "--port", "0"]
    environment = os.environ | {"GROUNDING_TOKEN": chosen}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as server:
        try:
            address = next(line for line in server.stdout if "http://" in line).split()[-1]
            assert address.startswith("http://127.0.0.1:")
            printed = address.partition("/?token=")[2]
            assert printed == chosen if chosen else len(printed) >= 32
            assert ask(address, "/api/summary", None, {"Authorization": ""}).status == 401
            token = {"Authorization": f"Bearer {printed}"}
            hit = json.loads(ask(address, "/api/hits", {"search": {}}, token).data)["hits"][0]
            ask(address, "/api/mark", {"hit": hit, "mark": {"answer": "wrong"}}, token)
        finally:
            server.send_signal(signal.SIGTERM)
    assert server.returncode == 0
    assert json.loads((Location.parse(output) / "labels.jsonl").read())["span_s"] is None


def test_the_command_names_what_is_wrong_with_its_arguments(output, tmp_path):
    with listen("127.0.0.1", 0) as busy:
        for arguments, cause in (
            ({}, "give either"),
            ({"folder": output, "index": output}, "give either"),
            ({"folder": str(tmp_path)}, "not a job's output"),
            ({"folder": output, "port": busy.getsockname()[1]}, "already in use"),
        ):
            with pytest.raises(InputError, match=cause):
                serve(**arguments)
