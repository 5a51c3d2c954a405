"""Changes to a text that leave its label alone. They are drawn without regard to the label."""

import random
import re
from collections.abc import Callable

from wvl.corpus.slots import made_up_word

# Swapping within a row keeps the verdict from resting on who was in the news in 2018.
_NAMES = [
    "jokowi prabowo ahok anies sby megawati ganjar gibran sandiaga luhut fadli puan erick ridwan",
    "pdip gerindra pks golkar demokrat nasdem psi pkb",
    "islam kristen katolik hindu buddha yahudi",
    "jawa sunda batak madura papua minang bugis dayak",
    "trump obama biden clinton hillary trudeau bush",
]
_SWAPS = {name: row.split() for row in _NAMES for name in row.split()}
_NAME = re.compile(rf"\b(?:{'|'.join(_SWAPS)})\b", re.IGNORECASE)
_MISREAD = {"l": "i", "i": "l", "m": "rn", "n": "h", "o": "a", "e": "c", "g": "q", "k": "g"}
_EMOJI = "😂🤣😭😡😍🙏👍🔥😊😅🙄❤😢💪🤔"
# The share of texts that get each change, and of a misspelt text's words that are misspelt.
SWAPPED, MISSPELT, MISSPELT_WORDS = 0.4, 0.25, 0.2
JOINED, SHORT_JOINED, SCRAPS, EMOJI = 0.1, 0.15, 0.04, 0.08
SHORT = 4  # words; so few may all run together, as in a hashtag


def _star(word: str, rng: random.Random) -> str:
    vowels = [match.start() for match in re.finditer(r"(?<=.)[aeiou](?=.)", word)]
    at = rng.choice(vowels or [len(word) // 2])
    return word[:at] + "*" + word[at + 1 :]


def _star_vowels(word: str, rng: random.Random) -> str:
    return re.sub(r"(?<=.)[aeiou](?=.)", "*", word)


def _slip(word: str, rng: random.Random) -> str:
    at = rng.randrange(1, len(word) - 1)
    letter, after = word[at], word[at + 1]
    edits = [after, after + letter, letter * 2 + after, _MISREAD.get(letter, letter) + after]
    return word[:at] + rng.choice(edits) + word[at + 2 :]


def _shorten(word: str, rng: random.Random) -> str:
    return word[0] + re.sub("[aeiou]", lambda m: m[0] * (rng.random() < 0.3), word[1:])


Spelling = Callable[[str, random.Random], str]
_SPELLINGS: list[Spelling] = [_star, _star, _star_vowels, _star_vowels, _slip, _slip, _shorten]


def add_noise(text: str, rng: random.Random) -> str:
    """Swapped names, disguises, typing and OCR slips, lost spaces, and stray scraps and emoji."""
    if rng.random() < SWAPPED:
        text = _NAME.sub(lambda match: rng.choice(_SWAPS.get(match[0].lower(), [match[0]])), text)
    words = text.split()
    if rng.random() < MISSPELT:
        words = [_misspell(word, rng) for word in words]
    if len(words) <= SHORT and rng.random() < SHORT_JOINED:
        words = ["".join(words)]
    if len(words) > 1 and rng.random() < JOINED:
        start = rng.randrange(len(words) - 1)
        run = slice(start, start + rng.randint(2, 3))
        words[run] = ["".join(words[run])]
    if rng.random() < SCRAPS:
        words.insert(rng.randint(0, len(words)), made_up_word(rng))
    if rng.random() < EMOJI:
        words.append(rng.choice(_EMOJI))
    return " ".join(words)


def fragment(text: str, rng: random.Random) -> str:
    """One of the text's sentences."""
    sentences = [part for part in re.split(r"[.!?]\s|\n", text) if len(part.split()) > 1]
    return rng.choice(sentences or [text])


def _misspell(word: str, rng: random.Random) -> str:
    if len(word) > 3 and word.isalpha() and rng.random() < MISSPELT_WORDS:
        return rng.choice(_SPELLINGS)(word, rng)
    return word
