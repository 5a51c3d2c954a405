"""Where the shipped files are."""

from pathlib import Path

PACKAGE = Path(__file__).parent


def shipped(name: str) -> Path:
    """`checkpoint`, `analysis` or `examples`: inside the package in a wheel, else beside it."""
    return PACKAGE / name if (PACKAGE / name).is_dir() else PACKAGE.parent / name
