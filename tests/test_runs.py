"""Runs on disk and in Python: fingerprints, other models' predictions, figures."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from made import MANIFEST, result_folder

import wvl as api
from wvl import InputError
from wvl.results.embeddings import WIDTH, write_embeddings
from wvl.results.fingerprints import fingerprints
from wvl.results.folder import Results

T, C = "toxic", "non-toxic"


def test_a_fingerprint_follows_the_content_and_nothing_else(tmp_path):
    for name, content in {"a.png": b"one", "copy.png": b"one", "b.png": b"two"}.items():
        (tmp_path / name).write_bytes(content)

    def of(**post):
        return fingerprints(pd.DataFrame([post]), tmp_path)[0]

    assert of(id="1", text="café\r\nenak ", label="toxic") == of(id="2", text="cafe\u0301\nenak")
    assert of(image="a.png") == of(image="copy.png", image_text="as read this time")
    different = [
        of(text="halo"),
        of(text="Halo"),
        of(image_text="halo"),
        of(speech="halo"),
        of(image="a.png"),
        of(image="b.png"),
        of(video="a.png"),
        of(text="halo", image="a.png"),
    ]
    assert len(set(different)) == len(different)
    assert of(id="1") == ""


def test_a_run_remembers_the_file_that_it_scored(tmp_path):
    picture = tmp_path / "a.png"
    picture.write_bytes(b"one")
    folder = result_folder(tmp_path / "run", ["toxic"], ["toxic"], image=[str(picture)])
    before = Results.read(folder).table.fingerprint[0]
    picture.write_bytes(b"two")
    assert Results.read(folder).table.fingerprint[0] == before
    result_folder(folder, ["toxic"], ["toxic"], image=[str(picture)])
    assert Results.read(folder).table.fingerprint[0] != before


def test_a_format_1_run_gets_the_fingerprints_that_a_new_one_stores(released, tmp_path):
    old = Results.read(released / "results" / "evaluated").table
    folder = result_folder(tmp_path / "new", old.label, old.predicted, text=old.text)
    stored = pd.read_csv(folder / "posts.csv", dtype=str).fingerprint
    assert list(old.fingerprint) == list(stored)
    assert old.fingerprint.nunique() == 42


@pytest.fixture
def ours(tmp_path):
    manifest = replace(MANIFEST, label_names={T: "kasar", C: "aman"})
    texts, site = ["satu", "dua", "tiga", "empat"], list("aabb")
    folder = tmp_path / "ours"
    result_folder(folder, [T, T, C, C], [T, C, C, T], manifest=manifest, text=texts, site=site)
    return api.load_run(folder)


@pytest.mark.parametrize(
    "content",
    [
        "id,score\np3,0.1\np2,0.2\np1,0.8\np0,0.9",
        "score\n0.9\n0.8\n0.2\n0.1",
        "ID;Skor;Label\np0;0,9;kasar\np1;0,8;kasar\np2;0,2;aman\np3;0,1;aman",
        "id,text,my_model\n0,satu,0.9\n1,dua,0.8\n2,tiga,0.2\n3,empat,0.1",
        "id,p_aman,p_kasar\np0,0.1,0.9\np1,0.2,0.8\np2,0.8,0.2\np3,0.9,0.1",
        "id,p_aman\np0,0.1\np1,0.2\np2,0.8\np3,0.9",
        "id,prediction,prob,y_true\np0,1,0.9,1\np1,1,0.8,1\np2,0,0.2,0\np3,0,0.1,0",
    ],
)
def test_one_column_of_scores_takes_its_posts_and_labels_from_a_run(ours, tmp_path, content):
    (tmp_path / "theirs.csv").write_text(content)
    theirs = api.load_run(tmp_path / "theirs.csv", like=ours).save(tmp_path / "imported")
    assert list(theirs.posts.text) == list(ours.posts.text)
    assert list(theirs.posts.p_toxic) == pytest.approx([0.9, 0.8, 0.2, 0.1])
    assert list(theirs.posts.said) == ["kasar", "kasar", "aman", "aman"]
    assert list(theirs.by("site").posts) == [2, 2]
    for second in (theirs, tmp_path / "theirs.csv"):
        assert list(api.compare(ours, second).fixed.text) == ["dua", "empat"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,score\n0,0.9\n1,0.8\n2,0.2\n3,0.1", "in one and not the other"),
        ("score\n0.9\n0.8\n0.2", "in one and not the other"),
        ("id,text,score\np0,one,0.9\np1,two,0.8", "do not hold the same posts"),
        ("id,score\np0,2.5\np1,0.8", "'2.5' .id p0. is not a number from 0 to 1"),
        ("id,a,b\np0,0.5,0.1", "needs one column"),
        ("id,predicted,score\np0,kasar,0.7\np2,aman,0.9", "not the confidence"),
        ("id,predicted,score\np0,rude,0.7", "'rude' is not toxic"),
    ],
)
def test_predictions_that_cannot_be_trusted_are_refused(ours, tmp_path, content, message):
    (tmp_path / "theirs.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        api.compare(ours, tmp_path / "theirs.csv")


def test_the_commands_import_compare_and_tabulate(ours, tmp_path, wvl):
    file, out = tmp_path / "svm.csv", tmp_path / "svm"
    file.write_text("id,predicted,score\np0,rude,0.4\np1,rude,0.3\np2,ok,0.1\np3,ok,")
    meanings = ["--label", "rude=toxic", "--label", "ok=non-toxic"]
    assert "said kasar" in wvl("import", file, "--out", out, "--like", ours.folder, *meanings)
    theirs = api.load_run(out)
    assert (theirs.metrics["accuracy"], theirs.metrics["failed"]) == (1, 1)
    assert "fixes 1 and breaks 0" in wvl("compare", ours.folder, out)
    wvl("table", ours.folder, out, "--out", tmp_path / "results.csv")
    assert list(pd.read_csv(tmp_path / "results.csv").Accuracy) == [0.5, 1]
    assert "exists" in wvl("table", out, "--out", file)
    assert "False-alarm rate" in wvl("table", ours.folder, "--by", "site")
    assert "starts from" in wvl("import", file, "--out", ours.folder, "--like", ours.folder)


def test_a_run_is_read_drawn_and_compared_without_torch(ours):
    code = (
        "import sys, wvl\n"
        "run = wvl.load_run(sys.argv[1])\n"
        "run.posts, run.metrics, run.by('site'), run._repr_html_(), wvl.compare(run, run).p_value\n"
        "for name in ('confusion', 'roc', 'precision_recall', 'reliability', 'map'):\n"
        "    assert run.figure(name).data\n"
        "sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code, ours.folder], cwd=ROOT).returncode == 0


def test_some_posts_keep_the_classes_of_their_run(ours):
    some = ours.where("site=a")
    assert some.metrics["macro_f1"] is None
    assert some.figure("confusion").data[0].z == ([1, 1], [0, 0])
    assert list(ours.where(ours.posts.wrong).posts.outcome) == ["miss", "false alarm"]


def test_values_from_the_users_own_table_never_go_to_other_posts(ours):
    shuffled = pd.Series(list("xxyy"), index=[3, 0, 1, 2])
    with pytest.raises(InputError, match="to_numpy"):
        ours.by(shuffled)
    assert ours.by(shuffled.to_numpy()).miss_rate["x"] == 0.5
    assert list(ours.where("site=a").where(ours.posts.wrong).posts.text) == ["dua"]
    with pytest.raises(InputError, match="for each of 4 posts"):
        ours.by(["site", "label"])
    with pytest.raises(InputError, match="COLUMN=VALUE"):
        ours.where("site")


@pytest.mark.parametrize("stored", [True, False], ids=["embeddings", "words"])
def test_the_map_and_the_clusters_keep_topics_apart(tmp_path, stored):
    rng = np.random.default_rng(0)
    topics = [["kopi", "gula", "susu", "cangkir"], ["bola", "gawang", "wasit", "kiper"]]
    topic = np.arange(60) % 2
    texts = [" ".join([*rng.choice(topics[one], 3, replace=False), "yang"]) for one in topic]
    folder = result_folder(tmp_path, [C] * 50 + [T] * 10, [T] * 60, text=texts)
    if stored:
        vectors = np.eye(WIDTH)[topic] + rng.normal(0, 0.02, (60, WIDTH))
        write_embeddings(folder, vectors.astype(np.float16))
    run = api.load_run(folder)

    clusters = run.clusters()
    assert clusters.table.posts.sum() == clusters.table.false_alarms.sum() == 50
    for number, members in clusters.of_post.groupby(clusters.of_post):
        (one,) = set(topic[members.index])
        assert set(clusters.table.words[number].split(", ")) <= set(topics[one])
    traces = run.figure("map").data
    assert [(trace.name, len(trace.x)) for trace in traces] == [("false alarm", 50), ("right", 10)]
    places, rows = np.c_[traces[0].x, traces[0].y], np.array(traces[0].customdata)
    distances = np.linalg.norm(places[:, None] - places, axis=2) + 1e9 * np.eye(50)
    assert (topic[rows[distances.argmin(1)]] == topic[rows]).all()
