"""How well is the print on real memes read, against the text that their data sets give?"""

import re
from collections import Counter
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from PIL import Image
from tqdm import tqdm

from wvl.media.image import image_frames
from wvl.post import Post
from wvl.results.intervals import Estimate, Floats, bootstrap, share
from wvl.results.reports import Cell, Report
from wvl.study.context import Study

SOURCES = {"harmeme": "HarMeme", "multioff": "MultiOFF"}
MEMES = 30  # of each source
MAX_JOINED = 12  # words that are sought in one run of letters
RATES = ["Word error rate", "Words missed", "Words run together"]


def run(study: Study) -> None:
    rows: list[list[Cell]] = []
    for source, name in SOURCES.items():
        memes = study.test_rows(source).query("image != '' and image_text != ''").head(MEMES)
        if memes.empty:
            continue
        with TemporaryDirectory() as folder:
            posted = [Path(file) for file in memes.image]
            versions = {"as posted": posted, "turned or mirrored": _turned(posted, Path(folder))}
            for version, files in versions.items():
                readings = [study.analyzer.read(Post(image=file)) for file in tqdm(files, name)]
                texts = [reading.image_text for reading in readings]
                rates = error_rates(list(memes.image_text), texts)
                noted = share([bool(reading.unreadable) for reading in readings])
                rows.append([f"{name}, {version}", len(memes), *rates, noted])
    Report(
        "Reading the print on real memes",
        "Test memes, against each data set's own text. That text has the errors of machine reading "
        "itself, such as words run together and panels interleaved, so a right reading is "
        "sometimes counted wrong. Words are compared in lower case without punctuation. The word "
        "error rate is substitutions, deletions and insertions over the reference's words. A word "
        "is missed if it is nowhere in the reading, whatever the order, and run together if it "
        "is missed because it was joined to its neighbour. Each turned copy is in one of the seven "
        "other orientations. Intervals are 95%, by resampling memes, and Wilson's for the share of "
        "memes that have the note on unreadable print.",
        ["Memes", "Count", *RATES, "Noted as partly unreadable"],
        rows,
        study.provenance,
    ).save(study.out, "ocr")


def error_rates(references: list[str], readings: list[str]) -> list[Estimate]:
    """In the order of RATES, each over all the references' words."""
    pairs = zip(map(words_of, references), map(words_of, readings), strict=True)
    counts = pd.DataFrame([_counts(*pair) for pair in pairs], columns=["words", *RATES])

    def measure(weights: Floats) -> dict[str, float]:
        totals = counts.mul(weights, axis=0).sum()
        return {rate: float(totals[rate] / totals["words"]) for rate in RATES}

    estimates = bootstrap(measure, range(len(counts)))
    return [estimates[rate] for rate in RATES]


def words_of(text: str) -> list[str]:
    """MultiOFF's text is tokenised ("do n't", "it 's"), so contractions are joined again."""
    text = text.lower().replace("’", "'")
    text = re.sub(r" (?=n't\b|'(?:s|m|d|re|ve|ll)\b)", "", text)
    return re.findall(r"[^\W_]+", text.replace("'", ""))


def edit_distance(one: list[str], other: list[str]) -> int:
    """Levenshtein's, in words."""
    above = list(range(len(other) + 1))
    for row, word in enumerate(one, 1):
        here = [row]
        for column, other_word in enumerate(other):
            substitution = above[column] + int(word != other_word)
            here.append(min(substitution, above[column + 1] + 1, here[column] + 1))
        above = here
    return above[-1]


def _counts(reference: list[str], reading: list[str]) -> list[int]:
    """The reference's words, and then the count behind each of RATES."""
    missed = Counter(reference) - Counter(reading)
    extra = Counter(reading) - Counter(reference)
    joined: Counter[str] = Counter()
    for start in range(len(reference)):
        for end in range(start + 2, min(start + MAX_JOINED, len(reference)) + 1):
            if "".join(reference[start:end]) in extra:
                joined.update(reference[start:end])
    errors = edit_distance(reference, reading)
    return [len(reference), errors, missed.total(), (joined & missed).total()]


def _turned(files: list[Path], folder: Path) -> list[Path]:
    copies = []
    for number, (file, turn) in enumerate(zip(files, cycle(Image.Transpose))):
        copies.append(folder / f"{number}.png")
        next(image_frames(file)).transpose(turn).save(copies[-1])
    return copies
