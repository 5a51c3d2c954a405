"""Whose request it is.

On loopback there is one owner. Anywhere else each browser holds a random token, which names its own
folder.
"""

import hashlib
import secrets
from dataclasses import dataclass
from pathlib import Path

from starlette.requests import HTTPConnection

from wvl.paths import home

HEADER, COOKIE = "x-visitor", "wvl-visitor"
LOOPBACK = ("127.0.0.1", "localhost", "::1")
OWNER = "owner"


def browser_id(request: HTTPConnection) -> str:
    """A name for the browser that gives its token away to nobody. It is "" for an API client."""
    token = request.headers.get(HEADER) or request.cookies.get(COOKIE)
    return hashlib.sha256(token.encode()).hexdigest()[:24] if token else ""


@dataclass(frozen=True)
class Visitor:
    folder: Path  # their uploads and jobs are made here, each in a folder of its own
    is_owner: bool = False
    is_guest: bool = False  # of a shared app: all that they write goes to `folder`, for some hours

    def own_folders(self) -> list[Path]:
        """The owner also has what release 0.2.0 kept apart for each browser and port."""
        if self.is_owner:
            return list(self.folder.parent.glob("*/*/"))
        return list(self.folder.glob("*/"))


def owner() -> Visitor:
    return Visitor(home() / "uploads" / OWNER, is_owner=True)


def visitor_of(request: HTTPConnection, guests: Path | None) -> Visitor:
    """`guests` is the temporary folder for visitors, where the app is shared."""
    name = browser_id(request) or secrets.token_hex(12)
    if guests:
        if (guests / name).is_dir():
            (guests / name / "last-seen").touch()
        return Visitor(guests / name, is_guest=True)
    # A proxy, or another site's name that resolves to this machine, does not make one the owner.
    if request.url.hostname in LOOPBACK and "x-forwarded-for" not in request.headers:
        return owner()
    return Visitor(home() / "uploads" / name)
