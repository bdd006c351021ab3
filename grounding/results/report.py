"""A job's results as one page that needs no other file."""

import base64
import io
import logging
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import jinja2
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from grounding.choices import Grouping
from grounding.errors import GroundingError
from grounding.io.storage import printable
from grounding.io.times import clock, wall_clock
from grounding.results.clips import render_clip
from grounding.results.counting import count_by
from grounding.results.evidence import shown_parts
from grounding.results.folder import OutputFolder
from grounding.results.hits import Hit, HitFilter, Ranking, as_hits, rows_without_boxes, with_a_span
from grounding.results.locating import VideoLocator
from grounding.results.pictures import boxed_frames, key_box
from grounding.results.plot import Plot, plot_of
from grounding.results.tally import tally_videos
from grounding.results.verdicts import HitVerdicts

PAGE_SIGNATURE = "<!doctype html>.* · grounding</title>".encode()
_USUAL_HITS = 48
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
    plot: Plot | None = None


def report_page(
    folder: OutputFolder,
    locator: VideoLocator,
    wanted: HitFilter,
    limit: int | None,
    progress: Callable[[int, int], None],
    verdicts: HitVerdicts,
) -> str:
    """`progress` is told how many clips are done, and of how many. Wrong hits are left out."""
    wanted = replace(wanted, without=verdicts.wrong_in(folder))
    sections, hits = folder.read_steadily(lambda: _survey(folder, wanted, limit))
    videos = tally_videos(folder, failures=_MOST_FAILURES)
    for query in _queries(folder, wanted):
        section = sections.setdefault(query["sentence"], _Section(query["sentence"], 0))
        section.ignored = query.get("ignored", [])
    by_hour: dict[str, Counter[str]] = defaultdict(Counter)
    for (hour, sentence), count in count_by(folder, wanted, Grouping.HOUR).items():
        by_hour[sentence][hour] = count
    for sentence in by_hour.keys() & sections.keys():
        sections[sentence].plot = plot_of(by_hour[sentence])
    for done, hit in enumerate(verdicts.added_to(hits), 1):
        sections[hit["sentence"]].hits.append(hit | _media(hit, locator))
        progress(done, len(hits))

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("grounding", "data"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["clock"] = clock
    environment.filters["printable"] = printable
    environment.filters["shown_parts"] = shown_parts
    environment.filters["wall_clock"] = wall_clock
    return environment.get_template("report.html.j2").render(
        name=printable(folder.name),
        wanted=wanted,
        sections=list(sections.values())[: max(_MOST_SENTENCES, len(hits))],
        sentence_count=len(sections),
        found=sum(section.found for section in sections.values()),
        shown=len(hits),
        video_count=videos.by_status.total(),
        footage_s=videos.footage_s,
        notes=videos.by_note.most_common(),
        failures=videos.failures,
        failure_count=videos.by_status.total() - videos.by_status["ok"],
    )


def _survey(
    folder: OutputFolder, wanted: HitFilter, limit: int | None
) -> tuple[dict[str, _Section], list[Hit]]:
    """A section for each sentence that has rows, best first, and the hits to show."""
    ranking = Ranking(limit or _MOST_SENTENCES, _in_turns)
    counts, best = Counter[str](), dict[str, float]()
    for batch in rows_without_boxes(folder):
        rows = replace(wanted, min_score=0.0).apply(batch)
        hits = wanted.apply(with_a_span(rows))
        ranking.add(hits)
        for group in hits["sentence"].value_counts().to_pylist():
            counts[group["values"]] += group["counts"]
        groups = rows.group_by("sentence", use_threads=False)
        for group in groups.aggregate([("score", "max")]).to_pylist():
            best[group["sentence"]] = max(best.get(group["sentence"], 0.0), group["score_max"])
    shown = Ranking(limit or max(_USUAL_HITS, len(counts)), _in_turns)
    shown.add(ranking.rows)
    in_order = sorted(best, key=lambda sentence: (not counts[sentence], -best[sentence]))
    return {s: _Section(s, counts[s], best[s]) for s in in_order}, as_hits(folder, shown.rows)


def _in_turns(places: NDArray[np.int64]) -> NDArray[np.int64]:
    """Every sentence's best hit comes before any sentence's second."""
    return np.argsort(places, kind="stable")


def _queries(folder: OutputFolder, wanted: HitFilter) -> list[dict[str, Any]]:
    """Those of the job whose sentences the filter lets through."""
    queries = (folder.job() or {}).get("queries", ())
    sentences = pa.array([query["sentence"] for query in queries], pa.string())
    rows = pa.table({"sentence": sentences, "found": pa.repeat(True, len(sentences))})
    kept = set(
        HitFilter(wanted.sentence, is_exact=wanted.is_exact).apply(rows)["sentence"].to_pylist()
    )
    return [query for query in queries if query["sentence"] in kept]


def _media(hit: Hit, locator: VideoLocator) -> dict[str, str]:
    try:
        video, picture = locator.locate(hit), io.BytesIO()
        (frame,) = boxed_frames(video, [key_box(hit)], _CLIP_PX)
        frame.save(picture, "JPEG", quality=80)
        clip = render_clip(video, hit, longest_side_px=_CLIP_PX, longest_s=_CLIP_S)
    except (GroundingError, OSError) as error:
        log.warning("no clip of %s: %s", hit["video_id"], error)
        return {"problem": printable(str(error))}
    return {
        "problem": "",
        "picture": base64.b64encode(picture.getvalue()).decode(),
        "clip": base64.b64encode(clip).decode(),
    }
