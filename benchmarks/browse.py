"""How long the explorer takes with 100,000 predictions."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.inputs import Inputs
from benchmarks.measure import Row, command, shown, timed
from wvl.corpus.written import load_written
from wvl.explore.library import Library
from wvl.explore.query import Query
from wvl.explore.review.decisions import Step
from wvl.labels import LABELS
from wvl.paths import home
from wvl.predictions import prediction_table, with_inputs
from wvl.results.provenance import Provenance
from wvl.results.runs import Manifest, write_run
from wvl.views.explorer import Explorer
from wvl.views.review import Review

POSTS = 100_000
CLICKS = {
    "Confusion matrix": "view=matrix",
    "Move the threshold": "view=matrix&task=flagged or clean&threshold=0.3",
    "Choose a slice": "view=matrix&slice=platform=p3",
    "Click a cell": "view=failures&show=all&true=toxic&predicted=neutral",
    "Search": "view=failures&search=kamu",
    "Filter by kind": "view=failures&kind=likely label error",
    "Open a post on page 500": "view=failures&page=500&post=77777",
    "Compare two runs": "view=failures&against=my-run&show=fixes",
    "Draw a sample to code": "view=coding",
}


def write_random_run(folder: Path) -> None:
    rng, texts = np.random.default_rng(0), load_written().text.to_numpy()
    posts = pd.DataFrame(
        {
            "id": np.arange(POSTS).astype(str),
            "text": rng.choice(texts, POSTS) + " " + rng.choice(texts, POSTS),
            "label": rng.choice(LABELS, POSTS),
            "platform": rng.choice([f"p{number}" for number in range(8)], POSTS),
        }
    )
    table = prediction_table(rng.dirichlet([1] * 3, POSTS), rng.dirichlet([1] * 3, POSTS))
    write_run(
        folder,
        Manifest("random", Provenance("", {}, ""), review_share=0.3),
        with_inputs(table, posts),
        posts,
    )


def run(inputs: Inputs) -> Iterator[Row]:
    write_random_run(folder := home() / "run")
    start = time.perf_counter()
    explorer = Explorer(Library([folder]), str)
    yield Row(f"Open a folder of {POSTS:,} predictions", shown(time.perf_counter() - start))
    slowest = max(timed(explorer.page, Query.parse(link)) for link in CLICKS.values())
    yield Row(f"Slowest of {len(CLICKS)} filters and clicks in it, on the server", shown(slowest))
    review, query = Review(explorer), Query("review")
    step = Step("decide", "77777", "toxic")
    yield Row(
        "A review decision in it", shown(timed(lambda: review.page(review.take(query, step))))
    )
    yield Row("`export` of it", shown(command("export", folder)[0]))
