"""`grounding evaluate`."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from grounding.cli.terminal import Verbose, plain, start_logging
from grounding.errors import InputError
from grounding.extras import require_extra

if TYPE_CHECKING:
    from grounding.training.evaluation.scoring import Evaluation


def evaluate(
    output: Annotated[str | None, Argument(metavar="OUT", help="A job's output.")] = None,
    answers: Annotated[
        str | None,
        Option(
            metavar="FILE",
            help="JSON Lines of labels or archive answers, or from VidSTG, CVAT or Label Studio.",
        ),
    ] = None,
    trajectories: Annotated[
        str | None, Option(metavar="FOLDER", help="VidOR's per-video files, for VidSTG's boxes.")
    ] = None,
    true_spans: Annotated[
        bool, Option("--true-spans", help="Take the spans as given; judge the boxes.")
    ] = False,
    whole_segment: Annotated[
        bool, Option("--whole-segment", help="Score answering with all that is searched.")
    ] = False,
    write_queries: Annotated[
        str | None, Option(metavar="FILE.jsonl", help="Write the answers' queries, and stop.")
    ] = None,
    checkpoint: Annotated[
        str | None,
        Option(metavar="FILE|default", help="Score this on held-out data, in place of OUT."),
    ] = None,
    config: Annotated[
        str | None, Option(metavar="CONFIG.yaml", help="Names that data. Default: simulated.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print the figures as JSON.")] = False,
    verbose: Verbose = False,
) -> None:
    """Score a job's output, or a checkpoint, against known answers."""
    start_logging(verbose)
    from grounding.training.evaluation import scoring
    from grounding.training.evaluation.archive import is_archive_answers

    if checkpoint:
        require_extra("train", "scoring a checkpoint")
        from grounding.cli.train import region_provider
        from grounding.training.config import read_config
        from grounding.training.held_out import score_checkpoint
        from grounding.training.starting import named_checkpoint

        settings = read_config(config)
        file = named_checkpoint(checkpoint)
        _show(score_checkpoint(file, settings, region_provider(settings)), as_json)
        return
    if not answers or not (output or whole_segment or write_queries):
        raise InputError("name an output and its answers: grounding evaluate OUT --answers FILE")
    if output and is_archive_answers(answers):
        _show_archive(scoring.evaluate_archive(output, answers), as_json)
        return
    labels = scoring.load_labels(answers, trajectories, output)
    if not whole_segment and not trajectories and labels[0].fps:
        raise InputError(
            "VidSTG's boxes and video paths are in VidOR's files. Name their folder with "
            "--trajectories."
        )
    if write_queries:
        scoring.write_queries(labels, write_queries, true_spans=true_spans)
        print(plain(f"Wrote {len(labels):,} queries to {write_queries}"))
        return
    guesses = (
        scoring.job_guesses(output, labels, true_spans=true_spans)
        if output and not whole_segment
        else scoring.whole_segment_guesses(labels)
    )
    _show(scoring.evaluate(guesses, labels, true_spans=true_spans), as_json)


def _show_archive(figures: dict[str, tuple[float, int]], as_json: bool) -> None:
    from grounding.cli.displays import print_table

    if as_json:
        print(json.dumps({name: mean for name, (mean, _) in figures.items()}))
    else:
        rows = [(name, f"{mean:.3f}", count) for name, (mean, count) in figures.items()]
        print_table(("figure", "value", "n"), rows)


def _show(result: "Evaluation", as_json: bool) -> None:
    from grounding.cli.displays import print_table
    from grounding.training.evaluation.figures import NAMES

    if as_json:
        print(json.dumps(asdict(result)))
        return
    for title, lines in result.tables.items():
        print_table(
            (title, "n", *NAMES),
            [
                (line.group, line.count, *(line.figures.get(name, "-") for name in NAMES))
                for line in lines
            ],
        )
        print()
    print("In brackets: 95% intervals, from resampling sentences.")
    for name, value in result.presence.items():
        print(plain(f"{name} {value:.3f}"))
