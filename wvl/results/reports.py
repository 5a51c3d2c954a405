"""A finished table of figures: one format for the app, the docs and every download."""

import re
from dataclasses import dataclass, field
from html import escape
from pathlib import Path
from typing import Literal

import pandas as pd

from wvl.errors import InputError
from wvl.files import atomic_write
from wvl.results.intervals import Estimate
from wvl.results.latex import latex_table
from wvl.results.provenance import FORMAT_VERSION, Provenance, read_json, write_json
from wvl.tables.spreadsheet import to_csv

SUFFIX = ".table.json"
_P_VALUE = re.compile(r"<?[01]\.\d{3}")  # as `show_p` writes it
Cell = Estimate | int | str


@dataclass(frozen=True)
class Report:
    title: str
    note: str  # how to read it, and on what data
    columns: list[str]
    rows: list[list[Cell]]
    provenance: Provenance | None = None  # None for figures that are not ours
    kind: Literal["ours", "ablation", "paper"] = "ours"
    # For each row, the posts behind it: `run` is a folder beside this file, the rest are filters.
    links: list[dict[str, str]] = field(default_factory=list)
    run: str = ""  # the title of the run that it is about
    subject: str = ""  # the model, the data and the task, for a caption
    format_version: int = FORMAT_VERSION

    @property
    def file_name(self) -> str:
        """For a download, without a suffix."""
        return file_name(self.run, self.title)

    @property
    def caption(self) -> str:
        subject = self.subject
        if not subject and self.provenance:
            subject = f"WVisionBERT-VL, checkpoint {self.provenance.checkpoint_sha256[:8]}."
        return " ".join(filter(None, [f"{self.title.rstrip('.')}.", subject, self.note]))

    def save(self, folder: Path, name: str) -> None:
        write_json(folder / f"{name}{SUFFIX}", self)

    @classmethod
    def load(cls, path: Path) -> "Report":
        return read_json(path, cls)

    def write(self, path: str | Path) -> None:
        """As LaTeX, CSV or Markdown, by the suffix. It never replaces a file."""
        formats = {".tex": self.to_latex, ".csv": self.to_csv, ".md": self.to_markdown}
        path = Path(path)
        if path.suffix.lower() not in formats:
            raise InputError(f"{path.name} must end in {', '.join(formats)}.")
        if path.exists():
            raise InputError(f"{path} exists. Delete it, or choose another name.")
        with atomic_write(path) as part:
            part.write_bytes(formats[path.suffix.lower()]().encode())

    def as_text(self) -> pd.DataFrame:
        return pd.DataFrame(
            [[show(cell) for cell in row] for row in self.rows], columns=self.columns
        )

    def to_text(self) -> str:
        return f"{self.title}\n{self.as_text().to_string(index=False)}\n"

    def _repr_html_(self) -> str:
        table = self.as_text().to_html(index=False, border=0)
        return f"<p>{escape(self.caption)}</p>{table}"

    def to_csv(self) -> str:
        """Numbers stay numbers: an interval or a spread gets columns of its own."""
        records = []
        for row in self.rows:
            record: dict[str, object] = {}
            for name, cell in zip(self.columns, row, strict=True):
                record[name] = cell.value if isinstance(cell, Estimate) else cell
                for part in ("low", "high", "sd"):
                    if getattr(cell, part, None) is not None:
                        record[f"{name} {part}"] = getattr(cell, part)
            records.append(record)
        return to_csv(pd.DataFrame(records) if records else pd.DataFrame(columns=self.columns))

    def to_latex(self) -> str:
        """A captioned table that fits the text width. It needs the booktabs package."""
        numeric = [any(_is_number(row[at]) for row in self.rows) for at in range(len(self.columns))]
        cells = [[show(cell) for cell in row] for row in self.rows]
        return latex_table(self.columns, cells, numeric, self.caption, self.file_name)

    def to_markdown(self) -> str:
        lines = [self.columns, ["---"] * len(self.columns), *self.as_text().to_numpy().tolist()]
        return "\n".join(f"| {' | '.join(map(_markdown_cell, line))} |" for line in lines)


def show(cell: Cell) -> str:
    if not isinstance(cell, Estimate):
        return f"{cell:,}" if isinstance(cell, int) else cell
    if cell.value is None:
        return "undefined"
    if cell.sd is not None:
        return f"{cell.value:z.3f} ± {cell.sd:.3f}"
    interval = "" if cell.low is None else f" [{cell.low:z.3f}, {cell.high:z.3f}]"
    return f"{cell.value:z.3f}{interval}"


def show_p(p_value: float) -> str:
    return "<0.001" if p_value < 0.001 else f"{p_value:z.3f}"


def _is_number(cell: Cell) -> bool:
    return not isinstance(cell, str) or _P_VALUE.fullmatch(cell) is not None


def _markdown_cell(text: str) -> str:
    """On one line, and with nothing that would end the cell or start a tag or a link."""
    return re.sub(r"\||<(?![\d ])|(?<=\])\(", r"\\\g<0>", " ".join(text.split()))


def file_name(*parts: str) -> str:
    """`Komentar.csv` and `By class` as `komentar-csv-by-class`."""
    return re.sub(r"[\W_]+", "-", " ".join(parts).lower()).strip("-")[:120] or "table"
