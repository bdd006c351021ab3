"""Taking videos out of an index, with all that it has of them.

The list of what is to go is written first and deleted last, so another run can finish the work.
"""

import json
import re
from collections.abc import Collection, Iterator
from datetime import datetime
from functools import cached_property

from grounding.index.catalogue import FOLDER, CatalogueVideo, catalogues_in
from grounding.index.checks import CHECK_NAME, CHECKS
from grounding.index.hashes import StoredHashes
from grounding.io.files import SCRATCH_NAME
from grounding.io.parallel import parallel_map
from grounding.io.storage import FileInfo, Location
from grounding.video.content import SAMPLE_HASH_LENGTH
from grounding.video.traces import Trace

INDEX_FOLDERS = (FOLDER, "v1", "v2", "hashes", CHECKS)
_PENDING = ".grounding-forgetting.json"
_OWN_FILE = re.compile(
    rf"entry\.json|segment-\d+\.json|([0-9a-f]{{32}}|\d{{6}})\.safetensors|{CHECK_NAME.pattern}"
    rf"|{SCRATCH_NAME.pattern}"
)


def is_index(folder: Location) -> bool:
    return bool({FOLDER, "v1", "v2"} & set(folder.names()))


class IndexEraser:
    """For the entries of every model and preset."""

    def __init__(self, folder: Location) -> None:
        self.folder, self._catalogues = folder, catalogues_in(folder)
        self._hashes = StoredHashes(folder)
        for catalogue in self._catalogues:
            catalogue.refresh()

    def pending(self) -> list[Trace]:
        """What a run that was cut short had chosen."""
        file = self.folder / _PENDING
        return [Trace(*values) for values in json.loads(file.read())] if file.exists() else []

    @cached_property
    def traces(self) -> list[Trace]:
        """Of every video that it has ever listed, or begun to index."""
        dates_s = {
            (record.video, record.content.hash): record.content.version.modified_ns / 1e9
            for record in self._hashes.records()
        }
        records = [record for catalogue in self._catalogues for record in catalogue.ever_listed()]
        listed = {
            (v.address, v.content_hash): Trace(
                v.id,
                v.address,
                v.content_hash,
                _ended_s(v) or dates_s.get((v.address, v.content_hash), written_ns / 1e9),
            )
            for v, written_ns in sorted(records, key=lambda record: record[1])
        }
        begun = (
            Trace(p[0].rpartition("/")[2], *p, s) for p, s in dates_s.items() if p not in listed
        )
        return [*listed.values(), *begun]

    def files(self, chosen: Collection[Trace]) -> list[FileInfo]:
        """Those that hold nothing but these videos."""
        return [info for own in parallel_map(own_files, self._folders(chosen)) for info in own]

    def erase(self, chosen: Collection[Trace]) -> None:
        """Call `finish` once the index's own job has forgotten them too."""
        contents = self._contents(chosen)
        # Its earlier paths go with the footage.
        places = {
            t.place for t in (*chosen, *(t for t in self.traces if t.content_hash in contents))
        }
        if not places:
            return
        (self.folder / _PENDING).write(json.dumps(list(chosen)).encode())
        for catalogue in self._catalogues:  # from here on, no search reaches them
            listed = (v for v in catalogue.videos.values() if (v.address, v.content_hash) in places)
            catalogue.add([], removed=[video.address for video in listed])
        for folder in self._folders(chosen):
            delete_own_files(folder)
        for catalogue in self._catalogues:
            catalogue.erase(places, contents)
        for record in self._hashes.records():
            if (record.video, record.content.hash) in places:
                self._hashes.delete(Location.parse(record.video))

    def finish(self) -> None:
        (self.folder / _PENDING).delete()

    def _remaining(self, chosen: Collection[Trace]) -> set[str]:
        places = {trace.place for trace in chosen}
        videos = (video for catalogue in self._catalogues for video in catalogue.videos.values())
        return {v.content_hash for v in videos if (v.address, v.content_hash) not in places}

    def _contents(self, chosen: Collection[Trace]) -> set[str]:
        """Those of which no copy remains."""
        return {trace.content_hash for trace in chosen} - self._remaining(chosen) - {""}

    def _folders(self, chosen: Collection[Trace]) -> Iterator[Location]:
        """Each entry's, before that of its samples' hash, where earlier releases kept theirs."""
        needed = {name[:SAMPLE_HASH_LENGTH] for name in self._remaining(chosen)}
        versions = [self.folder / name for name in ("v1", "v2")]
        settings = [version / name for version in versions for name in version.names()]
        for name in self._contents(chosen):
            samples, rest = name[:SAMPLE_HASH_LENGTH], name[SAMPLE_HASH_LENGTH:]
            yield self.folder / CHECKS / name
            for folder in (root / samples[:2] / samples for root in settings):
                yield from [folder / rest] * bool(rest) + [folder] * (samples not in needed)


def own_files(folder: Location) -> list[FileInfo]:
    return [i for i in folder.entries() if i.is_file and _OWN_FILE.fullmatch(i.base_name)]


def delete_own_files(folder: Location) -> None:
    """And then the folders, whose names are the video's hash, if nothing else is in them."""
    for info in sorted(own_files(folder), key=lambda info: not info.path.endswith(".json")):
        (folder / info.base_name).delete()
    folder.delete_if_empty()
    if len(folder.parent.name) == SAMPLE_HASH_LENGTH:
        folder.parent.delete_if_empty()


def _ended_s(video: CatalogueVideo) -> float | None:
    if at := video.facts.recorded_at:
        return datetime.fromisoformat(at).timestamp() + video.facts.duration_s
    return None
