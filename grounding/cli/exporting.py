"""Hits written for other tools, by whichever command has them."""

from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import TYPE_CHECKING

from grounding.errors import InputError

if TYPE_CHECKING:
    from grounding.results.folder import OutputFolder
    from grounding.results.hits import Hit


class Format(StrEnum):
    TABLE = "table"
    JSONL = "jsonl"
    CSV = "csv"
    MOT = "mot"
    COCO = "coco"
    CVAT = "cvat"
    LABEL_STUDIO = "label-studio"
    WEBVTT = "webvtt"


_BY_SUFFIX = {
    "jsonl": Format.JSONL,
    "csv": Format.CSV,
    "json": Format.COCO,
    "xml": Format.CVAT,
    "vtt": Format.WEBVTT,
}


def choose_format(form: Format | None, output: str | None) -> Format:
    """The one that was asked for, else the one that the suffix of `output` stands for."""
    form = form or _BY_SUFFIX.get((output or "").rpartition(".")[2].lower(), Format.TABLE)
    if form is Format.TABLE and output:
        raise InputError(
            f"say what to write to {output}: --format jsonl, csv, mot, coco, cvat, label-studio or "
            "webvtt."
        )
    if form is Format.MOT and not output:
        raise InputError("MOT is a file for each video. Name a folder with -o.")
    return form


def write_hits(
    hits: "Iterable[Hit]",
    form: Format,
    output: str | None,
    sources: Sequence[str] = (),
    folder: "OutputFolder | None" = None,
) -> None:
    """In any format but the table. `sources` and `folder` help to find videos that have moved."""
    from grounding.cli.displays import progress_bar
    from grounding.io.storage import Location
    from grounding.results.exports import coco, cvat, label_studio, mot, tables, webvtt
    from grounding.results.exports.files import write_text
    from grounding.results.exports.stills import StillWriter
    from grounding.results.locating import VideoLocator

    place = Location.parse(output) if output else None
    if form is Format.COCO and not place:
        coco.print_coco(hits)
    elif form in (Format.COCO, Format.MOT):
        assert place is not None
        with progress_bar() as update:
            stills = StillWriter(
                VideoLocator(folder, sources),
                lambda done, total: update(done / total, f"{done:,}/{total:,} pictures", {}),
            )
            if form is Format.MOT:
                mot.write_mot(hits, place, stills)
            else:
                coco.write_coco(hits, output or "", stills)
    elif form is Format.CVAT:
        cvat.write_cvat(hits, place, VideoLocator(folder, sources).locate)
    elif form is Format.LABEL_STUDIO:
        label_studio.write_label_studio(hits, place, VideoLocator(folder, sources).address)
    elif form is Format.WEBVTT:
        webvtt.write_webvtt(hits, place)
    else:
        write_text(place, (tables.as_csv if form is Format.CSV else tables.as_json_lines)(hits))
