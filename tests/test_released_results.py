"""Result folders, uploads, notes and reviews that a release wrote open whole with today's code."""

from pathlib import Path

import pandas as pd
import pytest

from wvl.explore.library import Library
from wvl.explore.notes import read_notes
from wvl.explore.review.decisions import Reviews


@pytest.mark.parametrize("name", ["evaluated", "two-classes", "labelled", "crossval"])
def test_every_prediction_is_there(released, name):
    stored = pd.read_csv(released / "results" / name / "predictions.csv", dtype={"id": str})
    table = Library([released / "results" / name]).run("").table
    assert len(stored) == 42
    assert list(table.id) == list(stored.id)
    assert list(table.predicted) == list(stored.predicted)
    assert list(table.p_toxic) == pytest.approx(list(stored.p_toxic))
    assert (table.text != "").all()


def test_finished_tables_open_with_their_runs(released):
    library = Library([released / "results" / "ablation", released / "results" / "crossval"])
    assert len(library.reports["my-ablation/00-retrained-table-csv"].rows) == 11
    assert library.reports["my-crossval/crossval"].rows[0][2] == 42
    assert len(library.run("my-ablation/variants/no-caption-loss").table) > 0


def test_an_upload_keeps_its_pictures_notes_and_reviews(released):
    (folder,) = (released / "home" / "uploads").glob("*/*")
    run = Library([folder]).run("")
    assert [Path(file).is_file() for file in run.table.image[:2]] == [True, True]
    notes = read_notes(run.notes)
    assert (notes["a"].tags, notes["a"].text) == (("slang", "sarcasm"), "perlu dicek lagi")
    assert notes["c #2"].tags == ("label error",)
    decided = Reviews.read(run.reviews).decided
    labels = {post: step.label for post, step in decided.items()}
    assert labels == {"a": "neutral", "b": "non-toxic", "c #2": "toxic"}
    assert decided["b"].image_caption == "A white card with a greeting."


def test_a_review_exports_the_labels_that_it_did(released, wvl):
    folder = released / "results" / "labelled"
    columns = ["id", "text", "label", "label_by", "queued"]
    before = pd.read_csv(folder / "labels.csv")[columns]
    wvl("export", folder)
    pd.testing.assert_frame_equal(pd.read_csv(folder / "labels.csv")[columns], before)


def test_notes_and_reviews_on_a_shipped_run_are_kept(released):
    run = Library().run("examples")
    assert read_notes(run.notes)["likeness"].text == "the pig decides"
    assert Reviews.read(run.reviews).decided["swearing"].label == "non-toxic"
