"""Proposing labels, reviewing them and exporting them."""

import pandas as pd
import pytest
from made import INSULT, card, result_folder

from wvl import InputError
from wvl.explore.journal import append
from wvl.explore.library import Run
from wvl.explore.posts import Posts
from wvl.explore.review.decisions import Reviews, Step
from wvl.explore.review.export import labelled_table
from wvl.explore.review.queue import queue_order
from wvl.tables.table import read_table


def test_the_queue_takes_the_doubtful_and_the_disputed_by_turns(tmp_path):
    sure = [0.9, 0.4, 0.95, 0.5, 0.6, 0.99, 0.7, 0.8, 0.85, 0.97]
    table = Run.at(result_folder(tmp_path, [""] * 10, ["toxic"] * 10, sure), "").table.copy()
    assert list(queue_order(table, 0.3)) == [1, 3, 4]
    table.loc[5, ["alone_text", "alone_image"]] = ["non-toxic", "toxic"]
    table.loc[2, ["alone_text", "alone_video"]] = ["neutral", "toxic"]
    assert list(queue_order(table, 0.4)) == [1, 5, 2, 3]


def test_decisions_survive_a_kill_and_undo_goes_back_one_by_one(tmp_path):
    journal = tmp_path / "reviews.jsonl"
    append(journal, Step("decide", "a", "toxic"))
    append(journal, Step("decide", "a", "neutral"))
    with journal.open("ab") as file:
        file.write(b'\n{"action": "decide", "po')
    append(journal, Step("decide", "b", "toxic"))
    for expected in ({"a": "neutral", "b": "toxic"}, {"a": "neutral"}, {"a": "toxic"}, {}, {}):
        assert {
            post: step.label for post, step in Reviews.read(journal).decided.items()
        } == expected
        append(journal, Step("undo"))
    journal.write_text('{"format_version": 2}')
    with pytest.raises(InputError, match="later release"):
        Reviews.read(journal)


def test_label_then_export_says_who_set_each_label(wvl, tmp_path):
    card("dasar tolol").save(tmp_path / "a.png")
    source = f'id,text,image,label,site\n1,"=SUM({INSULT})",,,x\n'
    source += "2,selamat pagi,a.png,,y\n3,halo,,neutral,z\n"
    (tmp_path / "posts.csv").write_text(source)
    assert "1 in the queue" in wvl("label", tmp_path / "posts.csv", "--out", tmp_path / "out")
    table = read_table(tmp_path / "out" / "labels.csv")
    assert list(table.label_by) == ["model", "model", "table"]
    assert table.text[0] == f"=SUM({INSULT})"
    assert table.loc[1, ["proposed_from_text", "proposed_from_image"]].tolist() == [
        "non-toxic",
        "toxic",
    ]
    assert (len(table.image_caption[1].split()) > 2, table.image_caption_by[1]) == (True, "model")

    append(tmp_path / "out" / "reviews.jsonl", Step("decide", "2", "neutral", "two words"))
    assert "1 reviewed" in wvl("export", tmp_path / "out")
    row = read_table(tmp_path / "out" / "labels.csv").loc[1]
    assert row[
        ["label", "label_by", "proposed", "image_caption", "image_caption_by", "site"]
    ].tolist() == ["neutral", "person", "toxic", "two words", "person", "y"]
    assert "exists" in wvl("export", tmp_path / "out", "--out", tmp_path / "posts.csv")
    assert (tmp_path / "posts.csv").read_text() == source
    (tmp_path / "other.csv").write_text("text\nhalo\n")
    assert "another table" in wvl("label", tmp_path / "other.csv", "--out", tmp_path / "out")


def test_balancing_evens_classes_and_modalities_and_keeps_what_a_person_checked(tmp_path):
    said = ["toxic"] * 12 + ["non-toxic"] * 8
    result_folder(tmp_path, [""] * 20, said, image=["", "", "", "a.png"] * 5)
    reviews = Reviews([Step("decide", "p9", "toxic")])
    table = labelled_table(Posts(Run.at(tmp_path, "").table), reviews, 0.3, balance=True)
    assert pd.crosstab(table.label, table.image != "").to_numpy().tolist() == [[2, 2], [2, 2]]
    assert "p9" in set(table.id)


def test_a_models_label_stays_a_models_when_an_export_is_labelled_again(tmp_path):
    result_folder(tmp_path, ["toxic"] * 3, ["neutral"] * 3, label_by=["model", "person", "x"])
    table = labelled_table(Posts(Run.at(tmp_path, "").table), Reviews(), 0)
    assert list(table.label_by) == ["model", "person", "table"]
