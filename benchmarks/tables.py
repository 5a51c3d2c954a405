"""Whole tables through the code of `wvl predict`, with the models loaded on both sides."""

from collections.abc import Iterator
from pathlib import Path
from statistics import mean
from typing import Any

import pandas as pd
from transformers import pipeline

from benchmarks.inputs import Inputs
from benchmarks.measure import Row, timed
from benchmarks.stock import Stock
from wvl import Analyzer, Post
from wvl.evaluation.predict import predict
from wvl.evaluation.scoring import Scorer
from wvl.labels import PROBABILITY_COLUMNS
from wvl.paths import home
from wvl.results.metrics import score
from wvl.tables.table import Table

BATCH_SIZES, TRIAL_POSTS = (1, 2, 4, 16), 96


def bulk_text(inputs: Inputs) -> Iterator[Row]:
    rows = inputs.corpus[inputs.corpus.words != ""].head(inputs.many(5000))
    texts, ours = list(rows.words), Analyzer.load()
    ours.analyze(Post("halo"))
    fast, predictions = _predict(ours, pd.DataFrame({"text": texts}))

    device = ours.engine.hardware.device
    stock: Any = pipeline("text-classification", "FacebookAI/xlm-roberta-base", device=device)
    stock(texts[0], truncation=True)

    def run(chosen: list[str], size: int) -> float:
        return timed(lambda: stock(chosen, batch_size=size, truncation=True))

    sizes = BATCH_SIZES if device.type == "cpu" else (32, 64, 128)
    best = min(sizes, key=lambda size: run(texts[:TRIAL_POSTS], size))
    work = f"{len(texts):,} real posts, against XLM-R's `pipeline` at its best batch size, {best}"
    yield Row.faster(work, fast, run(texts, best), f", {len(texts) / fast:.0f} a second")

    count = len(texts) * 2 // 5
    plain = Analyzer(Stock(device).engine, ours.reader).predict(map(Post, texts[:count]))
    same = (plain.predicted == predictions.predicted[:count]).mean()
    f1 = [
        f"{score(rows.label[:count], table[PROBABILITY_COLUMNS][:count]).measure()['macro_f1']:.4f}"
        for table in (predictions, plain)
    ]
    yield Row(
        f"Macro-F1 on {count:,} of them, against float32", f1[0], f1[1], f"{same:.2%} same labels"
    )


def bulk_clips(inputs: Inputs) -> Iterator[Row]:
    clips = [inputs.clip(number) for number in range(inputs.many(100))]
    ours = Analyzer.load(cache=home() / "readings")
    stock, warm = Stock(ours.engine.hardware.device), Post("halo", video=inputs.clip(0, 5))
    for side in (ours, stock):
        side.analyze(warm)
    fast, predictions = _predict(ours, pd.DataFrame({"video": clips}))
    labels: list[str] = []
    times = [
        timed(lambda c: labels.append(stock.analyze(Post(video=c)).label), c) for c in clips[::10]
    ]
    same = (predictions.predicted[::10] == labels).sum()
    yield Row.faster(
        f"{len(clips)} such clips, each; the baseline on every tenth",
        fast / len(clips),
        mean(times),
        f", {3600 * len(clips) / fast:,.0f} an hour; {same} of {len(labels)} same labels",
    )


def _predict(analyzer: Analyzer, posts: pd.DataFrame) -> tuple[float, pd.DataFrame]:
    table, out = Path(home(), "posts.csv"), Path(home(), "predictions.csv")
    posts.to_csv(table, index=False)
    return timed(predict, Scorer(analyzer), Table(table), out), pd.read_csv(out)
