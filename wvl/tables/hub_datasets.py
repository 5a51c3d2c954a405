"""A data set on the Hugging Face Hub, copied into one post table."""

import hashlib
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download
from pyarrow.parquet import ParquetFile

from wvl.errors import InputError
from wvl.files import atomic_write
from wvl.paths import home
from wvl.tables.grid import TABLE_SUFFIXES, rows_of, visible_files

_ID = re.compile(r"(?:hf://datasets/)?([\w.-]+/[\w.-]+)(?:/(.+))?")


def locate(name: str) -> Path:
    """A file or folder, or else the data set `OWNER/NAME`, or the part of it `OWNER/NAME/PATH`."""
    if (path := Path(name)).exists():
        return path
    found = _ID.fullmatch(name)
    if not found or Path(path.parts[0]).exists() or found[1].lower().endswith(TABLE_SUFFIXES):
        raise InputError(f"There is no file or folder at {name}.")
    repository, part = found[1], found[2] or ""
    try:
        root = Path(snapshot_download(repository, repo_type="dataset", allow_patterns=f"{part}*"))
    except (OSError, ValueError) as error:
        raise InputError(
            f"{name} is neither a file, a folder nor a Hub data set that can be reached."
        ) from error
    files = [f for f in visible_files(root) if f.relative_to(root).as_posix().startswith(part)]
    tables = [file for file in files if file.suffix.lower() in TABLE_SUFFIXES]
    if len(tables) < 2 and not any(file.suffix == ".parquet" for file in tables):
        return tables[0] if tables else root
    folder = home() / "hub" / hashlib.sha256(f"{root.name}/{part}".encode()).hexdigest()[:16]
    table = folder / f"{repository.replace('/', '--')}.jsonl"
    if not table.exists():
        with atomic_write(table) as unfinished, unfinished.open("w", encoding="utf-8") as out:
            for file in tables:
                split = re.search(r"train|test|val|dev", file.relative_to(root).as_posix())
                for row in _parquet(file, folder) if file.suffix == ".parquet" else _plain(file):
                    row = {"split": split[0]} | row if split else row
                    out.write(json.dumps(row, default=str) + "\n")
    return table


def _plain(file: Path) -> Iterator[dict[str, Any]]:
    rows = (row for row in rows_of(file, "utf-8-sig", lambda _: True) if isinstance(row, list))
    header = next(rows, [])
    for row in (dict(zip(header, cells, strict=False)) for cells in rows):
        yield row | {m: str(file.parent / row[m]) for m in ("image", "video") if row.get(m)}


def _parquet(file: Path, folder: Path) -> Iterator[dict[str, Any]]:
    """Class numbers become their names, and embedded media become files in `folder`."""
    table = ParquetFile(file)
    described = json.loads((table.schema_arrow.metadata or {}).get(b"huggingface", "{}"))
    features = described.get("info", {}).get("features", {})
    classes = {c: dict(enumerate(f["names"])) for c, f in features.items() if "names" in f}
    for row in (row for batch in table.iter_batches(64) for row in batch.to_pylist()):
        for column, value in row.items():
            if column in classes:
                row[column] = classes[column].get(value)
            elif isinstance(value, dict) and value.get("bytes"):
                row[column] = hashlib.sha256(value["bytes"]).hexdigest()
                (folder / row[column]).write_bytes(value["bytes"])
        yield row
