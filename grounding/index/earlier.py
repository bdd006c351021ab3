"""Entries that earlier releases stored, which are named by samples of their video alone."""

from dataclasses import replace
from typing import IO

from grounding.index.store import IndexEntry, RegionIndex
from grounding.video.content import SAMPLE_HASH_LENGTH
from grounding.video.earlier import was_misread
from grounding.video.reader import VideoReader


def find_entry(index: RegionIndex, content_hash: str, file: IO[bytes]) -> IndexEntry | None:
    """The entry of this very content, or else an earlier release's that can be trusted with it.

    One of a damaged file cannot: a repair may have changed nothing that was sampled.
    """
    if entry := index.find(content_hash):
        return entry
    entry = index.find(content_hash[:SAMPLE_HASH_LENGTH])
    if entry is None or entry.facts.damage:
        return None
    with VideoReader(file) as reader:
        facts = replace(entry.facts, stated_time=reader.stated_time, notes=reader.header_notes)
        return None if was_misread(reader, entry.facts) else replace(entry, facts=facts)
