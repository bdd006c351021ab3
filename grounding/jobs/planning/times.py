"""Keeping videos' recording times right as names, zones and patterns change.

A row and a catalogue record each keep what their file states and the rule that they were dated by.
So a time is worked out again without the file, and a run that gives no rule changes nothing.
"""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from typing import Any

from grounding.errors import VideoError
from grounding.index.catalogue import catalogue_of
from grounding.io.parallel import parallel_map
from grounding.jobs.spec import JobSpec
from grounding.query.models import stored_index
from grounding.results.identity import VideoRow
from grounding.results.schema import GONE
from grounding.video.dating import KnownRules, path_notes, read_stated_time, recording_time
from grounding.video.finding import VideoFile
from grounding.video.path_times import time_by_pattern
from grounding.video.values import PROXY, StatedTime, TimeRule, VideoFacts

TIME_COLUMNS = ("recorded_at", "stated_time", "time_rule")  # that a row needs here, with `notes`
log = logging.getLogger(__name__)


class TimePlanner:
    def __init__(self, spec: JobSpec, rows: Iterable[VideoRow]) -> None:
        """`rows` are all of the output's, each with the address that its video has now."""
        self._given = TimeRule(spec.time_zone, spec.time_pattern)
        rules = {r["video"]: TimeRule(**r["time_rule"]) for r in rows if r["time_rule"]}
        if spec.index:  # its word counts first, since other jobs may have changed it
            (catalogue := catalogue_of(stored_index(spec.model, spec.index, spec.preset))).refresh()
            for address, record in catalogue.videos.items():
                if rule := record.facts.time_rule:
                    rules[address] = rule.over(rules.get(address, rule))
        self._known = KnownRules(rules)

    def with_rules(self, videos: Sequence[VideoFile]) -> list[VideoFile]:
        videos = [replace(video, time_rule=self._rule(video.address)) for video in videos]
        zones = {video.time_rule.zone for video in videos} - {self._given.zone}
        if names := ", ".join(sorted(filter(None, zones))):
            log.warning("times with no zone are read as %s, as in an earlier run", names)
        pattern = self._given.pattern
        if pattern and videos and not any(time_by_pattern(v.address, pattern) for v in videos):
            log.warning(
                '--time-pattern "%s" finds a time in no path, such as %s',
                pattern,
                videos[0].address,
            )
        return videos

    def edits(
        self, kept: Sequence[VideoRow], videos: Sequence[VideoFile], gone: set[str]
    ) -> dict[str, dict[str, Any]]:
        """By id, the new values for rows. The job's rule is only for `videos` and the `gone`."""
        by_id = {video.id: video for video in videos}
        rows = [row for row in kept if row["status"] != "failed"]
        earlier = [by_id[r["video_id"]] for r in rows if r["video_id"] in by_id and _is_earlier(r)]
        if earlier:
            log.warning("reading the times of %d videos that an earlier release did", len(earlier))
        read = dict(zip((v.id for v in earlier), parallel_map(_read, earlier), strict=True))
        edits = {}
        for row in rows:
            name = row["video_id"]
            stated = read.get(name) if _is_earlier(row) else StatedTime(**row["stated_time"])
            if stated:
                is_own = name in by_id or name in gone
                rule = self._rule(row["video"]) if is_own else self._known.of(row["video"])
                moment, source = recording_time(stated, row["video"], rule)
                is_proxy = by_id[name].is_proxy if name in by_id else PROXY in row["notes"]
                now = {
                    "recorded_at": moment,
                    "notes": path_notes(row["notes"], source, is_proxy=is_proxy),
                    "stated_time": asdict(stated),
                    "time_rule": asdict(rule),
                }
                if any(row[column] != value for column, value in now.items()):
                    edits[name] = now
        return edits

    def _rule(self, address: str) -> TimeRule:
        return self._given.over(self._known.of(address))


def with_time_of(row: VideoRow, facts: VideoFacts) -> VideoFacts:
    """A catalogue record's facts, brought up to date from its video's row."""
    if _is_earlier(row):
        return facts
    return replace(
        facts,
        recorded_at=row["recorded_at"] and row["recorded_at"].isoformat(),
        notes=tuple(note for note in row["notes"] if note != GONE),
        stated_time=StatedTime(**row["stated_time"]),
        time_rule=TimeRule(**row["time_rule"]),
    )


def _is_earlier(row: VideoRow) -> bool:
    return row["stated_time"] is None


def _read(video: VideoFile) -> StatedTime | None:
    """None for a file that cannot be read today. It keeps its time until it can."""
    try:
        with video.location.open() as file:
            return read_stated_time(file)
    except (OSError, VideoError):
        return None
