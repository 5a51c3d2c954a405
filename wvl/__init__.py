"""WVisionBERT-VL: see why a multimodal toxicity classifier is right or wrong."""

from typing import TYPE_CHECKING, Any

from wvl.errors import InputError, ModelError, WvlError
from wvl.post import Post

if TYPE_CHECKING:
    from wvl.analyzer import Analyzer

__all__ = ["Analyzer", "InputError", "ModelError", "Post", "WvlError"]


def __getattr__(name: str) -> Any:
    """`Analyzer` is imported on first use, so that `wvl --help` and browsing need no torch."""
    if name != "Analyzer":
        raise AttributeError(f"module 'wvl' has no attribute {name!r}")
    from wvl.analyzer import Analyzer

    return Analyzer
