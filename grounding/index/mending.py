"""Making again, from the entries and with no video at hand, what the catalogue has lost."""

import logging
from collections.abc import Container, Iterable, Iterator
from dataclasses import replace

import pyarrow as pa

from grounding.index.catalogue import CatalogueVideo, entry_of, summary_name
from grounding.index.entries import DamagedEntryError
from grounding.index.ids import Name
from grounding.index.store import RegionIndex
from grounding.index.summaries import summarise
from grounding.video.content import SAMPLE_HASH_LENGTH
from grounding.video.presets import SAMPLINGS

MOST_HELD_BYTES = 16 << 20  # of tracks that are not yet written
log = logging.getLogger(__name__)


def remade_tracks(
    index: RegionIndex, videos: Iterable[CatalogueVideo], summaries: Container[str]
) -> Iterator[pa.Table]:
    """Those that are not among `summaries`, in batches. A lost entry has none to give."""
    lacking = {video.summary: video for video in videos if video.summary not in summaries}
    held, held_bytes, has_said = list[pa.Table](), 0, False
    for name, video in lacking.items():
        try:
            held.append(summarise(name, entry_of(index, video).chunks()))
        except (DamagedEntryError, FileNotFoundError):
            continue
        if not has_said:
            log.warning(
                "a file of the index's catalogue is damaged or missing. Its %d videos are being "
                "listed again from the index",
                len(lacking),
            )
        has_said, held_bytes = True, held_bytes + held[-1].nbytes
        if held_bytes > MOST_HELD_BYTES:
            yield pa.concat_tables(held)
            held, held_bytes = [], 0
    if held:
        yield pa.concat_tables(held)


def remade_record(
    index: RegionIndex, name: Name, summaries: Container[str]
) -> CatalogueVideo | None:
    """Of a video that a job has a row for, at whichever preset the index has it."""
    presets = list(SAMPLINGS.values())
    samplings = [index.sampling, *presets]
    samplings += [replace(preset, stride=index.sampling.stride) for preset in presets]
    content_hash = name.content_hash
    listed = [s for s in samplings if summary_name(content_hash, s) in summaries]
    # An entry that samples alone name is trusted only where it has been listed for this content.
    options = [(s, h) for s in listed for h in (content_hash, content_hash[:SAMPLE_HASH_LENGTH])]
    for sampling, entry_hash in dict.fromkeys([*options, *((s, content_hash) for s in samplings)]):
        entry = replace(index, sampling=sampling).find(entry_hash)
        if entry and not entry.lacks_views:
            hashes = content_hash, entry_hash
            return CatalogueVideo(name.address, name.id, *hashes, sampling, entry.facts)
    return None
