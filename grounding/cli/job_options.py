"""The options that several commands share."""

from typing import Annotated, Any

from typer import Argument, Context, Option

from grounding.choices import Decoder, EngineName, Preset

Sources = Annotated[
    list[str] | None,
    Argument(metavar="SOURCE...", help="Files, folders, globs, s3:// or gs:// URIs."),
]
Job = Annotated[str | None, Option(metavar="SPEC.yaml", help="A job spec. Flags override it.")]
Model = Annotated[
    str | None, Option(metavar="BUNDLE|training-free", help="Default: the shipped STGRN.")
]
Corrections = Annotated[
    str | None,
    Option(metavar="LABELS.jsonl", help="Verdicts on hits, which their sentences learn from."),
]
PresetOption = Annotated[Preset | None, Option(help="Default: balanced.")]
Engine = Annotated[EngineName | None, Option(help="Default: auto, the fastest that works.")]
DecoderOption = Annotated[
    Decoder | None, Option(help="Default: auto, the CPU. nvdec is faster, but may hide damage.")
]
TimeZone = Annotated[
    str | None,
    Option(
        metavar="ZONE",
        help="Of recording times with none, such as Europe/Berlin. Default: as before, or UTC.",
    ),
]
TimePattern = Annotated[
    str | None,
    Option(metavar="PATTERN", help="How paths give the recording time, such as %d.%m.%Y_%H%M%S."),
]
Videos = Annotated[
    str | None, Option(metavar="LIST", help="Only these: a file of ids or paths, one a line.")
]
Limit = Annotated[int | None, Option(metavar="N", help="Only the first N videos.")]
Exclude = Annotated[
    list[str] | None,
    Option(metavar="GLOB", help="Leave out these files or folders. May be repeated."),
]
Prune = Annotated[bool, Option("--prune", help="Forget the videos that are gone from the archive.")]
DryRun = Annotated[bool, Option("--dry-run", help="Count and estimate; write nothing.")]
MaxFailed = Annotated[
    float | None,
    Option(metavar="FRACTION", help="Exit with 3 if more are failed or partial. Default: 0."),
]
RetryFailed = Annotated[bool, Option("--retry-failed", help="Try failed and partial videos again.")]
Address = Annotated[
    str | None, Option(metavar="RAY", help="Join this Ray cluster: HOST:PORT or auto.")
]
MetricsPort = Annotated[int | None, Option(metavar="N", help="Serve Prometheus metrics.")]
MetricsHost = Annotated[str | None, Option(metavar="HOST", help="Default: 127.0.0.1.")]

Verify = Annotated[
    bool, Option("--verify", help="Have a vision-language model check the best hits.")
]
Verifier = Annotated[
    str | None,
    Option(metavar="URL_OR_HUB_ID", help="An OpenAI-compatible server, or a model to run here."),
]
VerifierModel = Annotated[
    str | None, Option(metavar="NAME", help="Which of that server's models to ask.")
]
VerifyLimit = Annotated[
    int | None, Option(metavar="N", help="How many of each sentence's hits to check. Default: 20.")
]

_NOT_IN_SPEC = ("job", "dry_run", "verbose", "log_json")


def spec_keys(context: Context) -> dict[str, Any]:
    """The arguments that were given, each of which is named after its key in a job spec."""
    return {
        name: list(value) if isinstance(value, tuple) else value
        for name, value in context.params.items()
        if name not in _NOT_IN_SPEC and value is not False and value not in (None, (), [])
    }
