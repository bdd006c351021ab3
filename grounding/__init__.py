"""Spatio-temporal video grounding: whether, when and where a sentence's subject appears.

The names in `__all__` are the public API. Every submodule is private and may change.
"""

from typing import TYPE_CHECKING, Any

from grounding.errors import GroundingError, InputError, VideoError

if TYPE_CHECKING:
    from grounding._api import JobSummary, ground, load_results, load_videos, run_job  # type: ignore[attr-defined]
    from grounding._archive import Archive

__all__ = [
    "Archive",
    "GroundingError",
    "InputError",
    "JobSummary",
    "VideoError",
    "__version__",
    "ground",
    "load_results",
    "load_videos",
    "run_job",
]

__version__ = "0.2.0"


def __getattr__(name: str) -> Any:
    """The API is imported on first use, so that the command line starts quickly."""
    if name not in __all__:
        raise AttributeError(f"module 'grounding' has no attribute {name!r}")
    from grounding import _api, _archive

    return getattr(_archive if name == "Archive" else _api, name)
