"""All training sources as one table, without duplicates, split the same way on every run.

`split` is train, val or test. A tenth of train is marked `for_fusion` and hidden from the text
adapter, since fusion must learn how far to trust the adapter on words that are new to it.
"""

import hashlib
import random
from pathlib import Path

import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer

from wvl.corpus.sources import EVALUATION_SOURCES, TRAINING_SOURCES, load_source
from wvl.corpus.written import fill_slots, load_written
from wvl.media.text import clean, text_key
from wvl.paths import shipped
from wvl.tables.splits import HELD_OUT

FUSION_SHARE = 0.1
NEAR_COPY = 0.8  # cosine over character n-grams


def load_corpus(data: Path) -> pd.DataFrame:
    """The post table of every training source. `words` is a post's text, typed or printed."""
    tables = [load_source(name, data) for name in TRAINING_SOURCES] + [load_written()]
    rows = pd.concat(tables, ignore_index=True)
    rows["words"] = rows.text + rows.image_text
    rows = assign_splits(drop_duplicates(rows))
    return rows[(rows.split == "test") | ~_in_outside_tests(rows, data)].reset_index(drop=True)


def drop_duplicates(rows: pd.DataFrame) -> pd.DataFrame:
    """Keep one of the posts that share words or a picture, an official test post if any."""
    pictures = rows.image.map(lambda path: _digest(Path(path).read_bytes()) if path else "")
    rows = rows.assign(key=rows.words.map(text_key), picture=pictures)
    rank = rows.split.map({"test": 0, "val": 1}).fillna(2)
    rows = rows.loc[rank.sort_values(kind="stable").index]
    repeated = [rows[column].duplicated() & (rows[column] != "") for column in ("key", "picture")]
    empty = (rows.key == "") & (rows.picture == "")
    return rows[~(repeated[0] | repeated[1] | empty)].sort_index()


def assign_splits(rows: pd.DataFrame) -> pd.DataFrame:
    """70/15/15 within each source and label, in the order of a hash. Official splits stay."""
    draw = (rows.key + rows.picture).map(lambda key: _digest(key.encode()))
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
    return rows.assign(split=split, for_fusion=chosen & (split == "train"))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _in_outside_tests(rows: pd.DataFrame, data: Path) -> "pd.Series[bool]":
    """Copies of evaluation posts, and written posts that come near one."""
    outside = [load_source(name, data).text for name in EVALUATION_SOURCES]
    for table in map(pd.read_csv, shipped("examples").glob("*.csv")):
        outside += [
            table[column] for column in ("text", "words", "cue", "speech") if column in table
        ]
    texts = pd.concat(outside).dropna()
    written = rows[rows.source.isin(["written", "wordings"])]
    filled = [fill_slots(r.text, r.language, random.Random(0)) for r in written.itertuples()]
    ngrams = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 4), preprocessor=clean)
    vectors = ngrams.fit_transform([*filled, *texts])
    nearest = (vectors[: len(filled)] @ vectors[len(filled) :].T).max(axis=1).toarray().ravel()
    copies = rows.key.isin(set(texts.map(text_key)) - {""})
    return copies | rows.index.isin(written.index[nearest >= NEAR_COPY])
