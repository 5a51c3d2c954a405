"""Where the shipped files and the user's own are."""

import os
from pathlib import Path

PACKAGE = Path(__file__).parent


def shipped(name: str) -> Path:
    """Such as `checkpoint` or `examples`: inside the package in a wheel, else beside it."""
    return PACKAGE / name if (PACKAGE / name).exists() else PACKAGE.parent / name


def home() -> Path:
    """The folder for downloaded data sets and for notes on the shipped runs."""
    return Path(os.environ.get("WVL_HOME") or Path.home() / ".wvl")
