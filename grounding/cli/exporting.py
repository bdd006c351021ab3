"""Hits written for other tools, by whichever command has them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Any

from grounding.errors import InputError

if TYPE_CHECKING:
    from grounding.results.folder import OutputFolder
    from grounding.results.hits import Hit
    from grounding.results.verdicts import HitVerdicts


class Format(StrEnum):
    TABLE = "table"
    JSONL = "jsonl"
    CSV = "csv"
    PARQUET = "parquet"
    MOT = "mot"
    COCO = "coco"
    CVAT = "cvat"
    LABEL_STUDIO = "label-studio"
    WEBVTT = "webvtt"


_BY_SUFFIX = {
    "jsonl": Format.JSONL,
    "csv": Format.CSV,
    "parquet": Format.PARQUET,
    "json": Format.COCO,
    "xml": Format.CVAT,
    "vtt": Format.WEBVTT,
}


def choose_format(form: Format | None, output: str | None) -> Format:
    """The one that was asked for, else the one that the suffix of `output` stands for."""
    form = form or _BY_SUFFIX.get((output or "").rpartition(".")[2].lower(), Format.TABLE)
    if form is Format.TABLE and output:
        raise InputError(
            f"say what to write to {output}: --format jsonl, csv, parquet, mot, coco, cvat, "
            "label-studio or webvtt."
        )
    if form is Format.MOT and not output:
        raise InputError("MOT is a file for each video. Name a folder with -o.")
    if form is Format.PARQUET and not output:
        raise InputError("Parquet needs a file. Name one with -o.")
    return form


@dataclass(frozen=True, slots=True)
class ExportContext:
    """What an export needs to know of where its hits are from."""

    spec: dict[str, Any]  # of their job, or the like for their search
    verdicts: "HitVerdicts"
    folder: "OutputFolder | None" = None  # it and `sources` help to find videos that have moved
    sources: Sequence[str] = ()


def write_hits(
    hits: "Iterable[Hit]", form: Format, output: str | None, context: ExportContext
) -> None:
    """In any format but the table."""
    from grounding.cli.displays import progress_bar, step_display
    from grounding.io.storage import Location
    from grounding.results.copies import record_export
    from grounding.results.exports import coco, cvat, label_studio, mot, tables, webvtt
    from grounding.results.exports.files import write_text
    from grounding.results.exports.stills import StillWriter
    from grounding.results.locating import VideoLocator
    from grounding.results.saved import save_hits

    place = Location.parse(output) if output else None
    locator = VideoLocator(context.folder, context.sources)
    if form is Format.COCO:
        from grounding.training.instances import with_every_instance

        hits = with_every_instance(hits, context.spec, locator, context.verdicts, step_display)
    if form is Format.PARQUET:
        assert place is not None
        kept = ("index", "corrections", "model", "threshold", "preset")
        save_hits(hits, place, {key: context.spec[key] for key in kept if key in context.spec})
    elif form is Format.COCO and not place:
        coco.print_coco(hits)
    elif form in (Format.COCO, Format.MOT):
        assert place is not None
        with progress_bar() as update:
            stills = StillWriter(
                locator,
                lambda done, total: update(done / total, f"{done:,}/{total:,} pictures", {}),
            )
            if form is Format.MOT:
                mot.write_mot(hits, place, stills)
            else:
                images = coco.write_coco(hits, output or "", stills)
                if images.parent != place:
                    record_export(images, context.spec, context.folder)
    elif form is Format.CVAT:
        cvat.write_cvat(hits, place, locator.locate)
    elif form is Format.LABEL_STUDIO:
        label_studio.write_label_studio(hits, place, locator.address)
    elif form is Format.WEBVTT:
        webvtt.write_webvtt(hits, place)
    else:
        write_text(place, (tables.as_csv if form is Format.CSV else tables.as_json_lines)(hits))
    if place:
        record_export(place, context.spec, context.folder)
