"""What a job's plan and its finished videos mean for the index's catalogue."""

from dataclasses import replace

from grounding.index.cataloguing import CatalogueWriter
from grounding.jobs.actors.messages import VideoResult
from grounding.jobs.planning.plan import JobPlan
from grounding.jobs.planning.times import with_time_of
from grounding.results.schema import GONE


def follow_plan(catalogue: CatalogueWriter, plan: JobPlan) -> None:
    """Give the catalogue what the plan found: the videos that have moved, gone or come back."""
    listed = catalogue.videos
    by_content, changed = {video.content_hash: video for video in listed.values()}, []
    for row in plan.kept:
        known = listed.get(row["video"]) or by_content.get(row["content_hash"])
        if known and known.content_hash == row["content_hash"]:
            # Another job may have named it, and that name stays.
            name = known.id if known.address == row["video"] else row["video_id"]
            now = replace(known, address=row["video"], id=name, is_gone=GONE in row["notes"])
            now = replace(now, facts=with_time_of(row, known.facts))
            changed += [now] * (now != known)
    catalogue.update(changed, removed=plan.vacated & listed.keys())


def list_result(catalogue: CatalogueWriter, result: VideoResult) -> None:
    row = result.rows.video
    known = catalogue.videos.get(row["video"])
    if result.listing:
        catalogue.add(result.listing)
    elif known and row["content_hash"] not in (None, known.content_hash):
        catalogue.remove(known.address)  # it has changed, and can no longer be read
