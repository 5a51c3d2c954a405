"""A user's labelled posts as training samples."""

import random
from pathlib import Path
from typing import Any

import pandas as pd
from tqdm import tqdm

from wvl.analyzer import Analyzer
from wvl.errors import InputError
from wvl.files import file_digest, fingerprint
from wvl.model.features import Features
from wvl.post import READ_CHANNELS, batched
from wvl.result import PARTS
from wvl.tables.table import to_posts
from wvl.training.compose import Sample
from wvl.training.fusion import Draw, Variant

MIN_POSTS = 30
DROPPED = 0.15  # chance that a training post loses a modality
EPOCH_POSTS = 4800


def readable(analyzer: Analyzer, table: pd.DataFrame) -> pd.DataFrame:
    """The labelled posts that can be read, with the words read from them."""
    table = table[table.label != ""].reset_index(drop=True)
    batches = batched(tqdm(to_posts(table), "reading", unit="post"))
    read = pd.concat([analyzer.read_batch(posts)[1] for posts in batches], ignore_index=True)
    errors = table.error.where(table.error != "", read.error)
    for key, error in zip(table.id[errors != ""], errors[errors != ""], strict=True):
        tqdm.write(f"Left out {key}: {error}")
    rows = table.assign(**{f"read_{c}": read[c] for c in READ_CHANNELS})[errors == ""]
    if len(rows) < MIN_POSTS:
        raise InputError(f"This needs at least {MIN_POSTS} labelled posts that can be read.")
    return rows.reset_index(drop=True)


def with_words_read(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows of `readable`, with what was read in the table's own columns."""
    read = {f"read_{channel}": channel for channel in READ_CHANNELS}
    return rows.drop(columns=list(READ_CHANNELS), errors="ignore").rename(columns=read)


def content_digest(rows: pd.DataFrame) -> str:
    """Changes when a cell does, or the bytes of a file that one names."""
    files = [Path(file) for file in rows.filter(["image", "video"]).to_numpy().ravel() if file]
    return fingerprint([rows.to_csv(), *map(file_digest, files)])


def encoded(analyzer: Analyzer, rows: pd.DataFrame) -> list[Sample]:
    chunks = analyzer.encode(tqdm(to_posts(rows), "encoding", unit="post"))
    features = (post for posts, _ in chunks for post in posts)
    return [
        Sample(post, row["label"], caption=_caption(row, post))
        for post, row in zip(features, rows.to_dict("records"), strict=True)
    ]


def shuffled(train: list[Sample]) -> Draw:
    """An epoch is every post, up to three times over if they are few."""
    epoch = train * max(1, min(3, EPOCH_POSTS // len(train)))
    return lambda rng: [_drop_modality(s, rng) for s in rng.sample(epoch, len(epoch))]


def _caption(row: dict[Any, Any], features: Features) -> str | None:
    return next((row[f"{m}_caption"] for m in features if row.get(f"{m}_caption")), None)


def _drop_modality(sample: Sample, rng: random.Random) -> Sample:
    if len(sample.features) < 2 or rng.random() > DROPPED:
        return sample
    lost = rng.choice(list(sample.features))
    return Variant(tuple(part for part in PARTS if PARTS[part] != lost)).restrict(sample)
