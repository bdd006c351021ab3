"""A job's results as one page that needs no other file."""

import base64
import io
import logging
from collections import Counter
from dataclasses import dataclass, field

import jinja2
import numpy as np

from grounding.errors import GroundingError
from grounding.report.clips import render_clip
from grounding.report.locating import VideoLocator
from grounding.report.pictures import boxed_frames, clock, key_box
from grounding.results.folder import OutputFolder
from grounding.results.hits import Hit, ranks_within_sentence, rows_without_boxes, with_boxes

PAGE_SIGNATURE = "<!doctype html>.* · grounding</title>".encode()
_MOST_SENTENCES = 500
_MOST_FAILURES = 200
_CLIP_S, _CLIP_PX = 10.0, 480
log = logging.getLogger(__name__)


@dataclass(slots=True)
class _Section:
    sentence: str
    found: int
    best_score: float | None = None
    ignored: list[str] = field(default_factory=list)
    hits: list[Hit] = field(default_factory=list)


def report_page(folder: OutputFolder, locator: VideoLocator, limit: int) -> str:
    rows, videos = rows_without_boxes(folder), folder.videos().to_pylist()
    found = rows.filter(rows["found"])
    counts = Counter(found["sentence"].to_pylist())
    best = rows.filter(ranks_within_sentence(rows) == 0).to_pylist()
    sections = {
        r["sentence"]: _Section(r["sentence"], counts[r["sentence"]], r["score"]) for r in best
    }
    for query in (folder.job() or {}).get("queries", ()):
        section = sections.setdefault(query["sentence"], _Section(query["sentence"], 0))
        section.ignored = query.get("ignored", [])

    # Every sentence's best hit comes before any sentence's second.
    chosen = np.sort(np.argsort(ranks_within_sentence(found), kind="stable")[:limit])
    durations_s = {video["video_id"]: video["duration_s"] for video in videos}
    for hit in with_boxes(folder, found.take(chosen)):
        sections[hit["sentence"]].hits.append(
            hit | _media(hit, locator) | {"duration_s": durations_s[hit["video_id"]]}
        )

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("grounding", "data"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["clock"] = clock
    failures = [video for video in videos if video["status"] != "ok"]
    return environment.get_template("report.html.j2").render(
        name=folder.location.name,
        sections=list(sections.values())[: max(_MOST_SENTENCES, limit)],
        sentence_count=len(sections),
        found=len(found),
        shown=len(chosen),
        video_count=len(videos),
        footage_s=sum(filter(None, durations_s.values())),
        failures=failures[:_MOST_FAILURES],
        failure_count=len(failures),
    )


def _media(hit: Hit, locator: VideoLocator) -> dict[str, str]:
    try:
        video, picture = locator.locate(hit), io.BytesIO()
        (frame,) = boxed_frames(video, [key_box(hit)], _CLIP_PX)
        frame.save(picture, "JPEG", quality=80)
        clip = render_clip(video, hit, longest_side_px=_CLIP_PX, longest_s=_CLIP_S)
    except (GroundingError, OSError) as error:
        log.warning("no clip of %s: %s", hit["video_id"], error)
        return {"problem": str(error)}
    return {
        "problem": "",
        "picture": base64.b64encode(picture.getvalue()).decode(),
        "clip": base64.b64encode(clip).decode(),
    }
