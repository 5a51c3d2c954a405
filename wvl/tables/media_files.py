"""Finding the files that a table's column names."""

import os
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PurePosixPath, PureWindowsPath

from wvl.errors import OptionError
from wvl.tables.cells import MEDIA_SUFFIXES, NO_VALUE, is_link
from wvl.tables.options import TableOptions

MAX_NAME = 250
EMBEDDED = ".embedded"  # in an upload's folder: the media that its table's own cells hold


def names_no_file(cell: str) -> bool:
    return cell.lower() in NO_VALUE or cell.lower() == "none"


@dataclass(frozen=True)
class MediaFolder:
    path: Path
    inside: Path | None = None  # for an upload: the folder outside of which no file is read
    by_stem: bool = False  # the files were converted, or the table leaves their suffixes out

    def locate(self, cell: str) -> tuple[str, str]:
        """The file's path, or else the reason why it will not be read."""
        if is_link(cell) or "\0" in cell:
            return "", f"{cell[:200]!r} is not a file. Download it, and give its path."
        name = cell.replace("\\", "/")
        path = self.path.absolute() / name
        if self.by_stem and not _is_file(path):
            path = self._files_by_stem.get(_stem(name), path)
        if self.inside and not _may_read(cell, path, self.inside):
            return "", f"{cell[:200]} is not a file inside the uploaded zip."
        return str(path), ""

    def count(self, cells: list[str]) -> int:
        """How many of these name a file that is there."""
        paths = (self.locate(cell)[0] for cell in cells)
        return sum(_is_file(Path(path)) for path in paths if path)

    def search(self, cells: list[str], options: TableOptions) -> "MediaFolder | None":
        """This folder, unless one of its subfolders holds far more of the files."""
        if 2 * self.count(cells) >= len(cells):
            return self
        folders = [self, *(replace(self, path=path) for path in _subfolders(self.path))]
        counts = [folder._best_reading(cells) for folder in folders]
        most = max(count for count, _ in counts)
        if not most:
            return None
        if 2 * counts[0][0] >= most:
            return counts[0][1]
        best = [folder for count, folder in counts if count == most]
        if len(best) > 1:
            raise OptionError(
                f"The folders {best[0].path.name} and {best[1].path.name} both hold files such as "
                f"{cells[0][:200]}. Name the right one with {options.name('media')}."
            )
        return best[0]

    def _best_reading(self, cells: list[str]) -> "tuple[int, MediaFolder]":
        """Suffixes are ignored only if most files need that, so that a lost one stays lost."""
        exactly = self.count(cells)
        if 2 * exactly >= len(cells):
            return exactly, self
        loose = replace(self, by_stem=True)
        loosely = loose.count(cells)
        return (loosely, loose) if loosely > 2 * exactly else (exactly, self)

    @cached_property
    def _files_by_stem(self) -> dict[str, Path]:
        """The folder's media files whose stem no other has."""
        files: dict[str, list[Path]] = {}
        with suppress(OSError):
            for path in self.path.absolute().iterdir():
                if path.suffix.lower() in MEDIA_SUFFIXES:
                    files.setdefault(path.stem, []).append(path)
        return {stem: paths[0] for stem, paths in files.items() if len(paths) == 1}


def _stem(name: str) -> str:
    suffix = PurePosixPath(name).suffix
    return name.removesuffix(suffix) if suffix.lower() in MEDIA_SUFFIXES else name


def _subfolders(folder: Path) -> list[Path]:
    try:
        return sorted(path for path in folder.glob("[!.]*") if path.is_dir())
    except OSError:
        return []


def _is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 (Path.is_file raises on a name that is too long)


def _may_read(cell: str, path: Path, inside: Path) -> bool:
    if PureWindowsPath(cell).anchor:
        inside = inside / EMBEDDED
    elif len(cell) >= MAX_NAME:
        return False
    return _is_file(path) and path.resolve().is_relative_to(inside.resolve())
