"""Our own training posts, written and labelled by a language model.

A post about a group holds a slot, which is filled anew on every use. Hostile and harmless posts
therefore name the same groups equally often, and a name says nothing about the label.
"""

import csv

import pandas as pd

from wvl.corpus.sources import COLUMNS
from wvl.paths import PACKAGE


def load_written() -> pd.DataFrame:
    """Every written post, slots unfilled.

    `source` is `wordings` for words meant for pictures, and `patterns` for short posts that differ
    only in an emoji or a slot.
    """
    tables = []
    for path in sorted((PACKAGE / "corpus" / "posts").glob("*.tsv")):
        rows = pd.read_csv(path, sep="\t", quoting=csv.QUOTE_NONE, keep_default_na=False)
        tables.append(
            rows.assign(
                id=[f"{path.stem}-{row}" for row in rows.index],
                source=path.stem if path.stem in ("wordings", "patterns") else "written",
                language="en" if path.stem.startswith("en_") else "id",
            )
        )
    rows = pd.concat(tables, ignore_index=True)
    return rows.assign(**{column: "" for column in COLUMNS if column not in rows})
