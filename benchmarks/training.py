"""A fusion variant on cached features, and adapting the checkpoint to a new table."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace

import numpy as np

from benchmarks.inputs import Inputs
from benchmarks.measure import Row, command, shown, timed
from wvl.inference.encoding import Encoders
from wvl.paths import home, shipped
from wvl.results.summary import read_metrics
from wvl.tables.table import read_table, to_posts
from wvl.training.compose import Sample
from wvl.training.fusion import Draw, Variant, train_fusion
from wvl.training.loop import Schedule
from wvl.training.recipe import FUSION


def ablation(inputs: Inputs) -> Iterator[Row]:
    """Both sides start from posts already read, and the baseline has our fast encoders too."""
    analyzer = inputs.analyzer()
    engine, rows = analyzer.engine, read_table(shipped("examples") / "posts.csv")[::4]
    readings = analyzer.read_batch(to_posts(rows))[0]
    engine.encoders.encode(readings[:20])

    def encoded(encoders: Encoders) -> list[Sample]:
        encoders.forget()
        return list(map(Sample, encoders.encode(readings), rows.label))

    cached = encoded(engine.encoders)

    def train(draw: Draw, name: str, schedule: Schedule = FUSION) -> None:
        fusion, device = deepcopy(engine.fusion), engine.hardware.device
        train_fusion(fusion, Variant(), draw, cached[:8], schedule, home() / name, device)

    train(lambda _: cached, "warm", replace(FUSION, epochs=1))
    fast = timed(lambda: train(lambda _: cached, "cached"))
    slow = timed(lambda: train(lambda _: encoded(engine.encoders), "anew"))
    work = f"Train a variant on {len(rows)} example posts, against encoding them in every epoch"
    yield Row.faster(work, fast, slow)


def adapt(inputs: Inputs) -> Iterator[Row]:
    """Needs `probe/netifier.csv` among the data: 1,200 Indonesian posts from other platforms."""
    if not (source := inputs.data / "probe" / "netifier.csv").exists():
        return
    rows = read_table(source).drop(columns="error").sample(frac=1, random_state=0)
    rows["split"] = np.repeat(["train", "val", "test"], [850, 150, len(rows) - 1000])
    rows.to_csv(home() / "probe.csv", index=False)
    seconds, _ = command("train", home() / "probe.csv", "--out", home() / "adapted", *inputs.flags)
    yield Row("`train` on 1,000 of Netifier's posts, 150 of them for validation", shown(seconds))
    after, before = (
        read_metrics(home() / "adapted" / run) for run in ("results", "results/before")
    )
    for metric, name in [("roc_auc", "ROC-AUC"), ("macro_f1", "Macro-F1")]:
        cells = [
            "{:.3f} [{:.3f}, {:.3f}]".format(m[metric], *m["intervals"][metric])
            for m in (after, before)
        ]
        gain = f"{after[metric] - before[metric]:+.3f}"
        yield Row(f"{name} on the other {after['posts']}, against before", cells[0], cells[1], gain)
