"""CSV that a spreadsheet opens as text: a cell that would run as a formula gets a leading `'`."""

from pathlib import Path

import pandas as pd

_RISKY = r"^(?![+-]?[\d.]+(?:e[+-]?\d+)?$)(?='*[=+\-@\t\r])"
_GUARDED = r"^'(?='*[=+\-@\t\r])"


def to_csv(table: pd.DataFrame, digits: int = 6) -> str:
    guarded = table.replace(_RISKY, "'", regex=True)
    guarded.columns = pd.Index(table.columns.astype(str).str.replace(_RISKY, "'", regex=True))
    return str(guarded.round(digits).to_csv(index=False, lineterminator="\r\n"))


def write_csv(path: Path, table: pd.DataFrame, digits: int = 6) -> None:
    """Whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    part = path.with_name(path.name + ".part")
    part.write_bytes(to_csv(table, digits).encode())
    part.replace(path)


def read_csv(path: Path) -> pd.DataFrame:
    """What `write_csv` was given, every cell as text."""
    table = pd.read_csv(path, dtype=str, keep_default_na=False).fillna("")
    table.columns = table.columns.str.replace(_GUARDED, "", regex=True)
    return table.replace(_GUARDED, "", regex=True)
