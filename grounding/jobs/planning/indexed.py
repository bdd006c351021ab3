"""Whether the index still has what an earlier run of `grounding index` put there."""

from collections.abc import Callable

from grounding.index.catalogue import catalogue_of
from grounding.jobs.spec import JobSpec
from grounding.query.models import stored_index
from grounding.results.identity import VideoRow


def indexed_check(spec: JobSpec) -> Callable[[VideoRow], bool]:
    """It is true of any row of a job that asks sentences, and of a failed video's."""
    if not (spec.index_only and spec.index):
        return lambda _: True
    index = stored_index(spec.model, spec.index, spec.preset)
    (catalogue := catalogue_of(index)).refresh()
    summaries = catalogue.summaries()
    entry_hashes = {
        video.content_hash: video.entry_hash
        for video in catalogue.videos.values()
        if video.sampling == index.sampling and video.summary in summaries
    }

    def is_indexed(row: VideoRow) -> bool:
        if row["status"] == "failed" or not (name := entry_hashes.get(row["content_hash"])):
            return bool(row["status"] == "failed")
        # This reads all of the entry, so it is done only on request.
        return not spec.retry_failed or bool((entry := index.find(name)) and entry.is_whole())

    return is_indexed
