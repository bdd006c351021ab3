"""The page's requests. Videos are named by id, so no request can name a file."""

import asyncio
import logging
import re
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from typing import IO, Any, TypeVar

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, ValidationError

from grounding.errors import GroundingError, InputError
from grounding.io.storage import FileVersion, Location, printable
from grounding.labels.store import LabelStore
from grounding.results.exports.tables import as_csv
from grounding.results.handover import COMMENT, clip_name
from grounding.results.verdicts import HitVerdicts
from grounding.review.cards import Cards
from grounding.review.guard import add_headers, guard
from grounding.review.marks import CONTEXT_S, Mark, PageHit, label_of, mark_of
from grounding.review.media import PIECE_S, Piece, frame_jpeg, h264_piece
from grounding.review.sources import KnownVideo, Search, Source
from grounding.video.cutting import cut

Body = TypeVar("Body", bound=BaseModel)
Result = TypeVar("Result")
_STATIC = Path(__file__).with_name("static")
_MOST_HITS = 10_000
_MOST_SEEN = 2 * _MOST_HITS  # the page also holds wrong and doubtful hits
_LARGEST_REQUEST_BYTES = 1 << 20  # room for that many ids
_LARGEST_MARK_BYTES = 32 << 20  # a hit that lasts all day has 432,000 boxes
_KEEP = {"Cache-Control": "private, max-age=300"}
log = logging.getLogger(__name__)


class _HitsRequest(BaseModel):
    search: Search
    limit: int = Field(24, ge=1, le=_MOST_HITS)
    video_id: str | None = None
    # Ids, since a longer search may put new hits before old ones.
    seen: set[str] = Field(set(), max_length=_MOST_SEEN, fail_fast=True)


class _MarkRequest(BaseModel):
    hit: PageHit
    mark: Mark | None  # None takes a mark back
    replaces: Mark | None = None  # if given, even as None, any other saved mark stays


