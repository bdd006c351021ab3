"""Forgetting videos in indexes and outputs together, for `forget` and for `--prune`."""

import logging
import re
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from grounding.errors import InputError
from grounding.index.forgetting import INDEX_FOLDERS, IndexEraser, is_index
from grounding.io.excerpts import excerpt
from grounding.io.storage import Location
from grounding.jobs.planning.plan import OWN_INDEX
from grounding.query.filters import Filters
from grounding.results.copies import mentioning, recorded_exports
from grounding.results.folder import INDEXING, JOB, OutputFolder
from grounding.results.forgetting import OutputEraser
from grounding.results.handover import MANIFEST
from grounding.results.identity import VideoRow
from grounding.results.lease import Lease, UnreadableLeaseError, read_lease
from grounding.results.verdicts import label_files_of
from grounding.results.writer import OutputWriter
from grounding.video.traces import Trace

_UNITS_S = {"h": 3600, "d": 86400, "w": 7 * 86400}
log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Selection:
    """A video must match one of the globs, if there are any, and have ended before that time."""

    names: Filters
    before_s: float | None

    @classmethod
    def of(cls, globs: Sequence[str], older_than: str | None) -> "Selection":
        names = Filters.of(globs)
        if not (names.videos or older_than):
            raise InputError("say what to forget: --videos GLOB, or --older-than 30d.")
        if not older_than:
            return cls(names, None)
        if not (age := re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([hdw])", older_than.strip().lower())):
            raise InputError(f'"{excerpt(older_than)}" is not an age. Write 12h, 30d or 8w.')
        return cls(names, time.time() - float(age[1]) * _UNITS_S[age[2]])

    def takes(self, trace: Trace) -> bool:
        is_named = not self.names.videos or self.names.takes_name(trace.id, trace.address)
        return is_named and (self.before_s is None or trace.ended_s < self.before_s)

    def names_path(self, path: str) -> bool:
        """Would it take a video that is at this path, or in it?"""
        places = (path, f"{path.rstrip('/')}/video")
        return any(self.names.takes_name(place.lstrip("/"), place) for place in places)


class Forgetting:
    """Its constructor only reads."""

    def __init__(self, places: Sequence[str], selection: Selection) -> None:
        self._selection = selection
        folders = [folder for place in places for folder in _with_inner(Location.parse(place))]
        self._folders = list(dict.fromkeys(folders))
        self.indexes = [IndexEraser(folder) for folder in self._folders if is_index(folder)]
        outputs = map(OutputFolder, self._folders)
        self.outputs = [OutputEraser(folder) for folder in outputs if folder.job()]
        stores: list[IndexEraser | OutputEraser] = [*self.indexes, *self.outputs]
        taken = [trace for store in stores for trace in store.traces if selection.takes(trace)]
        pending = [trace for index in self.indexes for trace in index.pending()]
        wanted = {trace.place for trace in (*taken, *pending)}
        # An index and an output may know one video by different ids.
        known = (*pending, *(trace for store in stores for trace in store.traces))
        self.chosen = list(dict.fromkeys(trace for trace in known if trace.place in wanted))

    def files(self) -> dict[Location, int]:
        """Those that go whole, with their sizes. Catalogues and rows are written again."""
        sizes = {f: f.info().size for output in self.outputs for f in output.files(self.chosen)}
        for index in self.indexes:
            sizes |= {
                Location(index.folder.scheme, i.path): i.size for i in index.files(self.chosen)
            }
        return sizes

    def users_files(self) -> list[Location]:
        """The labels and exports that refer to the videos."""
        places = [place for folder in self._folders for place in recorded_exports(folder)]
        for output in self.outputs:
            places += label_files_of(output.folder.spec()) + output.other_files
        for index in self.indexes:
            names = set(index.folder.names()) - {*INDEX_FOLDERS, INDEXING, "tubes", "videos"}
            places += [index.folder / name for name in sorted(names) if not name.startswith(".")]
        going = self.files()
        own = {*going, *(file.parent / MANIFEST for file in going)}
        own |= {place for folder in self._folders for place in (folder, folder / JOB)}
        return mentioning((place for place in places if place not in own), self.chosen, own)

    def other_indexes(self) -> set[str]:
        """Those that the outputs' jobs filled, and that were not named."""
        named = {output.folder.spec().get("index") for output in self.outputs}
        return {name for name in named if name and Location.parse(name) not in self._folders}

    def run(self) -> None:
        """An output that a job is writing to is refused, once all the rest is done."""
        for index in self.indexes:
            index.erase(self.chosen)
        refusals = []
        for output in self.outputs:
            try:
                with _writing(output.folder) as writer:
                    fresh = OutputEraser(output.folder)  # a job may have written since
                    fresh.erase(
                        [*self.chosen, *filter(self._selection.takes, fresh.traces)], writer
                    )
                    if self._selection.before_s is None:
                        fresh.unname(self._selection.names_path, writer)
            except InputError as error:
                refusals.append(str(error).partition(" Wait for")[0])
        if refusals:
            raise InputError(
                f"{refusals[0]} The rest is forgotten. Run this again later to finish."
            )
        for index in self.indexes:
            index.finish()


def prune(
    folder: OutputFolder, writer: OutputWriter, rows: Collection[VideoRow], index: str | None
) -> None:
    """For a job that holds the output's lease."""
    output, addresses = OutputEraser(folder), {row["video"] for row in rows}
    chosen = [trace for trace in output.traces if trace.address in addresses]
    if index:
        eraser = IndexEraser(Location.parse(index))
        chosen += [trace for trace in eraser.traces if trace.address in addresses]
        try:
            eraser.erase(chosen)
            own = OutputFolder(eraser.folder / INDEXING)
            if own.location != folder.location and own.job():
                with _writing(own) as its_writer:
                    OutputEraser(own).erase(chosen, its_writer)
            eraser.finish()
        except (InputError, OSError) as error:
            log.warning("the index may keep some of the pruned videos: %s", error)
    output.erase(chosen, writer)


def _with_inner(folder: Location) -> Iterator[Location]:
    """An index has the output of its own job, and an output may have an index."""
    if not (
        is_index(folder) or OutputFolder(folder).job() or OutputFolder(folder / INDEXING).job()
    ):
        raise InputError(f"{folder} is neither an index nor a job's output.")
    yield from (folder, folder / INDEXING, folder / OWN_INDEX, folder / OWN_INDEX / INDEXING)


@contextmanager
def _writing(folder: OutputFolder) -> Iterator[OutputWriter]:
    """Afterwards the lease says of the last job what it said before."""
    lease = Lease(folder.location)
    with suppress(UnreadableLeaseError):
        if before := read_lease(folder.location):
            lease.end_state = "interrupted" if before.state == "running" else before.state
    with lease:
        (writer := OutputWriter(folder, lease.check, "")).recover()
        yield writer
