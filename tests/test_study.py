"""The shipped results and the docs describe the shipped checkpoint."""

import json
import re

import pytest
from conftest import ROOT
from sklearn.metrics import f1_score, roc_auc_score

from docs import fill_tables
from wvl.explore.library import Library
from wvl.labels import PROBABILITY_COLUMNS
from wvl.model.checkpoint import Checkpoint
from wvl.post import CHANNELS
from wvl.results.fingerprints import fingerprints
from wvl.results.runs import read_predictions
from wvl.views.analysis import Example


@pytest.fixture(scope="module")
def library():
    return Library()


def test_every_shipped_result_is_from_the_shipped_checkpoint(library):
    records = [run.manifest for run in library.runs.values()]
    records += [report for report in library.reports.values() if report.kind != "paper"]
    assert len(records) > 30
    assert {record.provenance.checkpoint_sha256 for record in records} == {Checkpoint.load().sha256}


def test_the_opening_example_is_from_the_shipped_checkpoint_alone():
    assert "GOBLOK" in Example.shipped(Checkpoint.load().sha256).verdict
    assert Example.shipped("another") is None


def test_the_shipped_predictions_are_what_the_code_gives_now(library, analyzer):
    from wvl.tables.table import read_table, to_posts

    posts = read_table(ROOT / "examples" / "posts.csv").query("video == ''")[::12]
    stored = library.run("examples").table.loc[posts.index, PROBABILITY_COLUMNS].to_numpy()
    now = analyzer.predict(to_posts(posts))[PROBABILITY_COLUMNS].to_numpy()
    assert abs(now - stored).max() < 0.06  # the study's CPU may have used another number format


def test_the_shipped_examples_are_known_by_their_files_content(library):
    table = library.run("examples").table
    pictured = table[table.image != ""]
    assert len(pictured) > 50
    assert list(pictured.fingerprint) == fingerprints(pictured)


def test_public_runs_hold_no_ones_words(library):
    for run in library.runs.values():
        if run.manifest.public:
            assert set(run.table[[*CHANNELS, "image", "brief"]].to_numpy().ravel()) == {""}


def test_the_checkpoint_beats_tfidf_on_ibrohim_by_scikit_learns_count():
    table = read_predictions(ROOT / "analysis" / "held-out").query("source == 'ibrohim2019'")
    stored = json.loads((ROOT / "analysis/held-out/metrics.json").read_text())["per_source"][
        "ibrohim2019"
    ]
    ours = f1_score(table.label, table.predicted, average="macro")
    areas = [
        roc_auc_score(table.label == name, table[column])
        for name, column in zip(["toxic", "neutral", "non-toxic"], PROBABILITY_COLUMNS, strict=True)
    ]
    assert (stored["macro_f1"], stored["roc_auc"]) == pytest.approx(
        (ours, sum(areas) / 3), abs=1e-4
    )
    assert ours > stored["baselines"]["tfidf"]["macro_f1"]


@pytest.mark.parametrize("page", fill_tables.pages(), ids=lambda page: page.name)
def test_tables_in_the_docs_are_the_studys_row_for_row(library, page):
    text = page.read_text(encoding="utf-8")
    assert fill_tables.filled(text, library.reports, page.name) == text


def test_a_table_that_lost_a_row_is_not_the_studys(library):
    text = (ROOT / "README.md").read_text(encoding="utf-8")
    shortened = re.sub(r"\| Ibrohim, three.*\n", "", text, count=1)
    assert shortened != text == fill_tables.filled(shortened, library.reports, "README.md")
