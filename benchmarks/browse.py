"""How long the explorer takes with 100,000 predictions."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.inputs import Inputs
from benchmarks.measure import Row, command, shown, timed
from wvl.corpus.written import load_written
from wvl.explore.actions import Form, decide
from wvl.explore.library import Library
from wvl.explore.query import Query
from wvl.explore.workspace import Workspace
from wvl.labels import LABELS
from wvl.paths import home
from wvl.predictions import prediction_table, with_inputs
from wvl.results.provenance import Provenance
from wvl.results.runs import Manifest, write_run
from wvl.views.explorer import draw

POSTS = 100_000
POLL_SECONDS = 0.7  # as the page does
CLICKS = {
    "Confusion matrix": "view=matrix",
    "Move the threshold": "view=matrix&task=flagged or clean&threshold=0.3",
    "Choose a slice": "view=matrix&slice=platform=p3",
    "Click a cell": "view=failures&show=all&true=toxic&predicted=neutral",
    "Search": "view=failures&search=kamu",
    "Filter by kind": "view=failures&kind=confident error",
    "Open a post on page 500": "view=failures&p=500&post=77777",
    "Groups": "view=groups&by=platform",
    "The word table": "view=drivers",
    "Draw a sample to code": "view=coding",
}

# Their first answer says that more is on its way.
FOLLOWED = {"Compare two runs": "view=compare&against=my-other", "The map": "view=map"}


def write_random_run(folder: Path, seed: int) -> None:
    """Every seed gives the same posts, with other predictions."""
    rng, texts = np.random.default_rng(0), load_written().text.to_numpy()
    posts = pd.DataFrame(
        {
            "id": np.arange(POSTS).astype(str),
            "text": rng.choice(texts, POSTS) + " " + rng.choice(texts, POSTS),
            "label": rng.choice(LABELS, POSTS),
            "platform": rng.choice([f"p{number}" for number in range(8)], POSTS),
        }
    )
    rng = np.random.default_rng(seed)
    table = prediction_table(rng.dirichlet([1] * 3, POSTS), rng.dirichlet([1] * 3, POSTS))
    write_run(
        folder,
        Manifest("random", Provenance("", {}, ""), review_share=0.3),
        with_inputs(table, posts),
        posts,
    )


def run(inputs: Inputs) -> Iterator[Row]:
    folder, other = home() / "run", home() / "other"
    write_random_run(folder, 1)
    write_random_run(other, 2)
    start = time.perf_counter()
    Library([folder])
    yield Row(f"Open a folder of {POSTS:,} predictions", shown(time.perf_counter() - start))
    workspace = Workspace(Library([folder, other]))
    slowest = max(first_time(workspace, link) for link in CLICKS.values())
    yield Row(f"Slowest of {len(CLICKS)} filters and clicks in it, on the server", shown(slowest))
    for name, link in FOLLOWED.items():
        first = first_time(workspace, link)
        yield Row(f"{name}: the first answer", shown(first))
        yield Row(f"{name}: with every figure", shown(first + until_complete(workspace, link)))
    yield Row("A review decision in it", shown(timed(review_one, workspace)))
    yield Row("`export` of it", shown(command("export", folder)[0]))


def first_time(workspace: Workspace, link: str) -> float:
    """A second click on the same link would find its figures remembered."""
    start = time.perf_counter()
    draw(workspace, link)
    return time.perf_counter() - start


def until_complete(workspace: Workspace, link: str) -> float:
    start = time.perf_counter()
    while "data-running" in draw(workspace, link).html:
        time.sleep(POLL_SECONDS)
    return time.perf_counter() - start


def review_one(workspace: Workspace) -> None:
    post = workspace.library.run("my-run").table.iloc[77777]
    form = Form(post=post.link_id, fingerprint=post.fingerprint, label="toxic")
    draw(workspace, decide(workspace.library, Query("review", run="my-run"), form).address)
