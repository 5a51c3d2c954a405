"""Whole tables through the code of `wvl predict`, with the models loaded on both sides."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from statistics import mean
from time import perf_counter
from types import SimpleNamespace
from typing import Any

import pandas as pd
import torch
from torch import Tensor, nn

from benchmarks.inputs import Inputs
from benchmarks.measure import Row, shown, timed
from benchmarks.stock import Stock, StockPipeline
from wvl import Analyzer, Post, evaluate
from wvl.evaluation.predict import predict
from wvl.evaluation.scoring import Scorer
from wvl.labels import PROBABILITY_COLUMNS
from wvl.paths import home
from wvl.results.metrics import score
from wvl.tables.table import Table

# The baseline's batch sizes, and on how many posts each is tried.
CPU_TRIAL, GPU_TRIAL = ((1, 2, 4, 16), 48), ((16, 32, 64, 128), 512)
PROBED_SHARE = 0.1  # of the posts


class _NoBackbone(nn.Module):
    """Hands back hidden states of the right shape, made once, at no cost."""

    def __init__(self, backbone: Any) -> None:
        super().__init__()
        self.dtype, self.config = backbone.dtype, backbone.config
        self.states = torch.empty(0, self.config.hidden_size, dtype=self.dtype)

    def forward(self, ids: Tensor, *_: object, **__: object) -> SimpleNamespace:
        if len(self.states) < ids.numel():
            shape = 2 * ids.numel(), self.config.hidden_size
            self.states = torch.randn(shape, dtype=self.dtype, device=ids.device)
        return SimpleNamespace(last_hidden_state=self.states[: ids.numel()].unflatten(0, ids.shape))


def without_backbone(inputs: Inputs) -> Iterator[Row]:
    """All that a GPU would wait for, on one core. No text is given twice."""
    ours, texts = inputs.analyzer(), inputs.texts(inputs.many(20_000))
    encoder, threads = ours.engine.encoders.text, torch.get_num_threads()
    encoder.backbone = _NoBackbone(encoder.backbone)
    warm, rest = texts[: len(texts) // 10], texts[len(texts) // 10 :]
    torch.set_num_threads(1)
    _predict(ours, pd.DataFrame({"text": warm}))
    times = {
        "in Python": timed(ours.predict, rest[::2]),
        "from file to file": _predict(ours, pd.DataFrame({"text": rest[1::2]}))[0],
    }
    torch.set_num_threads(threads)
    count = len(rest) // 2
    for way, seconds in times.items():
        work = f"`predict` {count:,} texts {way}, with the backbone's time taken out"
        yield Row(work, shown(seconds), "", f"{count / seconds:,.0f} a second")


def bulk_text(inputs: Inputs) -> Iterator[Row]:
    rows = inputs.corpus[inputs.corpus.words != ""].head(inputs.many(5000))
    texts, ours, stock = list(rows.words), inputs.analyzer(), StockPipeline(inputs)
    ours.analyze(Post("halo"))
    stock.predict(["halo"], 1)
    fast, predictions = _predict(ours, pd.DataFrame({"text": texts}))

    hardware = ours.engine.hardware
    sizes, trial = CPU_TRIAL if hardware.device.type == "cpu" else GPU_TRIAL
    best = min(sizes, key=lambda size: timed(stock.predict, texts[:trial], size))
    work = f"{len(texts):,} texts, against the backbone's `pipeline` at its best batch size, {best}"
    slow = timed(stock.predict, texts, best)
    yield Row.faster(work, fast, slow, f", {len(texts) / fast:.0f} a second")

    if hardware.dtype == torch.float32:
        return
    count = len(texts) * 2 // 5
    plain = Analyzer(Stock(inputs).engine, ours.reader).predict(map(Post, texts[:count]))
    same = (plain.predicted == predictions.predicted[:count]).mean()
    f1 = [
        f"{score(rows.label[:count], table[PROBABILITY_COLUMNS][:count]).measure()['macro_f1']:.4f}"
        for table in (predictions, plain)
    ]
    yield Row(
        f"Macro-F1 on {count:,} of them, against float32", f1[0], f1[1], f"{same:.2%} same labels"
    )


def probe(inputs: Inputs) -> Iterator[Row]:
    """The run has no labels, so that scoring it again computes no metrics."""
    ours, texts = inputs.analyzer(), inputs.texts(inputs.many(2500))
    having = Counter(word for text in texts for word in set(re.findall(r"\w+", text.lower())))
    word = min(sorted(having), key=lambda word: abs(having[word] - PROBED_SHARE * len(texts)))
    warm = evaluate(pd.DataFrame({"text": [word]}), model=ours, unlabelled=True)
    warm.probe(replace={word: "kawan"})
    start = perf_counter()
    run = evaluate(pd.DataFrame({"text": texts}), model=ours, unlabelled=True)
    whole = perf_counter() - start
    probed = timed(lambda: run.probe(replace={word: "kawan"}))
    work = f"Replace a word in {having[word]:,} of {len(texts):,} posts, against scoring them all"
    yield Row.faster(work, probed, whole)


def bulk_clips(inputs: Inputs) -> Iterator[Row]:
    clips = [inputs.clip(number) for number in range(inputs.many(100))]
    ours = inputs.analyzer(home() / "readings")
    stock, warm = Stock(inputs), Post("halo", video=inputs.clip(0, 5))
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
