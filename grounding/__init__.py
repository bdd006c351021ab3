"""Spatio-temporal video grounding: whether, when and where a sentence's subject appears.

The names in `__all__` are the public API. Every submodule is private and may change.
"""

__all__ = ["__version__"]

__version__ = "0.1.0"
