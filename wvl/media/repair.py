"""Undoing what scrapers and wrong encodings do to a text, while keeping each character's place."""

import html
import json
from dataclasses import dataclass

import ftfy
import regex

_DAMAGE = regex.compile(
    r"""
    (?P<bytes>(?:\\x[0-9a-fA-F]{2})+(?:\\x?[0-9a-fA-F]?(?!\w))?)  # a tweet may end mid-byte
    | (?P<json>(?:\\u[0-9a-fA-F]{4}|\\[/nrt"])+)
    | (?P<entity>&(?:amp;)*(?:[a-zA-Z]{2,8}|\#[0-9]{1,7}|\#[xX][0-9a-fA-F]{1,6});)
    | (?P<mojibake>[Â-ô][\x80-\xffŒœŠšŸŽžƒˆ˜–—‘’‚“”„†‡•…‰‹›€™]+)
    """,
    regex.VERBOSE,
)


@dataclass(frozen=True)
class Repaired:
    text: str
    spans: list[tuple[int, int]] | None = None  # of each character in the original, if they differ

    def original_span(self, start: int, end: int) -> tuple[int, int]:
        if self.spans is None:
            return start, end
        return self.spans[start][0], self.spans[end - 1][1]


def repair(text: str) -> Repaired:
    """With escapes (`\\/`, `\\xf0\\x9f`, `\\u00e9`), entities (`&#39;`) and mojibake decoded."""
    pieces: list[str] = []
    spans: list[tuple[int, int]] = []
    done = 0
    for match in _DAMAGE.finditer(text):
        decoded = _decode(match)
        if decoded == match[0]:
            continue
        pieces += [text[done : match.start()], decoded]
        spans += [(at, at + 1) for at in range(done, match.start())]
        spans += [match.span()] * len(decoded)
        done = match.end()
    if not pieces:
        return Repaired(text)
    spans += [(at, at + 1) for at in range(done, len(text))]
    return Repaired("".join(pieces) + text[done:], spans)


def _decode(match: regex.Match[str]) -> str:
    if match["bytes"]:
        digits = "".join(regex.findall(r"\\x([0-9a-fA-F]{2})", match[0]))
        return bytes.fromhex(digits).decode("utf-8", "replace")
    if match["json"]:
        return str(json.loads(f'"{match[0]}"'))
    if match["entity"]:
        return html.unescape(regex.sub("^&(?:amp;)+(?=.)", "&", match[0]))
    return ftfy.fix_encoding(match[0])
