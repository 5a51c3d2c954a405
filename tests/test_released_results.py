"""Result folders, uploads, notes and reviews that a release wrote open whole with today's code."""

from io import BytesIO
from pathlib import Path

import pandas as pd
import pytest
from made import result_folder

from wvl.explore.downloads import csv_file
from wvl.explore.library import Library, Run, pin_to_content
from wvl.explore.notes import read_notes
from wvl.explore.query import Query
from wvl.explore.review.decisions import Reviews
from wvl.explore.workspace import Workspace
from wvl.views.explorer import draw


def by_link_id(run, by_row):
    return {run.table.link_id[row]: stored for row, stored in by_row.items()}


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
    notes = by_link_id(run, read_notes(run.notes, run.table))
    assert (notes["a"].tags, notes["a"].text) == (("slang", "sarcasm"), "perlu dicek lagi")
    assert notes["c #2"].tags == ("label error",)
    reviews = Reviews.read(run.reviews)
    decided = by_link_id(run, reviews.decided(run.table))
    labels = {post: step.label for post, step in decided.items()}
    assert labels == {"a": "neutral", "b": "non-toxic", "c #2": "toxic"}
    captions = by_link_id(run, reviews.captions(run.table, "image_caption"))
    assert captions["b"] == "A white card with a greeting."


def test_notes_and_decisions_stay_on_their_posts_when_a_run_is_written_over(released):
    folder = released / "results" / "labelled"
    run = Run.at(folder, "")

    def stored(table):
        notes, decided = read_notes(run.notes, table), Reviews.read(run.reviews).decided(table)
        return {r: n.tags for r, n in notes.items()}, {r: s.label for r, s in decided.items()}

    before = stored(run.table)
    pin_to_content(folder)
    assert stored(run.table) == before
    assert all(before)
    assert stored(run.table.assign(fingerprint="other")) == ({}, {})


@pytest.mark.parametrize(
    ("link", "found"),
    [
        ("?view=failures&run=examples&show=all&page=2", "Page 2 of"),
        ("?view=failures&run=examples&show=all&figure=meme&figure=friendly", "2 ticked"),
        ("?view=failures&run=examples&kind=likely+label+error", '"confident error" selected'),
        ("?view=matrix&run=examples&task=flagged+or+clean&threshold=0.3&rates=1", "at least 0.3"),
        ("?view=failures&run=my-two-classes&show=all&true=not+toxic", 'data-found="12"'),
        ("?view=failures&run=my-two-classes&show=all&true=non-toxic", 'data-found="12"'),
        ("?view=review&run=examples&post=swearing", "1. Post swearing"),
        (
            "?view=failures&show=breaks&run=ablation/variants/text-only"
            "&against=ablation/variants/full-model",
            '"breaks" selected',
        ),
    ],
)
def test_a_released_link_opens(released, link, found):
    library = Library([released / "results" / "two-classes"])
    assert found in draw(Workspace(library), link).html


def test_a_review_exports_the_labels_that_it_did(released, wvl):
    folder = released / "results" / "labelled"
    columns = ["id", "text", "label", "label_by", "queued"]
    before = pd.read_csv(folder / "labels.csv")[columns]
    wvl("export", folder)
    pd.testing.assert_frame_equal(pd.read_csv(folder / "labels.csv")[columns], before)


def test_notes_and_reviews_on_a_shipped_run_are_kept(released):
    run = Library().run("examples")
    notes = by_link_id(run, read_notes(run.notes, run.table))
    decided = by_link_id(run, Reviews.read(run.reviews).decided(run.table))
    assert notes["likeness"].text == "the pig decides"
    assert decided["swearing"].label == "non-toxic"


def test_notes_and_reviews_on_what_is_no_longer_shipped_still_come_out(released, tmp_path):
    def orphans(library):
        file = csv_file(Workspace(library), Query(), "orphans")
        return pd.read_csv(BytesIO(file), keep_default_na=False).set_index("id")

    assert "no longer here" not in draw(Workspace(Library()), "?view=data").html
    result_folder(tmp_path / "study" / "examples", ["toxic"], ["toxic"], id=["swearing"])
    without_a_post = Library(study=tmp_path / "study")
    assert orphans(without_a_post).note.to_dict() == {"likeness": "the pig decides"}
    assert "1 post that is no longer here" in draw(Workspace(without_a_post), "?view=review").html
    without_the_run = Library(study=tmp_path / "nothing")
    assert orphans(without_the_run).label.to_dict() == {"likeness": "", "swearing": "non-toxic"}
    assert "2 posts that are no longer here" in draw(Workspace(without_the_run), "?view=data").html
