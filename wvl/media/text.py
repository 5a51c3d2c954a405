"""Text cleaning: one rule for every source, in training and at inference.

Links, mentions, markup and punctuation go. Escapes, case, Unicode styles, digits for letters, and
stretched or spaced letters are undone. Each word keeps its place in the original.
"""

import unicodedata
from dataclasses import dataclass
from functools import lru_cache

import regex
from anyascii import anyascii

from wvl.media.repair import repair

KEY_LETTERS = 80  # retweets and reposts differ only in their tails
REMEMBERED_WORDS = 2**16
STOP = "\n"  # marks a cleaned word as the last of its sentence

_BOXED = r"\u24b6-\u24e9\U0001f130-\U0001f189\U0001f1e6-\U0001f1ff"  # letters filed as symbols
_LETTER = rf"[\p{{L}}\p{{N}}{_BOXED}]"
_INVISIBLE = r"[\p{M}\p{Cf}]"
# Between two whole words, "!" is punctuation and not an i: diam!anjing, but anj!ng.
_WORD_BEFORE = r"(?<=[a-z]{3})(?<=[aeiou][a-z]{0,2})(?<![jc])"
_WORD_AFTER = r"(?=(?:[a-z]|ng|ny|[bdgkpt]r|[bgkp]l|[cstw]h|s[kpt])?[aeiouy])"
_PIECES = regex.compile(
    rf"""
    (?:https?://|www\.|pic\.twitter\.com/)[!-~]+
    | (?<!{_LETTER})@\w+(?:\.\w+)*
    | \[/?(?:quote|img|url|size|color|font|spoiler|center|[biu])(?:=[^\]\n]{{0,200}})?\]
    | (?P<word>
        # g o b l o k, with one kind of separator
        (?<![\w'’*]){_LETTER}(?P<gap>[ ._*-]){_LETTER}(?:(?P=gap){_LETTER})+(?![\w'’*])
        | [\#$]?{_LETTER}
          (?:
            {_LETTER} | {_INVISIBLE} | ['’@$]{_LETTER} | \*+(?={_LETTER}) | \*{{2,}}
            | (?!{_WORD_BEFORE}!{_WORD_AFTER}) !(?-i:[a-z])
          )*
      )(?P<question>\ ?[!.]{{0,3}}\?)?
    | (?P<emoji>(?:\p{{Extended_Pictographic}}[\p{{Emoji_Modifier}}\p{{M}}\p{{Cf}}]*)+)
    """,
    regex.VERBOSE | regex.IGNORECASE,
)
_LOOKALIKES = str.maketrans("авекмнорстухіјѕαβεικνορτυ", "abekmhopctyxijsabeikvoptu")
_LEET = str.maketrans("01345679@$!", "oieasgtgasi")
_STRETCHED = regex.compile(r"(\p{L})\1{2,}")
_DIGITS_INSIDE = regex.compile(r"[a-z][01345679@$!]{1,2}[a-z]")
_DIGITS_AROUND = regex.compile(r"[013457$]?[a-z]{3,}[013457]?")
_NUMBER = regex.compile(
    r"""
    \d{3}
    | ^[1-9][b-df-hj-np-tv-z](?:[aeiou]|[^aeiou]+$)  # 3hari and 5thn, but not 4njing
    | ^[1-9](?:orang|org|ekor|anak)
    | ^(?:jam|pukul|kelas|nomor|lantai|hari|tgl|umur|top|part|level|eps)\d
    """,
    regex.VERBOSE,
)
_MAX_EMOJI = 2  # different ones kept from a run


@dataclass(frozen=True)
class Word:
    """A word as the model reads it, and where it came from."""

    clean: str
    text: str  # as written
    start: int  # character offsets in the passage
    end: int
    box: tuple[float, float, float, float] | None = None  # left, top, right, bottom, from 0 to 1
    seconds: float | None = None


def split_words(text: str) -> list[Word]:
    """The words of a text, cleaned."""
    words: list[Word] = []
    repaired = repair(text)
    for match in _PIECES.finditer(repaired.text):
        if match["word"]:
            joined = match["word"].replace(match["gap"], "") if match["gap"] else match["word"]
            cleaned = _clean_word(joined) + ("?" if match["question"] else "")
        elif match["emoji"]:
            emoji = regex.findall(r"\p{Extended_Pictographic}", match["emoji"])
            cleaned = "".join(list(dict.fromkeys(emoji))[:_MAX_EMOJI])
        else:
            continue
        if not cleaned or (match["emoji"] and words and words[-1].clean == cleaned):
            continue
        start, end = repaired.original_span(*match.span())
        if words and start < words[-1].end:  # one run of escapes held both
            before = words.pop()
            cleaned, start = f"{before.clean} {cleaned}", before.start
        words.append(Word(cleaned, text[start:end], start, end))
    return words


def clean(text: str) -> str:
    """The text as the model reads it."""
    return " ".join(word.clean for word in split_words(text))


def text_key(text: str) -> str:
    """What two copies of one post have in common."""
    return "".join(filter(str.isalnum, clean(text)))[:KEY_LETTERS]


@lru_cache(REMEMBERED_WORDS)
def _clean_word(word: str) -> str:
    if word.startswith("#"):
        parts = regex.split(r"(?<=\p{Ll}{2})(?=\p{Lu}\p{Ll})", word[1:])
        return " ".join(map(_clean_word, parts))
    if not word.isascii():
        word = _plain_letters(word)
    word = word.lower()
    if _is_disguised(word):
        word = word.translate(_LEET)
    return str(_STRETCHED.sub(r"\1", word))


def _plain_letters(word: str) -> str:
    """Styled Latin letters as ASCII. Words in other scripts stay as they are."""
    word = regex.sub(r"\p{Cf}|\p{Script=Inherited}", "", unicodedata.normalize("NFKC", word))
    if regex.search(r"\p{Latin}", word):
        word = word.lower().translate(_LOOKALIKES)
    return str(
        regex.sub(rf"[\p{{Latin}}’{_BOXED}]", lambda m: anyascii(m[0]).strip("()[]") or m[0], word)
    )


def _is_disguised(word: str) -> bool:
    """True for g0bl0k and b3g0; false for covid19, 10rb, 3hari, jam7, mp3 and anak2."""
    if _NUMBER.search(word):
        return False
    return bool(_DIGITS_INSIDE.search(word) or _DIGITS_AROUND.fullmatch(word))
