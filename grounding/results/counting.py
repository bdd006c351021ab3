"""Hits counted by day, hour or folder."""

from collections import Counter
from datetime import timedelta

from grounding.choices import Grouping
from grounding.results.folder import OutputFolder
from grounding.results.hits import HitFilter, rows_without_boxes, with_a_span

UNDATED = "no recording time"
TIME_FORMATS = {Grouping.DAY: "%Y-%m-%d", Grouping.HOUR: "%Y-%m-%d %H:00"}
_COLUMNS = ["video", "sentence", "start_s", "recorded_at"]


def count_by(folder: OutputFolder, wanted: HitFilter, by: Grouping) -> Counter[tuple[str, str]]:
    """By group and sentence. A hit counts where it starts, in UTC."""

    def read() -> Counter[tuple[str, str]]:
        counts = Counter[tuple[str, str]]()
        for rows in rows_without_boxes(folder, ["recorded_at"]):
            for hit in wanted.apply(with_a_span(rows)).select(_COLUMNS).to_pylist():
                if by is Grouping.FOLDER:
                    group = hit["video"].rpartition("/")[0]
                elif at := hit["recorded_at"]:
                    group = (at + timedelta(seconds=hit["start_s"])).strftime(TIME_FORMATS[by])
                else:
                    group = UNDATED
                counts[group, hit["sentence"]] += 1
        return counts

    return folder.read_steadily(read)
