"""The published files of a pretrained model."""

from pathlib import Path

from huggingface_hub import hf_hub_download, try_to_load_from_cache

from grounding.errors import DownloadError
from grounding.extractors.identity import ModelIdentity


def fetch(model: ModelIdentity, name: str) -> Path:
    """One of the published files. The hub is contacted only if its cache lacks the file."""
    cached = try_to_load_from_cache(model.name, name, revision=model.revision)
    if isinstance(cached, str):
        return Path(cached)
    try:
        return Path(hf_hub_download(model.name, name, revision=model.revision))
    except Exception as error:  # the hub's client raises its own errors and its HTTP library's
        raise DownloadError(
            f"cannot download {name} of {model.name} from the model hub ({error}). With no "
            "network, run `grounding export -o BUNDLE` elsewhere and pass `--model BUNDLE`, or "
            "see docs/install.md."
        ) from error
