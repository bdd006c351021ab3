"""Which of an output's rows each listed video is, so that no video ever takes another's rows.

A file is a row's video if it is at the row's address, or has moved: it has the same path within
its source, and the same content. A file that has both moved and changed cannot be told from a
namesake by itself. It takes the row only if the row's own file is gone, and most files of its
source that have a namesake there have moved from the same folder.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from grounding.io.parallel import parallel_map
from grounding.io.storage import Location
from grounding.video.finding import VideoFile, try_content_hash, with_unique_ids

VideoRow = dict[str, Any]


def identify(videos: Sequence[VideoFile], rows: Sequence[VideoRow]) -> list[VideoFile]:
    """The videos, each with its row's id or else with one that no row has."""
    id_at = {row["video"]: row["video_id"] for row in rows}
    known = {video.address: id_at[video.address] for video in videos if video.address in id_at}
    unclaimed = [row for row in rows if row["video"] not in known]
    known |= _moved([video for video in videos if video.address not in known], unclaimed)
    return with_unique_ids(videos, known, (row["video_id"] for row in rows))


def _moved(videos: Sequence[VideoFile], rows: Sequence[VideoRow]) -> dict[str, str]:
    """By address, the id of each video that has moved."""
    by_ending: dict[str, list[VideoRow]] = defaultdict(list)
    for row in rows:
        parts = row["video"].split("/")
        for first in range(1, len(parts)):
            by_ending["/".join(parts[first:])].append(row)
    pairs = [(v, by_ending[v.path_in_source]) for v in videos if v.path_in_source in by_ending]

    address_of: dict[str, str] = {}  # by id, so that a row is taken once
    namesakes = Counter(route for video, found in pairs for route in _routes(video, found))
    arrivals: Counter[tuple[str, Location]] = Counter()
    for (video, _), same in zip(pairs, parallel_map(_same_content, pairs), strict=True):
        if unclaimed := [row for row in same if row["video_id"] not in address_of]:
            address_of[unclaimed[0]["video_id"]] = video.address
            arrivals.update(_routes(video, unclaimed[:1]))
    unchanged = set(address_of.values())
    for video, found in pairs:
        for row, route in zip(found, _routes(video, found), strict=True):
            free = video.address not in unchanged and row["video_id"] not in address_of
            if free and 2 * arrivals[route] > namesakes[route] and _is_gone(row):
                address_of[row["video_id"]] = video.address
                break
    return {address: video_id for video_id, address in address_of.items()}


def _routes(video: VideoFile, rows: Iterable[VideoRow]) -> list[tuple[str, Location]]:
    """From which folder, and to which, each row's video would have moved to be this one."""
    return [(row["video"].removesuffix(video.path_in_source), video.root) for row in rows]


def _same_content(pair: tuple[VideoFile, list[VideoRow]]) -> list[VideoRow]:
    """Dates say nothing here: recorders write files of one name and size at the same moment."""
    video, rows = pair
    rows = [row for row in rows if row["size_bytes"] == video.size_bytes]
    digest = try_content_hash(video) if any(row["content_hash"] for row in rows) else None
    # A row with no hash is of a file that could not be read, and has no tubes to lose.
    return [row for row in rows if row["content_hash"] in (digest, None)]


def _is_gone(row: VideoRow) -> bool:
    try:
        return not Location.parse(row["video"]).exists()
    except OSError:
        return False
