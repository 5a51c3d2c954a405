"""Text cleaning: one rule for every source, in training and at inference.

Links, mentions, markup and punctuation go. Case, Unicode styles, digits for letters, and stretched
or spaced letters are undone. Each word keeps its place in the original.
"""

import unicodedata
from dataclasses import dataclass

import regex
from anyascii import anyascii

CLEANING_VERSION = 1  # a checkpoint records it: raise it whenever `split_words` changes its output
KEY_LETTERS = 80  # retweets and reposts differ only in their tails
STOP = "\n"  # marks a cleaned word as the last of its sentence

_BOXED = r"\u24b6-\u24e9\U0001f130-\U0001f189\U0001f1e6-\U0001f1ff"  # letters filed as symbols
_LETTER = rf"[\p{{L}}\p{{N}}{_BOXED}]"
_INVISIBLE = r"[\p{M}\p{Cf}]"
_PIECES = regex.compile(
    rf"""
    (?:https?://|www\.|pic\.twitter\.com/)[!-~]+
    | (?<!{_LETTER})@\w+(?:\.\w+)*
    | \[/?(?:quote|img|url|size|color|font|spoiler|center|[biu])(?:=[^\]\n]{{0,200}})?\]
    | (?P<word>
        # g o b l o k, with one kind of separator
        (?<![\w'’*]){_LETTER}(?P<gap>[ ._*-]){_LETTER}(?:(?P=gap){_LETTER})+(?![\w'’*])
        | [\#$]?{_LETTER}
          (?:{_LETTER}|{_INVISIBLE}|['’@$]{_LETTER}|!(?-i:[a-z])|\*+(?={_LETTER})|\*{{2,}})*
      )(?P<question>\ ?[!.]{{0,3}}\?)?
    | (?P<emoji>(?:\p{{Extended_Pictographic}}[\p{{Emoji_Modifier}}\p{{M}}\p{{Cf}}]*)+)
    | &(?:amp|quot|lt|gt|nbsp|\#\d+);
    """,
    regex.VERBOSE | regex.IGNORECASE,
)
_LOOKALIKES = str.maketrans("авекмнорстухіјѕαβεικνορτυ", "abekmhopctyxijsabeikvoptu")
_LEET = str.maketrans("01345679@$!", "oieasgtgasi")
_STRETCHED = regex.compile(r"(\p{L})\1{2,}")
_DIGITS_INSIDE = regex.compile(r"[a-z][01345679@$!]{1,2}[a-z]")
_DIGITS_AROUND = regex.compile(r"[013457$]?[a-z]{3,}[013457]?")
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
    for match in _PIECES.finditer(text):
        if match["word"]:
            joined = match["word"].replace(match["gap"], "") if match["gap"] else match["word"]
            cleaned = _clean_word(joined) + ("?" if match["question"] else "")
        elif match["emoji"]:
            emoji = regex.findall(r"\p{Extended_Pictographic}", match["emoji"])
            cleaned = "".join(list(dict.fromkeys(emoji))[:_MAX_EMOJI])
        else:
            continue
        if cleaned and not (match["emoji"] and words and words[-1].clean == cleaned):
            words.append(Word(cleaned, match[0], match.start(), match.end()))
    return words


def clean(text: str) -> str:
    """The text as the model reads it."""
    return " ".join(word.clean for word in split_words(text))


def text_key(text: str) -> str:
    """What two copies of one post have in common."""
    return "".join(filter(str.isalnum, clean(text)))[:KEY_LETTERS]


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
    """True for g0bl0k and b3g0; false for covid19, 10rb, mp3 and anak2."""
    if _DIGITS_INSIDE.search(word):
        return not regex.search(r"\d{3}", word)
    return bool(_DIGITS_AROUND.fullmatch(word))
