"""`grounding train`."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from grounding.cli.terminal import Verbose, plain, start_logging
from grounding.errors import InputError
from grounding.extras import require_extra

if TYPE_CHECKING:
    from grounding.training.config import TrainingConfig
    from grounding.training.sources import RegionProvider


def train(
    config: Annotated[
        str | None, Argument(metavar="CONFIG.yaml", help="Default: train on simulated scenes.")
    ] = None,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="FOLDER", help="Running again resumes it.")
    ] = None,
    calibrate: Annotated[
        str | None, Option(metavar="BUNDLE", help="Only fit its score to its pretrained models.")
    ] = None,
    labels: Annotated[str | None, Option(metavar="LABELS.jsonl", help="For --calibrate.")] = None,
    videos: Annotated[
        list[str] | None, Option(metavar="SOURCE", help="For --calibrate: the labels' videos.")
    ] = None,
    index: Annotated[
        str | None, Option(metavar="FOLDER", help="For --calibrate: reuse regions from here.")
    ] = None,
    verbose: Verbose = False,
) -> None:
    """Train STGRN, or fine-tune its tubes and the score on labels."""
    start_logging(verbose)
    if calibrate or labels or videos or index:
        if not (calibrate and labels) or config or output:
            raise InputError(
                "give either a config, or --calibrate BUNDLE with --labels LABELS.jsonl."
            )
        _calibrate(calibrate, labels, videos or [], index)
        return
    require_extra("train", "training")
    from grounding.training.config import read_config
    from grounding.training.tuning import is_fine_tuning

    settings = read_config(config, output=output)
    (_fine_tune if is_fine_tuning(settings) else _train)(settings)


def _calibrate(bundle: str, labels: str, videos: list[str], index: str | None) -> None:
    from grounding.cli.displays import print_table, step_display
    from grounding.training.calibration import calibrate

    done = calibrate(bundle, labels, videos, index, step_display)
    print_table(
        ("", f"found, of {done.right:,}", f"false alarms, of {done.wrong:,}"),
        [
            (name, f"{rates.found:.0%}", f"{rates.false_alarms:.0%}")
            for name, rates in (("before", done.before), ("after, cross-validated", done.after))
        ],
    )
    print(plain(f"\nCalibrated: {bundle}"))


def _train(settings: "TrainingConfig") -> None:
    from grounding.cli.displays import progress_bar
    from grounding.training.session import make_trainer

    trainer = make_trainer(settings, region_provider(settings))
    total = trainer.total_steps
    with progress_bar() as update:
        progress = trainer.run(lambda now: update(now.step / total, now.in_words(total), {}))
    print(f"Last loss: {progress.loss:.4f}")
    figure = "m_tIoU" if progress.v_iou is None else "m_vIoU"
    print(f"Best validation {figure}: {progress.best_v_iou:.3f}")
    _print_places(settings.output, has_curves=True)


def _fine_tune(settings: "TrainingConfig") -> None:
    from grounding.cli.displays import print_table, progress_bar
    from grounding.training.tuning import FineTuning

    tuning = FineTuning(settings, region_provider(settings))
    with progress_bar() as update:
        tuned = tuning.run(lambda share, words: update(share, words, {}))
    if tuned.last_loss is not None:
        print(f"Last loss: {tuned.last_loss:.4f}")
    if tuned.v_iou is not None:
        print(f"Best validation m_vIoU: {tuned.v_iou:.3f}")
    _print_places(settings.output, has_curves=tuned.last_loss is not None)
    print()
    for part, decision in (("Spans and boxes", tuned.weights), ("Score", tuned.head)):
        kept = "fine-tuned" if decision.is_kept else "starting"
        print(f"{part}: kept the {kept} model, as {decision.reason}.")
    if not (tuned.weights.is_kept or tuned.head.is_kept):
        print("The checkpoint is the starting model, unchanged.")
    print()
    print_table(
        ("validation", "n", "before", "after", "change"),
        [(row.figure, row.count, row.before, row.after, row.change) for row in tuned.rows],
    )
    print("In brackets: 95% intervals, from resampling videos.")


def _print_places(output: str, *, has_curves: bool) -> None:
    from grounding.training.loop import BEST

    print(plain(f"Checkpoint: {output}/{BEST}"))
    if has_curves:
        print(plain(f"Curves:     tensorboard --logdir {output}/tensorboard"))


def region_provider(config: "TrainingConfig") -> "RegionProvider":
    """The detector is prepared only if the data needs it."""
    from functools import cache

    from grounding.bundles.texts import load_text_encoders
    from grounding.choices import EngineName
    from grounding.cli.displays import job_display, step_display
    from grounding.jobs.indexing import JobIndexer
    from grounding.query.models import choose_model
    from grounding.training.sources import RegionProvider

    model = cache(lambda: choose_model(config.regions.bundle, EngineName.AUTO, step_display))
    return RegionProvider(
        lambda *request: JobIndexer(model(), job_display, address=config.regions.address)(*request),
        cache(lambda: load_text_encoders(model().bundle)),
    )
