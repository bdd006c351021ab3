"""What a job's plan and its finished videos mean for the index's catalogue."""

from dataclasses import replace

from grounding.index.catalogue import CatalogueVideo
from grounding.index.cataloguing import CatalogueWriter
from grounding.index.ids import Name
from grounding.io.parallel import parallel_map
from grounding.io.storage import Location
from grounding.jobs.actors.messages import VideoResult
from grounding.jobs.planning.plan import JobPlan
from grounding.jobs.planning.times import with_time_of
from grounding.results.identity import VideoRow
from grounding.results.schema import GONE
from grounding.video.content import SAMPLE_HASH_LENGTH, Hashes
from grounding.video.dating import path_notes, recording_time
from grounding.video.values import PROXY, VideoFacts


def follow_plan(catalogue: CatalogueWriter, plan: JobPlan) -> None:
    """Give the catalogue what the plan found, and whatever it lacks of the output's videos.

    Those may have moved, gone or come back, or their records may have been lost.
    """
    listed, ever = catalogue.videos, catalogue.addresses_ever_listed()
    by_content = {video.content_hash: video for video in listed.values()}

    def record(place: tuple[str, VideoRow]) -> CatalogueVideo | None:
        address, row = place
        content_hash, is_present = row["content_hash"], address in plan.present
        is_gone, video = not is_present and GONE in row["notes"], listed.get(address)
        if address in ever and not (is_present or (video and is_gone)):
            return None  # another job may know better
        if video and video.content_hash != content_hash:  # only the file can say which is right
            if not (is_present and Hashes().same(Location.parse(address), content_hash)):
                return None
            video = None
        if video is None:
            name = Name(
                _id_of(row, listed.get(plan.came_from.get(address, ""))), address, content_hash
            )
            if (twin := by_content.get(content_hash) or catalogue.remade_record(name)) is None:
                return None
            video = replace(twin, address=address, id=name.id)
        return replace(video, is_gone=is_gone, facts=_dated(video, row))

    # The first release's rows have a hash of samples alone, which cannot name a summary.
    hashed = (row for row in plan.kept if len(row["content_hash"] or "") > SAMPLE_HASH_LENGTH)
    rows = {row["video_id"]: row for row in hashed if row["status"] != "failed"}
    places = {row["video"]: row for row in rows.values()}
    places |= {address: rows[name] for address, name in plan.present.items() if name in rows}
    records = filter(None, parallel_map(record, places.items()))
    changed = [video for video in records if video != listed.get(video.address)]
    catalogue.update(changed, plan.vacated & listed.keys() - plan.present.keys(), plan.present)


def _dated(video: CatalogueVideo, row: VideoRow) -> VideoFacts:
    """A copy shares its twin's row, but its own path may give another time."""
    facts = with_time_of(row, video.facts)
    if video.address == row["video"] or not (facts.stated_time and facts.time_rule):
        return facts
    moment, source = recording_time(facts.stated_time, video.address, facts.time_rule)
    notes = path_notes(facts.notes, source, is_proxy=PROXY in facts.notes)
    return replace(facts, recorded_at=moment.isoformat() if moment else None, notes=tuple(notes))


def _id_of(row: VideoRow, before: CatalogueVideo | None) -> str:
    """Another job may have named it where it was before, and that name stays."""
    return before.id if before and before.content_hash == row["content_hash"] else row["video_id"]


def list_result(catalogue: CatalogueWriter, result: VideoResult) -> None:
    row = result.rows.video
    known = catalogue.videos.get(row["video"])
    if result.listing:
        catalogue.add(result.listing)
    elif known and row["content_hash"] not in (None, known.content_hash):
        catalogue.remove(known.address)  # it has changed, and can no longer be read
