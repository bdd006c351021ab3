"""Where an export goes, and what its files are called."""

import os
import sys
from collections.abc import Iterable

from grounding.io.files import fitting_name
from grounding.io.ownership import require_replaceable, write_own
from grounding.io.storage import Location

XML_HEAD = '<?xml version="1.0" encoding="utf-8"?>\n<!-- Written by grounding -->\n'
CONFIG_HEAD = "<View>\n  <!-- Written by grounding -->\n"
VTT_HEAD = "WEBVTT\n\nNOTE Written by grounding\n"
_TEXT = rb'"([^"\\]|\\.)*"'
# How the files start. None matches what the other tool writes, since that holds a person's work.
_SIGNATURE = b"|".join(
    [
        rb'\{"video_id": "[^\n]*", "video": "[^\n]*", "query_id": "',
        rb"\xef\xbb\xbfvideo_id,video,query_id,sentence,rank,",
        rb'\{"info": \{\}, "images": \[(\]|\{"id": 1, "file_name": %s, "video": )' % _TEXT,
        rb"\d+,\d+(,\d+\.\d{1,3}){5},-1,-1,-1\n",
        rb"\d+,\d+(,-?\d+\.\d\d){4},1,\d+,1\.000\n",
        rb"\xef\xbb\xbf(day|hour|folder),sentence,hits\r\n",
        rb'\{"(day|hour|folder)": %s, "sentence": %s, "hits": \d+\}\n' % (_TEXT, _TEXT),
        rb"file,track,query_id,sentence\r\n",
        rb"video_id,frames_before,frame_count\r\n",
        rb'\[\n(\]\n$|\{"data": \{"video_id": )',
        rb'\[\n\{"name": %s, "type": "rectangle", "attributes": \[\{"name": "video_id"' % _TEXT,
        XML_HEAD.replace("?", r"\?").encode(),
        CONFIG_HEAD.encode(),
        VTT_HEAD.encode(),
    ]
)


def require_own(files: Iterable[Location]) -> None:
    """Called before anything is written, so that a refused export changes nothing."""
    for file in files:
        require_replaceable(file, _SIGNATURE)


def write_text(file: Location | None, pieces: Iterable[str]) -> None:
    """With no file, to standard output."""
    if file:
        write_own(file, map(str.encode, pieces), _SIGNATURE)
    else:
        sys.stdout.buffer.writelines(map(str.encode, pieces))


def is_folder(place: Location) -> bool:
    """What does not exist yet is taken for a folder unless it has a suffix."""
    info = place.info()
    return info.is_folder or not (info.is_file or os.path.splitext(place.name)[1])


def beside(file: Location, ending: str) -> Location:
    return file.parent / fitting_name(os.path.splitext(file.name)[0] + ending)


def safe_path(path: str) -> str:
    """One that stays inside its folder, with names that a file system takes."""
    return "/".join(fitting_name(part) for part in path.split("/") if part not in ("", ".."))
