"""`grounding export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from grounding.choices import EngineName
from grounding.cli.terminal import Verbose, plain, start_logging


def export(
    checkpoint: Annotated[Path | None, Argument(help="Default: the shipped checkpoint.")] = None,
    recipe: Annotated[
        str | None,
        Option(metavar="FILE", help="Default: FP16 with a GPU; else INT8, or FP32 with -o."),
    ] = None,
    detector: Annotated[
        str | None, Option(metavar="HUB_ID", help="Another detector, or a folder that has one.")
    ] = None,
    views: Annotated[
        str | None, Option(metavar="HUB_ID", help="Another SigLIP, or a folder that has one.")
    ] = None,
    output: Annotated[
        str | None,
        Option("--output", "-o", metavar="BUNDLE", help="A folder or URI. Default: the cache."),
    ] = None,
    videos: Annotated[
        list[str] | None,
        Option(metavar="SOURCE", help="Calibrate and check on these videos. May be repeated."),
    ] = None,
    query: Annotated[
        list[str] | None,
        Option("--query", "-q", metavar="SENTENCE", help="Check with these. May be repeated."),
    ] = None,
    engine: Annotated[
        EngineName, Option(help="Also load it on this engine; tensorrt builds ahead of time.")
    ] = EngineName.AUTO,
    verbose: Verbose = False,
) -> None:
    """Make the default bundle, or a bundle of your own checkpoint, recipe or models."""
    start_logging(verbose)
    from grounding.cli.displays import print_table, step_display
    from grounding.query.models import note_if_uncalibrated
    from grounding.training.export.request import ExportRequest, run_export

    material = videos or [], query or []
    request = ExportRequest(checkpoint, recipe, output, *material, engine, detector, views)
    bundle, place = run_export(request, step_display)
    if parity := bundle.manifest.parity:
        rows = [
            (
                name,
                f"{graph.max_error:.1e}",
                f"{graph.size_bytes / 1e6:.1f} MB",
                f"{graph.speed_up:.1f}x" if graph.speed_up else "",
            )
            for name, graph in parity.graphs.items()
        ]
        print_table(("graph", "largest error", "size", "speed-up"), rows)
        print(
            f"\nAgainst PyTorch FP32, on {parity.engine}: mean IoU {parity.tube_iou:.3f} over "
            f"{parity.tubes} tubes"
        )
    print(plain(f"Bundle ({bundle.manifest.precision}): {place}"))
    note_if_uncalibrated(bundle.manifest, str(place))
