"""MOTChallenge: a results file for each video, and one labelled sequence of them all.

Datumaro takes a folder for one sequence, and merges several by their frame numbers. So in the
sequence, the videos follow one another.
"""

import csv
import io
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any

from grounding.io.ownership import foreign_file
from grounding.io.sorting import SortedOnDisk
from grounding.io.storage import Location
from grounding.results.exports.files import require_own, safe_path, write_text
from grounding.results.exports.stills import Still, StillWriter, delete_stills, video_of
from grounding.results.exports.tables import csv_line
from grounding.results.exports.values import one_line, xywh
from grounding.results.hits import Hit

Row = dict[str, Any]


def write_mot(hits: Iterable[Hit], folder: Location, stills: StillWriter) -> None:
    sequence = _Sequence(hits)
    tracks, labels = folder / "tracks.csv", folder / "gt/labels.txt"
    require_own([tracks, folder / "videos.csv", folder / "gt/gt.txt"])
    require_own(folder / _file_name(video) for video, _, _ in sequence.videos())
    if labels.exists() and not _lists_sentences_of(labels, tracks):
        raise foreign_file(labels)
    labels.delete()
    delete_stills(folder / "img1")  # their numbers may have come to stand for other frames
    for video, _, rows in sequence.videos():
        write_text(folder / _file_name(video), map(_result_line, rows))
    write_text(tracks, sequence.tracks_table())
    write_text(folder / "videos.csv", sequence.videos_table())
    write_text(folder / "gt/gt.txt", sequence.labelled_lines())
    labels.write(f"{name}\n".encode() for name in sequence.classes)
    stills.write(lambda: sequence.stills(folder / "img1"))


class _Sequence:
    def __init__(self, hits: Iterable[Hit]) -> None:
        self.classes: dict[str, int] = {}
        self._tracks = SortedOnDisk((((n,), hit) for n, hit in enumerate(hits)), key_length=1)
        self._rows = SortedOnDisk(self._keyed_rows(), key_length=3)

    def videos(self) -> Iterator[tuple[Hit, int, Iterator[Row]]]:
        """Each with the number of frames that come before it, and its boxes in order of time."""
        before = 0
        for video, rows in groupby(self._rows, itemgetter("video")):
            yield video, before, rows
            before += video["frame_count"]

    def tracks_table(self) -> Iterator[str]:
        yield csv_line(["file", "track", "query_id", "sentence"])
        for track, hit in enumerate(self._tracks, 1):
            yield csv_line([_file_name(hit), track, hit["query_id"], hit["sentence"]])

    def videos_table(self) -> Iterator[str]:
        yield csv_line(["video_id", "frames_before", "frame_count"])
        for video, before, _ in self.videos():
            yield csv_line([video["video_id"], before, video["frame_count"]])

    def labelled_lines(self) -> Iterator[str]:
        """Pixels count from 0, as Datumaro reads them. A box is not ignored, and wholly visible."""
        for _, before, rows in self.videos():
            for row in rows:
                place = ",".join(f"{value:.2f}" for value in xywh(row))
                yield f"{before + row['frame'] + 1},{row['track']},{place},1,{row['class']},1.000\n"

    def stills(self, folder: Location) -> Iterator[Still]:
        for video, before, rows in self.videos():
            for (frame, time_s), _ in groupby(rows, itemgetter("frame", "time_s")):
                yield Still(video, time_s, folder / f"{before + frame + 1:06}.jpg")

    def _keyed_rows(self) -> Iterator[tuple[tuple[Any, ...], Row]]:
        for track, hit in enumerate(self._tracks, 1):
            number = self.classes.setdefault(one_line(hit["sentence"]), len(self.classes) + 1)
            for box in hit["boxes"]:
                row = box | {"video": video_of(hit), "track": track, "class": number}
                yield (hit["video_id"], box["frame"], track), row


def _file_name(video: Hit) -> str:
    return safe_path(f"{video['video_id']}.txt")


def _result_line(row: Row) -> str:
    left, top, width, height = xywh(row)  # MOT counts frames and pixels from 1
    place = round(left + 1, 2), round(top + 1, 2), width, height
    cells = (row["frame"] + 1, row["track"], *place, round(row["score"], 3), -1, -1, -1)
    return ",".join(map(str, cells)) + "\n"


def _lists_sentences_of(labels: Location, tracks: Location) -> bool:
    """A list of names has no room for a signature, so it is known by the table written with it."""
    if not (labels.info().is_file and tracks.exists()):
        return False
    with io.TextIOWrapper(tracks.open(), "utf-8", "replace", newline="") as table:
        sentences = {one_line(row["sentence"] or "").lstrip("' ") for row in csv.DictReader(table)}
    names = labels.read().decode(errors="replace").splitlines()
    return {name.lstrip("' ") for name in names} == sentences
