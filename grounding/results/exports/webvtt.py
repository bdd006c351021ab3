"""WebVTT: subtitles for a video, with a cue for each hit."""

from collections.abc import Iterable, Iterator
from html import escape
from itertools import islice

from grounding.errors import InputError
from grounding.io.storage import Location
from grounding.results.exports.files import VTT_HEAD, is_folder, require_own, safe_path, write_text
from grounding.results.exports.values import HitsByVideo, one_line
from grounding.results.hits import Hit


def write_webvtt(hits: Iterable[Hit], place: Location | None) -> None:
    videos = HitsByVideo(hits)
    if place and is_folder(place):
        require_own(place / _file_name(video) for video, _ in videos)
        for video, of_video in videos:
            write_text(place / _file_name(video), _cues(of_video))
    elif sum(1 for _ in islice(videos, 2)) > 1:
        raise InputError(
            "a WebVTT file is for one video, and these hits are in several. Name a folder with "
            "--format webvtt -o FOLDER, or keep to one video."
        )
    else:
        write_text(place, _cues(hit for _, of_video in videos for hit in of_video))


def _file_name(video: Hit) -> str:
    return safe_path(f"{video['video_id']}.vtt")


def _cues(hits: Iterable[Hit]) -> Iterator[str]:
    yield VTT_HEAD
    for number, hit in enumerate(hits, 1):
        start_ms = round(hit["start_s"] * 1000)
        end_ms = max(round(hit["end_s"] * 1000), start_ms + 1)
        text = f"{escape(one_line(hit['sentence']), quote=False)} ({hit['score']:.2f})"
        yield f"\n{number}\n{_timestamp(start_ms)} --> {_timestamp(end_ms)}\n{text}\n"


def _timestamp(ms: int) -> str:
    return f"{ms // 3_600_000:02}:{ms // 60_000 % 60:02}:{ms // 1000 % 60:02}.{ms % 1000:03}"
