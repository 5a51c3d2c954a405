"""Proposing labels, reviewing them and exporting them."""

import pandas as pd
import pytest
from made import INSULT, card, result_folder

from wvl import InputError
from wvl.explore.actions import ACTIONS, Form
from wvl.explore.journal import append
from wvl.explore.library import Library, Run
from wvl.explore.posts import Posts
from wvl.explore.query import Query
from wvl.explore.review.decisions import Reviews, Step
from wvl.explore.review.export import labelled_table, run_labels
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
    table = pd.DataFrame({"id": ["a", "b"], "link_id": ["a", "b"], "fingerprint": ""})
    for expected in ({"a": "neutral", "b": "toxic"}, {"a": "neutral"}, {"a": "toxic"}, {}, {}):
        decided = Reviews.read(journal).decided(table)
        assert {step.post: step.label for step in decided.values()} == expected
        append(journal, Step("undo"))
    journal.write_text('{"format_version": 3}')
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
    table = labelled_table(Posts(Run.at(tmp_path, "").results), reviews, balance=True)
    assert pd.crosstab(table.label, table.image != "").to_numpy().tolist() == [[2, 2], [2, 2]]
    assert "p9" in set(table.id)


def test_a_models_label_stays_a_models_when_an_export_is_labelled_again(tmp_path):
    result_folder(tmp_path, ["toxic"] * 3, ["neutral"] * 3, label_by=["model", "person", "x"])
    table = run_labels(Run.at(tmp_path, ""))
    assert list(table.label_by) == ["model", "person", "table"]


def act(folder, action, row, **fields):
    library = Library([folder])
    run = library.run("")
    post = {"post": run.table.link_id[row], "fingerprint": run.table.fingerprint[row]}
    return ACTIONS[action](library, Query("review", run=run.key), Form(**post | fields))


def test_repeated_ids_are_reviewed_apart_and_exported_as_they_went_in(tmp_path):
    result_folder(tmp_path, [""] * 3, ["toxic"] * 3, id=["007", "007", "8"])
    act(tmp_path, "decide", 1, label="neutral")
    table = run_labels(Run.at(tmp_path, ""))
    assert list(table.id) == ["007", "007", "8"]
    assert list(table.label_by) == ["model", "person", "model"]


def test_a_decision_follows_its_post_and_never_moves_to_another(tmp_path):
    def labelled(texts):
        result_folder(tmp_path, [""] * 2, ["toxic"] * 2, id=["a", "a"], text=texts)
        return list(run_labels(Run.at(tmp_path, "")).label)

    labelled(["satu", "dua"])
    shown = Run.at(tmp_path, "").table.fingerprint[0]
    act(tmp_path, "decide", 0, label="neutral")
    assert labelled(["dua", "satu"]) == ["toxic", "neutral"]
    assert labelled(["tiga", "dua"]) == ["toxic", "toxic"]
    with pytest.raises(InputError, match="has changed"):
        act(tmp_path, "decide", 0, label="neutral", fingerprint=shown)


def test_undo_takes_back_the_post_that_it_names(tmp_path):
    result_folder(tmp_path, [""] * 2, ["toxic"] * 2)
    act(tmp_path, "decide", 0, label="neutral")
    act(tmp_path, "decide", 1, label="non-toxic")  # in another window
    act(tmp_path, "undo", 0, target="p0")
    assert list(run_labels(Run.at(tmp_path, "")).label) == ["toxic", "non-toxic"]


def test_only_a_caption_that_a_person_changed_is_theirs(tmp_path):
    result_folder(tmp_path, [""] * 3, ["toxic"] * 3, image=["a.png"] * 3)
    drafts = pd.DataFrame({"id": ["p0", "p1", "p2"], "draft_image_caption": "A cat."})
    drafts.to_csv(tmp_path / "signals.csv", index=False)
    act(tmp_path, "decide", 0, label="toxic")
    for row, typed in [(1, "A dog."), (2, "A dog."), (2, "A cat.")]:
        seen = ["A cat.", "A dog."]
        act(tmp_path, "edit", row, field="image_caption", value=typed, seen=seen)
    table = run_labels(Run.at(tmp_path, ""))
    assert list(table.image_caption) == ["A cat.", "A dog.", "A cat."]
    assert list(table.image_caption_by) == ["model", "person", "model"]
