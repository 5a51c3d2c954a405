"""Where a result came from, and reading the JSON files that record it."""

from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from wvl.errors import InputError
from wvl.files import atomic_write

FORMAT_VERSION = 2  # of result folders: run.json, the tables beside it, and *.table.json
Record = TypeVar("Record")


@dataclass(frozen=True)
class Provenance:
    checkpoint_sha256: str
    data_sha256: dict[str, str]
    command: str


def write_json(path: Path, record: object) -> None:
    """Whole or not at all."""
    with atomic_write(path) as part:
        part.write_bytes(TypeAdapter(type(record)).dump_json(record, indent=1) + b"\n")


def read_json(path: Path, kind: type[Record]) -> Record:
    """An error names the file and the field."""
    try:
        record = TypeAdapter(kind).validate_json(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from error
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"])) or "contents"
        raise InputError(f"{path}: {field}: {first['msg']}.") from error
    version = getattr(record, "format_version", None)
    if version not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"{path}: format_version is {version}; this release reads 1 to {FORMAT_VERSION}. "
            "Upgrade wvl."
        )
    return record
