"""A post as the browser holds it. Each request carries it whole, so the server keeps nothing."""

import csv
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from urllib.parse import parse_qs, quote

from pydantic import BaseModel

from wvl.errors import InputError
from wvl.explore.listed import Listed
from wvl.paths import shipped
from wvl.post import CHANNELS, Post

EXAMPLES = {
    "friendly": "A friendly post",
    "swearing": "Swearing at no one",
    "meme": "An insult in a meme",
    "likeness": "Words + picture",
    "brief-cue": "A one-second cue",
    "all-three": "Text, image and video",
}


class DraftFile(BaseModel):
    """Either the visitor's upload, or a file of the example or listed post that `link` opens."""

    name: str
    upload: str = ""  # its path on the server
    link: str = ""
    url: str = ""  # for the browser to show it from


class Draft(BaseModel):
    """`Post`'s fields. `link` is the address that the post came from, until it is edited."""

    text: str | None = None
    image: DraftFile | None = None
    video: DraftFile | None = None
    image_text: str | None = None
    video_text: str | None = None
    speech: str | None = None
    link: str = ""


class UploadGone(InputError):
    """The upload was swept away, or the app has restarted. The browser may send it again."""


@dataclass(frozen=True)
class Drafts:
    """Turns one visitor's drafts into posts, and their links into drafts."""

    find_listed: Callable[[str], Listed]
    is_own_upload: Callable[[Path], bool]

    def open(self, link: str) -> Draft:
        post = self._post_at(link)
        words = {channel: getattr(post, channel) for channel in CHANNELS}
        image = _linked_file(link, "image", post.image)
        video = _linked_file(link, "video", post.video)
        return Draft(**words, image=image, video=video, link=link)

    def post(self, draft: Draft) -> Post:
        words = {channel: getattr(draft, channel) for channel in CHANNELS}
        image = self.path(draft.image, "image")
        video = self.path(draft.video, "video")
        return Post(**words, image=image, video=video)

    def path(self, file: DraftFile | None, kind: str) -> Path | None:
        if file is None:
            return None
        if file.link:
            path = getattr(self._post_at(file.link), kind)
            if not path:
                raise InputError(f"{file.name} can no longer be found. Open its post again.")
            return Path(path)
        if not self.is_own_upload(Path(file.upload)):
            raise UploadGone(f"{file.name} is no longer on the server. Choose the file again.")
        return Path(file.upload)

    def listed(self, draft: Draft) -> Listed | None:
        if not draft.link or _example_key(draft.link):
            return None
        return self.find_listed(draft.link)

    def _post_at(self, link: str) -> Post:
        if key := _example_key(link):
            return example_post(key)
        return self.find_listed(link).post


@cache
def example_post(key: str) -> Post:
    if key not in EXAMPLES:
        raise InputError(f"There is no example named {key}.")
    folder = shipped("examples")
    with (folder / "posts.csv").open(encoding="utf-8", newline="") as table:
        row = next(row for row in csv.DictReader(table) if row["id"] == key)
    image = folder / row["image"] if row["image"] else None
    video = folder / row["video"] if row["video"] else None
    return Post(row["text"], image, video)


def _example_key(link: str) -> str:
    return parse_qs(link.removeprefix("?")).get("example", [""])[0]


def _linked_file(link: str, kind: str, path: str | Path | None) -> DraftFile | None:
    if not path:
        return None
    if key := _example_key(link):
        url = f"wvl/analyse/example/{key}/{kind}"
    else:
        url = "gradio_api/file=" + quote(str(path))
    return DraftFile(name=Path(path).name, link=link, url=url)
