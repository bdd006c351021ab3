"""A pretrained model as PyTorch modules, in the form that export takes from every family."""

from dataclasses import dataclass
from typing import Any

from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch import Tensor, nn

from grounding.errors import InputError
from grounding.extractors.hub import ModelFiles
from grounding.extractors.identity import ModelIdentity
from grounding.extras import require_extra
from grounding.regions import LogitScale


@dataclass(frozen=True, slots=True)
class Detector:
    """It has either a text tower and its tokenizer, or a fixed list of classes."""

    identity: ModelIdentity
    network: nn.Module  # gives `Detections`
    width: int  # of a region's embedding
    text: nn.Module | None = None
    tokenizer: Tokenizer | None = None
    classes: tuple[str, ...] = ()
    takes_batches: bool = True


@dataclass(frozen=True, slots=True)
class ViewModel:
    identity: ModelIdentity
    views: nn.Module
    sentences: nn.Module
    token_table: Tensor  # [vocabulary, W]
    tokenizer: bytes  # its JSON, which pads each text to `tokens`
    tokens: int
    side_px: int
    scale: LogitScale


def read_weights(files: ModelFiles) -> dict[str, Tensor]:
    files.download()
    return {k: v.float() for file in files.weight_files() for k, v in load_file(file).items()}


def read_config(files: ModelFiles) -> Any:
    """By transformers, which knows what the keys that a config leaves out stand for."""
    require_extra("models", f"exporting {files.name}")
    import transformers

    transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    return transformers.AutoConfig.from_pretrained(files.folder, trust_remote_code=False)


def require_setting(files: ModelFiles, config: Any, **wanted: object) -> None:
    for name, value in wanted.items():
        if (own := getattr(config, name)) != value:
            raise InputError(f"{files.name} has {name} {own}, and only {value} is supported.")