class _Moment(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    video: str
    content: str | None = None  # the hash of the footage that the page has a hit in
    at: float = Field(ge=0)


class _ClipRequest(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    video_id: str
    content_hash: str
    start_s: float = Field(ge=0)
    end_s: float = Field(gt=0)
    start_at: AwareDatetime | None = None


def review_app(source: Source, store: LabelStore, token: str) -> web.Application:
    app = web.Application(
        middlewares=[guard(token), _errors_as_text], client_max_size=_LARGEST_REQUEST_BYTES
    )
    routes = _Routes(source, store)
    app.on_response_prepare.append(add_headers)
    app.on_cleanup.append(routes.close)
    app.add_routes(
        [
            web.get("/", routes.page),
            web.static("/static", _STATIC),
            web.get("/api/summary", routes.summary),
            web.get("/api/reading", routes.reading),
            web.get("/api/video", routes.video),
            web.post("/api/hits", routes.hits),
            web.post("/api/ranking", routes.ranking),
            web.post("/api/mark", routes.mark),
            web.get("/api/frame", routes.frame),
            web.get("/api/piece", routes.piece),
            web.post("/api/clip", routes.clip),
            web.post("/api/csv", routes.csv),
        ]
    )
    return app


class _Routes:
    def __init__(self, source: Source, store: LabelStore) -> None:
        self._source, self._store, self._saving = source, store, threading.Lock()
        # Apart, so that a mark never waits for a search, nor playback for a page of pictures.
        self._searches, self._frames = ThreadPoolExecutor(1), ThreadPoolExecutor(2)
        self._pieces = ThreadPoolExecutor(2)

    async def close(self, _: web.Application) -> None:
        for threads in (self._searches, self._frames, self._pieces):
            threads.shutdown(wait=False, cancel_futures=True)

    async def page(self, _: web.Request) -> web.StreamResponse:
        return web.FileResponse(_STATIC / "index.html")

    async def summary(self, _: web.Request) -> web.Response:
        summary = await _on(self._searches, self._source.summary)
        settings = {"labels": str(self._store.file), "piece_s": PIECE_S, "context_s": CONTEXT_S}
        return web.json_response(summary | settings)

    async def reading(self, request: web.Request) -> web.Response:
        sentence = Search.model_validate({"q": request.query.get("q", "")}).q
        explanation = await _on(self._searches, lambda: self._source.explain(sentence))
        return web.json_response(asdict(explanation))

    async def video(self, request: web.Request) -> web.Response:
        video = await asyncio.to_thread(self._video, request.query.get("video", ""))
        return web.json_response({"width": video.width, "height": video.height})

    async def hits(self, request: web.Request) -> web.Response:
        asked = await _body(request, _HitsRequest)
        return await _on(self._searches, lambda: web.json_response(self._new_hits(asked)))

    async def ranking(self, request: web.Request) -> web.Response:
        asked = await _body(request, _HitsRequest)
        return await _on(self._searches, lambda: web.json_response(self._ranking(asked)))

    async def mark(self, request: web.Request) -> web.Response:
        asked = await _body(request.clone(client_max_size=_LARGEST_MARK_BYTES), _MarkRequest)
        # It is saved even if the page closes meanwhile.
        is_saved, mark = await asyncio.shield(asyncio.to_thread(self._replace_mark, asked))
        return web.json_response({"is_saved": is_saved, "mark": mark and mark.model_dump()})

    async def frame(self, request: web.Request) -> web.Response:
        asked = _Moment.model_validate(dict(request.query))
        jpeg = await _on(self._frames, lambda: frame_jpeg(self._file(asked), asked.at))
        return web.Response(body=jpeg, content_type="image/jpeg", headers=_KEEP)

    async def piece(self, request: web.Request) -> web.Response:
        asked = _Moment.model_validate(dict(request.query))

        def make() -> Piece | None:
            file = self._file(asked)
            return _kept_piece(file, file.version(), int(asked.at // PIECE_S))

        if (piece := await _on(self._pieces, make)) is None:
            return web.Response(status=204)
        headers = _KEEP | {"Start-Seconds": str(piece.start_s)}
        return web.Response(body=piece.mp4, content_type="video/mp4", headers=headers)

    async def clip(self, request: web.Request) -> web.StreamResponse:
        asked = await _body(request, _ClipRequest)
        with tempfile.TemporaryFile() as data:
            name = await _on(self._pieces, lambda: self._cut(asked, data))
            response = web.StreamResponse(headers=_download(name))
            await response.prepare(request)
            data.seek(0)
            while block := data.read(1 << 20):
                await response.write(block)
        return response

    async def csv(self, request: web.Request) -> web.Response:
        asked = await _body(request, _HitsRequest)
        hits = await _on(self._searches, lambda: self._source.hits(asked.search, asked.limit, None))
        lines = as_csv(HitVerdicts(self._store.labels().values()).added_to(hits))
        return web.Response(
            text="".join(lines), content_type="text/csv", headers=_download("hits.csv")
        )

    def _cut(self, asked: _ClipRequest, target: IO[bytes]) -> str:
        """Returns the clip's name."""
        video = self._video(asked.video_id, asked.content_hash)
        span_s = max(asked.start_s - CONTEXT_S, 0.0), min(asked.end_s + CONTEXT_S, video.duration_s)
        if (made := cut(self._source.locate(video), target, span_s, comment=COMMENT)) is None:
            raise InputError("nothing was recorded at that time.")
        return f"{clip_name(asked.model_dump(mode='json'), *span_s)}.{made.suffix}"

    def _new_hits(self, asked: _HitsRequest) -> dict[str, Any]:
        cards = Cards(self._source, self._store.labels(), asked.search)
        hits, has_more = cards.page(asked.limit, asked.video_id)
        new = [hit for hit in hits if hit["id"] not in asked.seen]
        return {"hits": new, "has_more": has_more} | self._notes(cards)

    def _ranking(self, asked: _HitsRequest) -> dict[str, Any]:
        cards = Cards(self._source, self._store.labels(), asked.search)
        return cards.ranking(asked.limit, asked.seen) | self._notes(cards)

    def _notes(self, cards: Cards) -> dict[str, Any]:
        return {
            "undated_count": cards.undated_count(),
            "label_problems": self._store.problems(),
            "calls_left": cards.calls_left(),
            "gaps": cards.gaps(),
        }

    def _replace_mark(self, asked: _MarkRequest) -> tuple[bool, Mark | None]:
        """Whether it was saved, and the mark that stands."""
        with self._saving:
            label = self._store.labels().get(asked.hit.label_id)
            standing = mark_of(label) if label else None
            if "replaces" in asked.model_fields_set and asked.replaces != standing:
                return False, standing
            return True, self._save(asked.hit, asked.mark)

    def _save(self, hit: PageHit, mark: Mark | None) -> Mark | None:
        if mark is None:
            self._store.remove(hit.label_id)
            return None
        video = self._video(hit.video_id, hit.content_hash)
        try:
            address = str(self._source.locate(video))
        except (GroundingError, OSError):
            address = video.address
        self._store.put(label := label_of(hit, mark, address, video.duration_s))
        return mark_of(label)

    def _video(self, video_id: str, content_hash: str | None = None) -> KnownVideo:
        if (video := self._source.video(video_id)) is None:
            raise web.HTTPNotFound(text="there is no such video.")
        if content_hash not in (None, video.content_hash):
            raise web.HTTPConflict(text="the video now holds other footage. Search again.")
        return video

    def _file(self, moment: _Moment) -> Location:
        video = self._video(moment.video, moment.content)
        if moment.at > video.duration_s:
            raise InputError(f"the video lasts only {video.duration_s:.1f} s.")
        return self._source.locate(video)


def _download(name: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{name}"'}


@lru_cache(maxsize=24)
def _kept_piece(file: Location, _: FileVersion, number: int) -> Piece | None:
    return h264_piece(file, number)


async def _on(threads: ThreadPoolExecutor, work: Callable[[], Result]) -> Result:
    return await asyncio.get_running_loop().run_in_executor(threads, work)


async def _body(request: web.Request, kind: type[Body]) -> Body:
    if request.content_type != "application/json":  # which no other site's form can send
        raise web.HTTPUnsupportedMediaType(text="the request must be application/json.")
    return kind.model_validate_json(await request.read())


@lru_cache(maxsize=1024)  # so the terminal is told each once
def _without_flags(message: str) -> str:
    """Advice about the command line is of no use in the page, and goes to the terminal."""
    cause, *advice = re.split(r"(?<=[.;]) ", message)
    kept = [clause for clause in advice if not re.search(r"(?<!\S)--[a-z]", clause)]
    if kept == advice:
        return message
    log.warning("%s", message)
    return " ".join([cause, *kept]).rstrip(".;") + "."


@web.middleware
async def _errors_as_text(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except web.HTTPException:
        raise
    except ValidationError as error:
        problem = error.errors()[0]
        name = next((key for key in reversed(problem["loc"]) if isinstance(key, str)), "request")
        status, text = 400, f"{name}: {problem['msg']}."
    except (GroundingError, OSError) as error:
        status, text = 400 if isinstance(error, InputError) else 503, _without_flags(str(error))
    except Exception as error:
        log.warning("%s failed: %r", request.path, error)
        status, text = 500, f"grounding has a fault: {error!r}"
    return web.Response(status=status, text=printable(text))
