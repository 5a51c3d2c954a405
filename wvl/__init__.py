"""WVisionBERT-VL: see why a multimodal toxicity classifier is right or wrong."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from wvl.errors import InputError, ModelError, WvlError
from wvl.post import Post

if TYPE_CHECKING:
    from wvl.analyzer import Analyzer
    from wvl.api import Comparison, Run, compare, evaluate, load_run, results_table
    from wvl.evaluation.classifiers import Classifier

__all__ = [
    "Analyzer",
    "Classifier",
    "Comparison",
    "InputError",
    "ModelError",
    "Post",
    "Run",
    "WvlError",
    "compare",
    "evaluate",
    "load_run",
    "results_table",
]
_MODULES = {"Analyzer": "wvl.analyzer", "Classifier": "wvl.evaluation.classifiers"}


def __getattr__(name: str) -> Any:
    """Imported on first use, so that `wvl --help` is instant and browsing needs no torch."""
    if name not in __all__:
        raise AttributeError(f"module 'wvl' has no attribute {name!r}")
    return getattr(import_module(_MODULES.get(name, "wvl.api")), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
