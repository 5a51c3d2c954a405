"""Putting the posts back beside shipped predictions, which hold only their ids.

A joined table gains `picture_id`: the corpus id of the post's picture, which is fetched or drawn
when it is first looked at.
"""

from functools import cache
from hashlib import sha256
from pathlib import Path
from threading import Lock

import pandas as pd
from cachetools import TTLCache

from wvl.corpus.download import FILES, PICTURE_SOURCES, fetch_picture, fetch_text, has_text
from wvl.corpus.drawing import drawn_picture
from wvl.corpus.sources import OPTIONAL_SOURCES, load_source
from wvl.corpus.written import load_written
from wvl.errors import InputError
from wvl.files import atomic_write
from wvl.post import CHANNELS

RETRY_SECONDS = 60
DRAWN = "drawn"  # how the ids of the pictures that training draws begin
WORDS_ONLY = ["indomeme"]  # their pictures are for people to look at: the model is given the words


class PublicData:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._checked: set[str] = set()
        self._failures: TTLCache[str, str] = TTLCache(len(FILES), RETRY_SECONDS)
        self._downloading = Lock()

    def needed(self, table: pd.DataFrame) -> list[str]:
        """The data sets that these rows, or their parts, are from."""
        parts = " ".join(table.parts.tolist()) if "parts" in table else ""
        sources = set(table.source.unique())
        known = dict.fromkeys([*FILES, *sorted(OPTIONAL_SOURCES)])
        return [name for name in known if name in sources or f"={name}-" in parts]

    def has(self, source: str) -> bool:
        if source not in FILES:
            return (self.folder / source).is_dir()
        if source not in self._checked and has_text(source, self.folder):
            self._checked.add(source)
        return source in self._checked

    def download(self, sources: list[str]) -> str:
        """Fetch those that are missing. Returns the reason if that failed, now or just before."""
        missing = [source for source in sources if source in FILES and not self.has(source)]
        if not missing:
            return ""
        with self._downloading:
            if "text" not in self._failures:
                try:
                    for source in missing:
                        fetch_text(source, self.folder)
                except InputError as error:
                    self._failures["text"] = str(error)
            return self._failures.get("text", "")

    def join(self, table: pd.DataFrame, sources: tuple[str, ...]) -> pd.DataFrame:
        """The table with the words and pictures that these data sets have for it."""
        posts = pd.concat([load_written(), *(load_source(name, self.folder) for name in sources)])
        posts = posts.drop_duplicates("id").set_index("id")
        columns = ("text", "image", "image_text", "speech")
        table = table.assign(
            **{column: table.id.map(posts[column]).fillna("") for column in columns},
            picture_id=table.id.where(table.source.isin(PICTURE_SOURCES), ""),
        )
        if "parts" not in table:
            return table
        words = posts.text + posts.image_text
        for channel in CHANNELS:
            table[channel] = _part(table, channel).map(words).fillna(table[channel])
        table["image"] = _part(table, "image").map(posts.image).fillna(table.image)
        shown = _part(table, "image").fillna(_part(table, "video"))
        return table.assign(picture_id=shown.fillna(table.picture_id))

    def picture(self, picture_id: str) -> Path:
        problem = self.why_missing(picture_id)
        if problem:
            raise InputError(problem)
        source = _source_of(picture_id)
        if source == DRAWN:
            return self._drawn(picture_id)
        if source in OPTIONAL_SOURCES:
            return Path(_photos(source, self.folder)[picture_id])
        return self._fetched(source, picture_id)

    def why_missing(self, picture_id: str) -> str:
        """The reason, if the picture is not here and cannot be fetched or drawn."""
        source = _source_of(picture_id)
        if source in (DRAWN, *PICTURE_SOURCES):
            return ""
        if source and self.has(source) and _photos(source, self.folder).get(picture_id):
            return ""
        return (
            f"The photo {picture_id} is not on this machine, and has no address to fetch it from. "
            "`wvl data get --from DIR` takes it from a local copy."
        )

    def _drawn(self, picture_id: str) -> Path:
        picture = drawn_picture(picture_id)
        path = self.folder / DRAWN / sha256(picture.tobytes()).hexdigest() / f"{picture_id}.png"
        if not path.exists():
            with atomic_write(path) as part:
                picture.save(part, "PNG")
        return path

    def _fetched(self, source: str, picture_id: str) -> Path:
        problem = self.download([source])
        if problem:
            raise InputError(problem)
        return fetch_picture(source, picture_id, self.folder)


def was_scored_with_picture(post: "pd.Series[str]") -> bool:
    """Whether the model was given the public picture as the post's image."""
    if post.get("parts"):
        return any(part.startswith("image=") for part in post.parts.split())
    return bool(post.get("picture_id")) and post.source not in WORDS_ONLY


def _source_of(picture_id: str) -> str:
    sources = (DRAWN, *PICTURE_SOURCES, *OPTIONAL_SOURCES)
    return next((source for source in sources if picture_id.startswith(f"{source}-")), "")


def _part(table: pd.DataFrame, name: str) -> "pd.Series[str]":
    """The id that `parts` gives for this part of each composed post, or NaN."""
    return table.parts.str.extract(rf"\b{name}=(\S+)")[0]


@cache
def _photos(source: str, folder: Path) -> dict[str, str]:
    posts = load_source(source, folder)
    return dict(zip(posts.id, posts.image, strict=True))
