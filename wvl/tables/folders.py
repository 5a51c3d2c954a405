"""A folder of images and clips as a table, with one post for each file."""

import re
from pathlib import Path

from wvl.media.image import is_picture
from wvl.tables.cells import MEDIA_SUFFIXES

_SPLITS = {
    "train": "train training latih",
    "val": "val valid validation dev validasi",
    "test": "test testing uji",
}
SPLIT_NAMES = {name: split for split, names in _SPLITS.items() for name in names.split()}


def visible_files(folder: Path) -> list[Path]:
    """Without what macOS and editors leave behind."""
    found = []
    for path in folder.rglob("*"):
        parts = path.relative_to(folder).parts
        is_hidden = any(part.startswith((".", "__MACOSX", "~$")) for part in parts)
        if path.is_file() and not is_hidden:
            found.append(path)
    return sorted(found)


def split_named_in(path: str) -> str:
    """The last whole word of a path that names a split: `semeval/train-0.csv` is `train`."""
    words = re.findall("[a-z]+", path.lower())
    return next((SPLIT_NAMES[word] for word in reversed(words) if word in SPLIT_NAMES), "")


def media_rows(folder: Path) -> tuple[list[str], list[list[str]]]:
    """The header and the rows. `folder` is the top folder, or the one under `train/` and so on."""
    rows = []
    for path in visible_files(folder):
        name = path.relative_to(folder).as_posix()
        if is_picture(path):
            rows.append([name, name, "", *_place(name)])
        elif path.suffix.lower() in MEDIA_SUFFIXES:  # if it is broken, its row will say so
            rows.append([name, "", name, *_place(name)])
    if not rows:
        raise ValueError("the folder holds no image or clip. If it holds a table, name that")
    if all(row[-1] for row in rows):
        return ["id", "image", "video", "folder", "split"], rows
    return ["id", "image", "video", "folder"], [row[:-1] for row in rows]


def _place(name: str) -> tuple[str, str]:
    """The folder that may be a file's label, and its split."""
    folders = [*name.split("/")[:-1], ""]
    for at, folder in enumerate(folders):
        if folder.lower() in SPLIT_NAMES:
            return folders[at + 1] or (folders[0] if at else ""), SPLIT_NAMES[folder.lower()]
    return folders[0], ""
