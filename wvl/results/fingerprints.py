"""A post's fingerprint: the same for the same content, whatever its id, path or label."""

import unicodedata
from functools import cache
from pathlib import Path

import pandas as pd

from wvl.files import file_digest, fingerprint
from wvl.post import CHANNELS, READ_CHANNELS

CONTENT_COLUMNS = ["text", "image", "video", *READ_CHANNELS]


def fingerprints(posts: pd.DataFrame, folder: Path = Path()) -> list[str]:
    """One for each row, or "" for a row with no content. Relative paths start from `folder`.

    A file counts by its bytes, and stands for the words in it, so a better reading of the same
    picture is still the same post. Printed or spoken words count only where their file is absent.
    """

    @cache
    def digest(file: str) -> str:
        return _file_content(folder / file) if file else ""

    found = []
    for row in posts.reindex(columns=CONTENT_COLUMNS, fill_value="").to_numpy():
        post = dict(zip(CONTENT_COLUMNS, row, strict=True))
        parts = [plain_text(post["text"]), digest(post["image"]), digest(post["video"])]
        for channel in READ_CHANNELS:
            has_file = post[CHANNELS[channel]] != ""
            parts.append("" if has_file else plain_text(post[channel]))
        found.append(fingerprint(parts) if any(parts) else "")
    return found


def public_fingerprints(ids: "pd.Series[str]") -> list[str]:
    """The id of a post in a public data set names its content, which a run does not hold."""
    return [fingerprint(["public", name]) for name in ids]


def plain_text(text: str) -> str:
    """Without what a spreadsheet may change on saving: line ends, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def _file_content(path: Path) -> str:
    """A file that cannot be read counts by its name."""
    try:
        return file_digest(path) if path.is_file() else path.name
    except OSError:
        return path.name
