"""A trained STGRN on disk: one safetensors file, with its config in the header."""

from pathlib import Path

from pydantic import ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from grounding.errors import InputError
from grounding.io.files import write_whole
from grounding.stgrn.config import ModelConfig, require_known_features
from grounding.stgrn.network.model import STGRN, Network

FORMAT_VERSION = 2  # version 1 has no score heads


def save_checkpoint(model: Network, path: Path) -> None:
    header = {"format_version": str(FORMAT_VERSION), "config": model.config.model_dump_json()}
    weights = {name: value.cpu().contiguous() for name, value in model.state_dict().items()}
    write_whole(path, save(weights, header))


def load_checkpoint(path: Path) -> STGRN:
    try:
        with safe_open(path, "pt") as file:
            header = file.metadata() or {}
            weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        version = int(header["format_version"])
        if version > FORMAT_VERSION:
            raise InputError(
                f"{path} has checkpoint format {version}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade grounding."
            )
        config = ModelConfig.model_validate_json(header["config"])
        require_known_features(config, path)
        model = STGRN(config)
        model.load_state_dict(weights)
    except OSError as error:
        raise InputError(f"cannot read the checkpoint {path}: {error}") from error
    except (SafetensorError, ValidationError, KeyError, ValueError, RuntimeError) as error:
        raise InputError(
            f"{path} is damaged, or is not a checkpoint that `grounding train` wrote."
        ) from error
    return model.eval()
