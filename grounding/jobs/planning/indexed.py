"""What an earlier run of `grounding index` put in the index: how, and whether it is still there."""

import logging
from collections.abc import Callable
from dataclasses import replace

from grounding.choices import Preset
from grounding.index.catalogue import catalogue_of
from grounding.jobs.spec import JobSpec
from grounding.query.models import stored_index
from grounding.results.folder import OutputFolder
from grounding.results.identity import VideoRow
from grounding.video.presets import SAMPLINGS

log = logging.getLogger(__name__)


def with_last_preset(spec: JobSpec, output: OutputFolder) -> JobSpec:
    """Indexing that names no preset goes on with its own last one, or else the index's."""
    if not (spec.index_only and spec.index) or "preset" in spec.model_fields_set:
        return spec
    last = (output.job() or {}).get("spec", {}).get("preset")
    preset = Preset(last) if last else _latest_preset(spec.model, spec.index) or spec.preset
    if preset is not spec.preset:
        log.warning("going on with the %s preset, as this index was last filled", preset)
    return spec.model_copy(update={"preset": preset})


def _latest_preset(model: str | None, index: str) -> Preset | None:
    (catalogue := catalogue_of(stored_index(model, index))).refresh()
    if (video := next(reversed(catalogue.videos.values()), None)) is None:
        return None
    own = video.sampling  # a model may have set its stride
    return next((p for p, s in SAMPLINGS.items() if replace(s, stride=own.stride) == own), None)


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
        if (known := catalogue.videos.get(row["video"])) and (
            known.content_hash != row["content_hash"]  # only reading the file can say who is right
        ):
            return False
        # This reads all of the entry, so it is done only on request.
        return not spec.retry_failed or bool((entry := index.find(name)) and entry.is_whole())

    return is_indexed
