"""How long the explorer takes with 100,000 predictions: python benchmarks/browse.py"""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from wvl.data.written import load_written
from wvl.evaluation.provenance import Provenance
from wvl.evaluation.runs import Manifest, write_run
from wvl.explore.library import Library
from wvl.explore.query import Query
from wvl.labels import LABELS
from wvl.predictions import prediction_table, with_inputs
from wvl.views.explorer import Explorer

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
    write_run(folder, Manifest("random", Provenance("", {}, "")), with_inputs(table, posts), posts)


def main() -> None:
    with TemporaryDirectory() as folder:
        write_random_run(run := Path(folder, "run"))
        start = time.perf_counter()
        explorer = Explorer(Library([run]), str)
        print(f"{'Start-up':28}{time.perf_counter() - start:6.2f} s")
        for name, link in CLICKS.items():
            start = time.perf_counter()
            explorer.page(Query.parse(link))
            print(f"{name:28}{time.perf_counter() - start:6.2f} s")


if __name__ == "__main__":
    main()
