"""Changes to a text that leave its label alone. They are drawn without regard to the label."""

import random
import re
from collections.abc import Callable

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


def _star(word: str, rng: random.Random) -> str:
    vowels = [match.start() for match in re.finditer(r"(?<=.)[aeiou](?=.)", word)]
    at = rng.choice(vowels or [len(word) // 2])
    return word[:at] + "*" + word[at + 1 :]


def _slip(word: str, rng: random.Random) -> str:
    at = rng.randrange(1, len(word) - 1)
    letter, after = word[at], word[at + 1]
    edits = [after, after + letter, letter * 2 + after, _MISREAD.get(letter, letter) + after]
    return word[:at] + rng.choice(edits) + word[at + 2 :]


def _shorten(word: str, rng: random.Random) -> str:
    return word[0] + re.sub("[aeiou]", lambda m: m[0] * (rng.random() < 0.3), word[1:])


_SPELLINGS: list[Callable[[str, random.Random], str]] = [_star, _star, _slip, _slip, _shorten]


def add_noise(text: str, rng: random.Random) -> str:
    """Swapped names, disguises, typing and OCR slips, lost spaces and stray emoji."""
    if rng.random() < 0.4:
        text = _NAME.sub(lambda match: rng.choice(_SWAPS.get(match[0].lower(), [match[0]])), text)
    words = text.split()
    if rng.random() < 0.3:
        words = [
            rng.choice(_SPELLINGS)(word, rng)
            if len(word) > 3 and word.isalpha() and rng.random() < 0.2
            else word
            for word in words
        ]
    if len(words) > 1 and rng.random() < 0.1:
        at = rng.randrange(len(words) - 1)
        words[at : at + 2] = [words[at] + words[at + 1]]
    if rng.random() < 0.08:
        words.append(rng.choice(_EMOJI))
    return " ".join(words)
