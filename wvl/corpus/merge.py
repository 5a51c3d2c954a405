"""All training sources as one table, without copies, split the same way on every run.

`split` is train, val or test. A tenth of train is marked `for_fusion` and hidden from the text
adapter, since fusion must learn how far to trust the adapter on words that are new to it.

The shipped adapter was trained on from an earlier one. So the posts that the earlier one had keep
their split, which released_split.json lists, and nothing that it saw is ever tested on.
"""

import hashlib
import json
import random
from pathlib import Path

import pandas as pd

from wvl.corpus.copies import near_copies
from wvl.corpus.slots import fill_slots
from wvl.corpus.sources import EVALUATION_SOURCES, TRAINING_SOURCES, load_source
from wvl.corpus.written import load_written
from wvl.files import file_digest
from wvl.media.text import clean, text_key
from wvl.paths import PACKAGE, shipped
from wvl.tables.splits import HELD_OUT

FUSION_SHARE = 0.1
MAX_PICTURES = {"train": 500, "val": 100}  # of one source; encoding them is the slow part
WRITTEN = ("written", "patterns")  # the sources whose posts have slots
# Of near copies in two splits, the one that comes first here stays. What has been trained on cannot
# be unlearnt, so there the held-out copy goes.
TRAINED_ON, TEST, VAL, TRAIN = range(4)


def load_corpus(data: Path) -> pd.DataFrame:
    """The post table of every training source. `words` is a post's text, typed or printed."""
    tables = [load_source(name, data) for name in TRAINING_SOURCES] + [load_written()]
    rows = pd.concat(tables, ignore_index=True)
    rows["words"] = rows.text + rows.image_text
    rows["released"] = rows.id.map(_released_split()).fillna("")
    # Patterns would pass for copies of each other, and are too few to hold any out.
    patterns = rows[rows.source == "patterns"].assign(split="train", for_fusion=False)
    rows = assign_splits(drop_duplicates(rows[rows.source != "patterns"]))
    rows = pd.concat([rows, patterns.assign(key="", picture="")])
    rows = drop_near_copies(rows, _outside_texts(data)).reset_index(drop=True)
    return thin_pictures(rows).reset_index(drop=True)


def drop_duplicates(rows: pd.DataFrame) -> pd.DataFrame:
    """Keep one of the posts that share words or a picture, an official test post if any."""
    pictures = rows.image.map(lambda path: file_digest(Path(path)) if path else "")
    rows = rows.assign(key=rows.words.map(text_key), picture=pictures)
    order = _precedence(rows.released.where(rows.released != "", rows.split), rows.released)
    order = order + (rows.released == "") * (TRAIN + 1)  # a post keeps the split that it had
    rows = rows.loc[order.sort_values(kind="stable").index]
    same_words = rows.key.duplicated() & (rows.key != "")
    same_picture = rows.picture.duplicated() & (rows.picture != "")
    empty = (rows.key == "") & (rows.picture == "")
    return rows[~(same_words | same_picture | empty)].sort_index()


def assign_splits(rows: pd.DataFrame) -> pd.DataFrame:
    """70/15/15 within each source and label, in the order of a hash. Official splits stay."""
    draw = (rows.key + rows.picture).map(lambda key: hashlib.sha256(key.encode()).hexdigest())
    split = rows.split.copy()
    for source, group in rows.groupby("source"):
        free = group[group.split.isin(["", "train"])]
        place = draw[free.index].groupby(free.label).rank(pct=True)
        split[free.index] = "train"
        if "val" not in set(group.split):
            split[place.index[place <= HELD_OUT]] = "val"
        # Written posts are no evidence of quality, so none is set aside for a test.
        if "test" not in set(group.split) and source != "written":
            split[place.index[place > 1 - HELD_OUT]] = "test"
    chosen = draw.map(lambda digest: int(digest[-4:], 16) / 16**4 < FUSION_SHARE)
    split = split.mask(chosen & (split == "train"), "fusion")
    split = rows.released.where(rows.released != "", split)
    return rows.assign(split=split.replace("fusion", "train"), for_fusion=split == "fusion")


def drop_near_copies(rows: pd.DataFrame, outside: list[str]) -> pd.DataFrame:
    """Leave no near copy across splits, and none of an `outside` text in train or val."""
    texts = [*filled(rows, random.Random(0)), *outside]
    pairs = near_copies([clean(text) for text in texts])
    mine, other = pairs[pairs[:, 0] < len(rows)].T
    splits = pd.Series([*rows.split, *["test"] * len(outside)]).to_numpy()
    ranks = pd.Series([*_precedence(rows.split, rows.released), *[TRAINED_ON - 1] * len(outside)])
    beaten = (splits[mine] != splits[other]) & (ranks.to_numpy()[other] < ranks.to_numpy()[mine])
    copies = rows.key.isin(set(map(text_key, outside)) - {""}) & (rows.split != "test")
    return rows[~(copies | rows.index.isin(rows.index[mine[beaten]]))]


def thin_pictures(rows: pd.DataFrame) -> pd.DataFrame:
    """Keep a source's first pictures in the order of their hash, and all of its test split."""
    pictured = rows[rows.image != ""].sort_values("picture")
    place = pictured.groupby(["source", "split"]).cumcount()
    return rows.drop(place.index[place >= pictured.split.map(MAX_PICTURES)])


def filled(rows: pd.DataFrame, rng: random.Random) -> list[str]:
    """Each post's words, with the slots of written posts filled at random."""
    return [
        fill_slots(words, language, rng) if source in WRITTEN else words
        for words, language, source in zip(rows.words, rows.language, rows.source, strict=True)
    ]


def _precedence(splits: "pd.Series[str]", released: "pd.Series[str]") -> "pd.Series[int]":
    ranks = splits.map({"test": TEST, "val": VAL}).fillna(TRAIN).astype(int)
    return ranks.mask(released == "train", TRAINED_ON)


def _released_split() -> dict[str, str]:
    """By post id: train, fusion, val or test."""
    listed = json.loads((PACKAGE / "corpus" / "released_split.json").read_bytes())
    return {
        f"{prefix}-{key}": split
        for prefix, splits in listed.items()
        for split, keys in splits.items()
        for key in keys.split()
    }


def _outside_texts(data: Path) -> list[str]:
    """The posts that are only ever evaluated on."""
    columns = [load_source(name, data).text for name in EVALUATION_SOURCES]
    for table in map(pd.read_csv, shipped("examples").glob("*.csv")):
        columns += [table[name] for name in ("text", "words", "cue", "speech") if name in table]
    return list(pd.concat(columns).dropna())
