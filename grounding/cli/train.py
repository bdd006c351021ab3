"""`grounding train`."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from grounding.cli.terminal import Verbose, plain, start_logging

if TYPE_CHECKING:
    from grounding.training.config import TrainingConfig
    from grounding.training.sources import RegionProvider


def train(
    config: Annotated[
        str | None, Argument(metavar="CONFIG.yaml", help="Default: the shipped model's recipe.")
    ] = None,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="FOLDER", help="Running again resumes it.")
    ] = None,
    verbose: Verbose = False,
) -> None:
    """Train the relation classifier and STGRN."""
    start_logging(verbose)
    from grounding.cli.displays import progress_bar
    from grounding.training.config import read_config
    from grounding.training.loop import BEST, TrainingProgress
    from grounding.training.session import make_trainer

    settings = read_config(config, output=output)
    trainer = make_trainer(settings, region_provider(settings))
    with progress_bar() as update:

        def report(progress: TrainingProgress) -> None:
            words = f"step {progress.step}/{trainer.total_steps}, loss {progress.loss:.3f}"
            words += "" if progress.v_iou is None else f", validation m_vIoU {progress.v_iou:.3f}"
            update(progress.step / trainer.total_steps, words, {})

        progress = trainer.run(report)
    print(f"Last loss: {progress.loss:.4f}")
    print(f"Best validation m_vIoU: {progress.best_v_iou:.3f}")
    print(plain(f"Checkpoint: {settings.output}/{BEST}"))
    print(plain(f"Curves:     tensorboard --logdir {settings.output}/tensorboard"))


def region_provider(config: "TrainingConfig") -> "RegionProvider":
    """The detector is prepared only if the data needs it."""
    from functools import cache

    from grounding.bundles.texts import load_text_encoders
    from grounding.choices import EngineName
    from grounding.cli.displays import job_display, step_display
    from grounding.planning.models import choose_model
    from grounding.training.indexing import Indexer
    from grounding.training.sources import RegionProvider

    model = cache(lambda: choose_model(config.regions.bundle, EngineName.AUTO, step_display))
    return RegionProvider(
        lambda *request: Indexer(model(), job_display, address=config.regions.address)(*request),
        cache(lambda: load_text_encoders(model().bundle)),
    )
