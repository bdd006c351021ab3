"""What a job is asked to do: the keys of a job spec, which the flags of `run` override."""

import os
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from grounding.choices import Decoder, EngineName, Keep, Preset
from grounding.errors import InputError
from grounding.io.storage import printable
from grounding.io.times import time_zone
from grounding.io.web import is_web_address
from grounding.io.yaml_files import StrictModel, read_yaml, validate
from grounding.query.limits import Fraction, TopK
from grounding.query.verifying.settings import VerifierSettings, verifier_settings
from grounding.results.folder import INDEXING
from grounding.stgrn.tubes.joining import TubeLimits
from grounding.video.path_times import compile_pattern
from grounding.video.segments import SEGMENT_S

WEBHOOK_VARIABLE = "GROUNDING_WEBHOOK"
_OF_HITS = ("update", "webhook", "verify", "verifier", "verifier_model", "verify_limit")

_OneOrMany = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
_Printable = BeforeValidator(lambda value: printable(value) if isinstance(value, str) else value)
_Path = Annotated[str, _Printable]
_SomePath = Annotated[str, Field(min_length=1), _Printable]


class InlineQuery(StrictModel):
    sentence: str
    id: str | None = None
    video: str | None = None
    start_s: str | None = None
    end_s: str | None = None


class PoolSize(StrictModel):
    min: PositiveInt = 1
    max: PositiveInt | None = None

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.max is not None and self.max < self.min:
            raise ValueError(f"has a max of {self.max}, below its min of {self.min}")
        return self

    def clamp(self, size: int) -> int:
        return max(self.min, size if self.max is None else min(size, self.max))


class PoolSettings(StrictModel):
    model: PoolSize = PoolSize()
    decode: PoolSize = PoolSize()
    link: PoolSize = PoolSize()
    select: PoolSize = PoolSize()
    use_gpus: bool | None = None  # None: if the cluster has any when the job starts
    actors_per_gpu: PositiveInt = 1
    cpus_per_model: PositiveInt | None = None  # where model actors run on CPUs


class JobSpec(StrictModel):
    format_version: Literal[1] = 1
    sources: Annotated[list[_Path], _OneOrMany] = Field(default_factory=list)
    output: _SomePath
    exclude: Annotated[list[_SomePath], _OneOrMany] = Field(default_factory=list)
    sentences: list[InlineQuery] = Field(default_factory=list)
    queries: _Path | None = None
    corrections: _SomePath | None = None
    model: _Path | None = None
    preset: Preset = Preset.BALANCED
    engine: EngineName = EngineName.AUTO
    decoder: Decoder = Decoder.AUTO
    time_zone: str | None = None  # None, here and next: as in earlier runs
    time_pattern: _Path | None = None
    top_k: TopK = 1
    threshold: Fraction = 0.5
    keep: Keep = Keep.ALL
    index: _Path | None = None
    index_only: bool = False
    videos: _Path | None = None
    limit: PositiveInt | None = None
    max_failed: Fraction = 0.0
    retry_failed: bool = False
    prune: bool = False
    update: bool = False
    webhook: str | None = Field(default=None, repr=False)
    verify: bool = False
    verifier: _SomePath | None = None
    verifier_model: _SomePath | None = None
    verify_limit: PositiveInt | None = None
    strict: bool = False
    address: str | None = None
    metrics_port: Annotated[int, Field(ge=1, le=65535)] | None = None
    metrics_host: str = "127.0.0.1"
    pools: PoolSettings = PoolSettings()
    segment_s: Annotated[float, Field(gt=0, allow_inf_nan=False)] = SEGMENT_S
    attempts: PositiveInt = 3
    decode_timeout_s: PositiveFloat = 120.0
    worker_timeout_s: PositiveFloat = 600.0
    commit_every_s: PositiveFloat = 45.0

    @field_validator("sentences", mode="before")
    @classmethod
    def _bare_sentences(cls, value: Any) -> Any:
        items = [value] if isinstance(value, str) else value
        if not isinstance(items, list | tuple):
            return value
        return [{"sentence": item} if isinstance(item, str) else item for item in items]

    @field_validator("time_zone")
    @classmethod
    def _known_zone(cls, name: str | None) -> str | None:
        if name is not None:
            time_zone(name)
        return name

    @field_validator("time_pattern")
    @classmethod
    def _whole_pattern(cls, pattern: str | None) -> str | None:
        if pattern:
            compile_pattern(pattern)
        return pattern

    @field_validator("webhook", mode="before")
    @classmethod
    def _web_address(cls, url: Any) -> Any:
        if url is not None and not (isinstance(url, str) and is_web_address(url)):
            raise ValueError("must be a URL that starts with http:// or https://")
        return url

    @model_validator(mode="after")
    def _has_videos(self) -> Self:
        if not self.sources and (self.index_only or not self.index):
            raise ValueError('"sources" is missing')
        if not self.sources and (self.time_zone or self.time_pattern):
            raise ValueError("recording times can be read again only from the sources")
        return self

    @property
    def verifying(self) -> VerifierSettings | None:
        return verifier_settings(self.verify, self.verifier, self.verifier_model, self.verify_limit)

    @property
    def limits(self) -> TubeLimits:
        return TubeLimits(None if self.top_k == "all" else self.top_k, self.threshold)


def make_spec(file: str | None, **overrides: Any) -> JobSpec:
    """Overrides that are None are not given. Queries on the command line replace the file's."""
    values = read_yaml(file) if file else {}
    given = {key: value for key, value in overrides.items() if value is not None}
    if given.keys() & {"sentences", "queries"}:
        values = {
            key: value for key, value in values.items() if key not in ("sentences", "queries")
        }
    if given.get("index_only") and values.keys() & {"sentences", "queries"}:
        values.pop("output", None)  # the file is another job's, and lends only its settings
    values |= given
    if values.get("index_only") is True:
        if not isinstance(values.get("index"), str):
            raise InputError(f'{file or "the job"}: "index" is missing.')
        if given.get("sentences") or given.get("queries"):
            raise InputError("a job with index_only asks no sentences. Leave out one or the other.")
        values = {"output": f"{values['index']}/{INDEXING}"} | values
        values |= {"sentences": [], "queries": None, "corrections": None}
        values = {key: value for key, value in values.items() if key not in _OF_HITS}
    elif url := os.environ.get(WEBHOOK_VARIABLE):
        values = {"webhook": url} | values
    return validate(JobSpec, values, file or "the job")
