"""The columns of a query, and the other names that people give them."""

from grounding.io.columns import Column

SECONDS = r"(_s|_?(secs?|seconds?))"
_CLOCK = r"_(hh?_)?mm?_ss?(_(ms|m{3}|s{3}|f{3}))?"
_OTHER_UNIT = (
    r"(_?(ms|msecs?|millis|(milli|micro|nano)_?sec(ond)?s?|mins?|minutes?|hours?"
    r"|frames?(_?(id|idx|index|no|nr|num|number))?)|_(us|µs|μs|ns|m|h|hrs?|f|fid|hh?_mm?))"
)


def _time_column(name: str, words: str) -> Column:
    bound = rf"((clip|segment|search|range|window)_?)?({words})"
    when = r"(time|timestamp|time_stamp|timecode|offset)"
    timed = rf"({bound}_?{when}|{when}_?{bound}|{bound}_(at|t|ts)|t_{bound})"
    either = rf"({timed}|{bound})(_?in)?"
    return Column(
        name,
        rf"{timed}|{either}({SECONDS}|{_CLOCK})|(secs?|seconds?)_?{bound}",
        (
            (rf"{either}{_OTHER_UNIT}|{_OTHER_UNIT}_{bound}", "is in another unit"),
            (bound, "could be in seconds, in frames or a time of day"),
        ),
    )


ID = Column("id", r"query_?id")
SENTENCE = Column("sentence", r"sentences|query|(sentence|query|search)_?text|search_?query")
VIDEO = Column(
    "video",
    r"videos|video_?(id|name|uri|url|folder|glob)|path_to_video"
    r"|((video|clip|movie|media)_?)?(file|file_?name|file_?path|(full_?)?path)",
)
START = _time_column("start_s", "start|starting|begin|beginning|from")
END = _time_column("end_s", "end|ending|stop|finish|to|until")
QUERY_COLUMNS = (ID, SENTENCE, VIDEO, START, END)
