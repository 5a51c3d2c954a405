"""Putting the posts back beside shipped predictions, which hold only their ids."""

from pathlib import Path
from threading import Lock

import pandas as pd
from cachetools import TTLCache

from wvl.corpus.download import FILES, fetch_text
from wvl.corpus.sources import load_source
from wvl.corpus.written import load_written
from wvl.errors import InputError
from wvl.post import CHANNELS

RETRY_SECONDS = 60


class PublicData:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._failures: TTLCache[str, str] = TTLCache(1, RETRY_SECONDS)
        self._downloading = Lock()

    def needed(self, table: pd.DataFrame) -> list[str]:
        """The data sets that these rows, or their parts, are from."""
        parts = " ".join(table.parts) if "parts" in table else ""
        sources = set(table.source.unique())
        return [name for name in FILES if name in sources or f"={name}-" in parts]

    def has(self, source: str) -> bool:
        return all((self.folder / source / file["name"]).exists() for file in FILES[source])

    def download(self, sources: list[str]) -> str:
        """Fetch those that are missing. Returns the reason if that failed, now or just before."""
        if all(map(self.has, sources)):
            return ""
        with self._downloading:
            try:
                for source in [] if self._failures else sources:
                    fetch_text(source, self.folder)
            except InputError as error:
                self._failures["last"] = str(error)
            return self._failures.get("last", "")

    def join(self, table: pd.DataFrame, sources: tuple[str, ...]) -> pd.DataFrame:
        """The table with the words and pictures that these data sets have for it."""
        posts = pd.concat([load_written(), *(load_source(name, self.folder) for name in sources)])
        posts = posts.drop_duplicates("id").set_index("id")
        if "picture" in posts:
            posts["image"] = posts.picture.fillna(posts.image)
        found = {
            c: table.id.map(posts[c]).fillna("") for c in ("text", "image", "image_text", "speech")
        }
        table = table.assign(**found)
        if "parts" in table:
            for column in [*CHANNELS, "image"]:
                ids = table.parts.str.extract(rf"\b{column}=(\S+)")[0]
                values = posts.image if column == "image" else posts.text + posts.image_text
                table[column] = ids.map(values).fillna(table[column])
        return table
