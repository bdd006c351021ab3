"""The files of a pretrained model, on the hub or in a folder. No code or pickle is fetched."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download, snapshot_download, try_to_load_from_cache

from grounding.errors import DownloadError, InputError
from grounding.extractors.identity import ModelIdentity
from grounding.io.files import sha256_of

_CONFIG = "config.json"
_WANTED = ["*.json", "*.txt", "*.jinja", "*.model", "*.safetensors"]


def fetch(model: ModelIdentity, name: str) -> Path:
    """One of the published files. The hub is contacted only if its cache lacks the file."""
    cached = try_to_load_from_cache(model.name, name, revision=model.revision)
    if isinstance(cached, str):
        return Path(cached)
    advice = (
        "With no network, run `grounding export -o BUNDLE` elsewhere and pass `--model BUNDLE`, or "
        "see docs/install.md."
    )
    with _downloading(f"{name} of {model.name}", advice):
        return Path(hf_hub_download(model.name, name, revision=model.revision))


@dataclass(frozen=True)
class ModelFiles:
    """Only the config is at hand until `download` is called."""

    name: str  # as the user gave it
    folder: Path
    revision: str | None  # None for a folder of the user's

    @cached_property
    def config(self) -> dict[str, Any]:
        return self.settings(_CONFIG)

    @property
    def model_type(self) -> str:
        return str(self.config.get("model_type"))

    def settings(self, name: str) -> dict[str, Any]:
        """One of its JSON files."""
        try:
            return dict(json.loads((self.folder / name).read_bytes()))
        except (OSError, ValueError, TypeError) as error:
            raise InputError(f"cannot read {name} of the model {self.name}: {error}") from error

    def download(self) -> Path:
        if self.revision:
            with _downloading(self.name, "Try again, or give a folder that holds it."):
                snapshot_download(
                    self.name, revision=self.revision, allow_patterns=_WANTED, ignore_patterns="*/*"
                )
        if not self.weight_files():
            raise InputError(
                f"the model {self.name} has no .safetensors file, and pickled weights are never "
                "loaded. Save it again with save_pretrained."
            )
        return self.folder

    def weight_files(self) -> list[Path]:
        return sorted(self.folder.glob("*.safetensors"))

    def identity(self, version: int) -> ModelIdentity:
        """A folder is known by its name and content, so that it may move."""
        if self.revision:
            return ModelIdentity(name=self.name, revision=self.revision, version=version)
        files = sorted(file for pattern in _WANTED for file in self.folder.glob(pattern))
        digest = hashlib.sha256(" ".join(map(sha256_of, files)).encode()).hexdigest()
        return ModelIdentity(name=self.folder.name, revision=digest, version=version)

    def unsupported(self, role: str, wanted: str) -> InputError:
        return InputError(
            f'{self.name} is a "{self.model_type}" model, which cannot be {role}. Use {wanted}.'
        )


def open_model(name: str) -> ModelFiles:
    """`name` is a folder or a hub id. The hub is contacted only if its cache lacks the model."""
    if (folder := Path(name).expanduser()).exists():
        return ModelFiles(name, folder.resolve(), None)
    with _downloading(name, "There is no folder of that name either."):
        cached = try_to_load_from_cache(name, _CONFIG)
        config = cached if isinstance(cached, str) else hf_hub_download(name, _CONFIG)
    return ModelFiles(name, Path(config).parent, Path(config).parent.name)


@contextmanager
def _downloading(what: str, advice: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the hub's client raises its own errors and its HTTP library's
        raise DownloadError(
            f"cannot download {what} from the model hub ({error}). {advice}"
        ) from error
