"""The commands that score a table, on the shipped checkpoint."""

import json
import shlex
import shutil
import subprocess
import sys
import time

import pandas as pd
import pytest
from conftest import ROOT
from made import INSULT, card, write_clip

from wvl import Analyzer
from wvl.explore.library import Library
from wvl.explore.workspace import Workspace
from wvl.files import locked
from wvl.post import BATCH
from wvl.views.explorer import draw


def test_analyze_prints_json_or_a_plain_error(wvl):
    assert json.loads(wvl("analyze", "--text", INSULT, "--json"))["label"] == "toxic"
    assert wvl("analyze").startswith("Error: The post is empty")


def test_predict_keeps_ids_order_and_slices(wvl, tmp_path):
    (tmp_path / "a.csv").write_text(
        f'id,text,image,predicted\n007,NA,,=1+1\n8,"{INSULT}",,x\n9,,no.png,y\n'
    )
    assert "Failed: 1" in wvl("predict", tmp_path / "a.csv", "--out", tmp_path / "b.csv")
    table = pd.read_csv(tmp_path / "b.csv", dtype=str, keep_default_na=False)
    assert list(table.id) == ["007", "8", "9"]
    assert list(table.predicted) == ["non-toxic", "toxic", ""]
    assert list(table.input_predicted) == ["'=1+1", "x", "y"]
    assert "other than the input" in wvl("predict", tmp_path / "a.csv", "--out", tmp_path / "a.csv")


def test_predict_replaces_only_its_own_unchanged_output(wvl, tmp_path, monkeypatch):
    table, out = tmp_path / "a.csv", tmp_path / "b.csv"
    table.write_text("tweet,kanal\nhalo,x\n")
    out.write_text("text,label\nhalo,toxic\n")
    assert "would be lost" in wvl("predict", table, "--out", out)
    assert out.read_text() == "text,label\nhalo,toxic\n"
    out.unlink()
    for _ in range(2):
        assert "Columns used: text = tweet" in wvl("predict", table, "--out", out)
    written = pd.read_csv(out)
    written.assign(predicted="checked").to_csv(out, index=False)
    assert "would be lost" in wvl("predict", table, "--out", out)

    monkeypatch.setenv("WVL_HOME", str(tmp_path / "another home"))  # which has no record of it
    written.assign(remark="checked").to_csv(out, index=False)
    assert "would be lost" in wvl("predict", table, "--out", out)
    written.to_csv(out, index=False)
    assert "Wrote 1" in wvl("predict", table, "--out", out)

    wvl("evaluate", table, "--out", tmp_path / "run", "--unlabelled")
    assert "belongs to the run" in wvl("predict", table, "--out", tmp_path / "run/predictions.csv")


def test_predict_and_export_write_workbooks(wvl, tmp_path):
    (tmp_path / "a.csv").write_text("id,text\n007,halo\n007,=hai\n")
    wvl("predict", tmp_path / "a.csv", "--out", tmp_path / "b.xlsx")
    book = pd.read_excel(tmp_path / "b.xlsx", dtype={"id": str})
    assert list(book.id) == ["007", "007"]
    assert book.p_toxic.between(0, 1).all()
    wvl("label", tmp_path / "a.csv", "--out", tmp_path / "run")
    wvl("export", tmp_path / "run", "--out", tmp_path / "c.xlsx")
    assert list(pd.read_excel(tmp_path / "c.xlsx").text) == ["halo", "=hai"]
    assert "cannot be written" in wvl("predict", tmp_path / "a.csv", "--out", tmp_path / "b.xls")


@pytest.mark.parametrize("command", ["predict", "evaluate", "label", "crossval", "ablate", "train"])
def test_a_second_command_on_one_output_is_refused(wvl, labelled, tmp_path, command):
    out = tmp_path / "out"
    held = out / "results" if command == "train" else out
    if command != "predict":
        held.mkdir(parents=True)
    with locked(held):
        assert "Another command is writing" in wvl(command, labelled, "--out", out)
    assert not list(tmp_path.rglob("*.lock"))


def test_a_review_is_not_dropped_or_moved_to_other_posts(wvl, tmp_path):
    table, out = tmp_path / "a.csv", tmp_path / "out"
    table.write_text("text,reply,label\nhalo,hai,toxic\npagi,siang,neutral\n")
    wvl("label", table, "--out", out)
    before = (out / "run.json").read_bytes()
    assert "review queue" in wvl("evaluate", table, "--out", out)
    decision = {"action": "decide", "post": "1", "label": "neutral", "format_version": 1}
    (out / "reviews.jsonl").write_text(json.dumps(decision))
    assert "on other posts" in wvl("label", table, "--out", out, "--text-column", "reply")
    assert (out / "run.json").read_bytes() == before
    assert "1 reviewed" in wvl("label", table, "--out", out)


def test_a_mistyped_label_costs_its_row(wvl, tmp_path):
    (tmp_path / "a.csv").write_text("text,label\nhalo,toxic\nhai,toxci\npagi,non-toxic\n")
    assert "Failed: 1" in wvl("evaluate", tmp_path / "a.csv", "--out", tmp_path / "out")
    assert "Failed: 0" in wvl("predict", tmp_path / "a.csv", "--out", tmp_path / "b.csv")
    assert pd.read_csv(tmp_path / "b.csv").label[1] == "toxci"


def test_evaluate_writes_a_folder_that_the_app_opens(wvl, analyzer, labelled, tmp_path):
    from sklearn.metrics import f1_score

    assert "would overwrite" in wvl("evaluate", labelled, "--out", tmp_path)
    assert "wvl app --results" in wvl("evaluate", labelled, "--out", tmp_path / "out")
    metrics = json.loads((tmp_path / "out" / "metrics.json").read_text())
    run = Library([tmp_path / "out"]).run("")
    expected = f1_score(run.table.label, run.table.predicted, average="macro")
    assert metrics["macro_f1"] == pytest.approx(expected, abs=1e-6)
    assert metrics["baselines"]["majority"]["accuracy"] == pytest.approx(1 / 3)
    assert metrics["baselines"]["tfidf"]["posts"] == 48
    assert run.manifest.provenance.checkpoint_sha256 == analyzer.engine.checkpoint.sha256


def test_evaluate_says_when_no_post_could_be_read(wvl, tmp_path):
    (tmp_path / "a.csv").write_text("image,label\nabsent.png,toxic\n")
    printed = wvl("evaluate", tmp_path / "a.csv", "--out", tmp_path / "out")
    assert "undefined" in printed
    assert "Failed: 1" in printed


def test_crossval_and_ablate_run_on_a_users_table(wvl, labelled, tmp_path):
    assert "±" in wvl("crossval", labelled, "--out", tmp_path / "folds")
    table = pd.read_csv(labelled)
    table.assign(image_text="selamat pagi").to_csv(labelled, index=False)
    wvl("ablate", labelled, "--out", tmp_path / "ablation", "--seeds", 1)
    library = Library([tmp_path / "folds", tmp_path / "ablation"])
    assert sorted(library.run("my-folds").table.id) == sorted(table.id)
    rows = {row[0]: row for row in library.reports["my-ablation/00-retrained-posts-csv"].rows}
    assert {"text only", "image only", "no BMHCA (late fusion)"} < set(rows)
    assert not {"video only", "pixels only", "no caption loss"} & set(rows)  # which cannot differ
    assert rows["image only"][-1].value < -0.3  # every picture has the same words


def test_the_public_recipe_is_told_the_device_and_where_to_start(wvl, tmp_path, monkeypatch):
    given = {}
    monkeypatch.setattr("wvl.training.recipe.train", lambda *_, **options: given.update(options))
    wvl("train", "--out", tmp_path / "out", "--device", "cuda:1", "--checkpoint", "earlier")
    assert given == {"device": "cuda:1", "start": "earlier"}
    assert "on a table" in wvl("train", "--out", tmp_path / "out", "--epochs", 1)


def test_every_form_of_a_table_gives_the_same_metrics(wvl, labelled, tmp_path):
    table = pd.read_csv(labelled)[::3]
    typed = table.rename(columns={"text": " Teks", "label": "LABEL"})
    typed["LABEL"] = table.label.map(
        {"toxic": "Toksik", "neutral": "netral ", "non-toxic": "Non toxic"}
    )
    table.to_csv(tmp_path / "a.csv", index=False)
    typed.to_csv(tmp_path / "b.csv", index=False, sep=";", encoding="utf-8-sig")
    typed.to_excel(tmp_path / "c.xlsx", index=False, startrow=3)
    typed.to_parquet(tmp_path / "d.parquet")
    found = set()
    for name in ("a.csv", "b.csv", "c.xlsx", "d.parquet"):
        wvl("evaluate", tmp_path / name, "--out", tmp_path / name[0])
        found.add(
            tuple(
                (tmp_path / name[0] / file).read_text()
                for file in ("predictions.csv", "metrics.json")
            )
        )
    assert len(found) == 1


def test_a_table_with_one_class_or_with_none(wvl, tmp_path):
    (tmp_path / "one.csv").write_text(f'text,label\n"{INSULT}",toxic\n')
    assert "undefined" in wvl("evaluate", tmp_path / "one.csv", "--out", tmp_path / "a")
    (tmp_path / "none.csv").write_text(f'text\n"{INSULT}"\nhalo kawan\n')
    assert "--unlabelled" in wvl("evaluate", tmp_path / "none.csv", "--out", tmp_path / "b")
    assert "No labels" in wvl(
        "evaluate", tmp_path / "none.csv", "--out", tmp_path / "b", "--unlabelled"
    )
    page = draw(Workspace(Library([tmp_path / "b"])), "?view=failures&predicted=toxic").html
    assert 'data-found="1"' in page
    assert "goblok" in page


def test_a_folder_is_a_table_and_its_files_are_decoded_once(wvl, tmp_path, monkeypatch):
    for name in ("toxic", "Non toxic", ".hidden"):
        (tmp_path / "in" / name).mkdir(parents=True)
        card("dasar goblok" if name == "toxic" else "selamat pagi").save(
            tmp_path / "in" / name / "a.mp4", "PNG"
        )
    write_clip(tmp_path / "in" / "toxic" / "b.mp4", [card("dasar tolol")] * 3)
    (tmp_path / "in" / "toxic" / "notes.txt").write_text("not a post")
    wvl("predict", tmp_path / "in", "--out", tmp_path / "a.csv")
    table = pd.read_csv(tmp_path / "a.csv")
    assert list(table.id) == ["Non toxic/a.mp4", "toxic/a.mp4", "toxic/b.mp4"]
    assert list(table.predicted) == list(table.label) == ["non-toxic", "toxic", "toxic"]

    monkeypatch.setattr("wvl.media.decoders.Decoders.run", lambda *_, **__: pytest.fail("decoded"))
    (tmp_path / "in").rename(tmp_path / "moved")
    assert "Failed: 0" in wvl("evaluate", tmp_path / "moved", "--out", tmp_path / "out")


def test_a_killed_run_resumes_with_no_row_lost_or_doubled(wvl, tmp_path, monkeypatch):
    pd.DataFrame({"text": [f"halo {n}" for n in range(1500)]}).to_csv(
        tmp_path / "a.csv", index=False
    )
    arguments = ["predict", tmp_path / "a.csv", "--out", tmp_path / "b.csv"]
    with subprocess.Popen([sys.executable, "-m", "wvl", *arguments]) as run:
        while len(list(tmp_path.glob("b.csv.unfinished/*"))) < 2 and run.poll() is None:
            time.sleep(0.01)
        run.kill()
    assert not (tmp_path / "b.csv").exists()

    scored, score = [], Analyzer.score
    monkeypatch.setattr(
        Analyzer, "score", lambda a, posts, p: scored.extend(posts) or score(a, posts, p)
    )
    wvl(*arguments)
    assert list(pd.read_csv(tmp_path / "b.csv").id) == list(range(1, 1501))
    assert 0 < len(scored) <= 1500 - BATCH
    assert sorted(path.name for path in tmp_path.glob("b.*")) == ["b.csv"]


def test_another_models_predictions_open(tmp_path):
    (tmp_path / "predictions.csv").write_text(
        "id,text,label,predicted,p_toxic,p_neutral,p_non_toxic\n"
        "a,halo kawan,Non toxic,toxic,0.9,0,0.1\nb,hai,toxic,TOXIC,0.8,0.1,0.1\n"
    )
    workspace = Workspace(Library([tmp_path]))
    assert 'data-count="1"' in draw(workspace, "?view=matrix").html
    assert "halo kawan" in draw(workspace, "?view=failures").html


def test_the_tutorials_commands_run(wvl, tmp_path, monkeypatch):
    tutorial = (ROOT / "docs" / "own-data.md").read_text("utf-8").split("\n## ")[1]
    commands = [
        shlex.split(line, True) for line in tutorial.splitlines() if line.startswith("wvl ")
    ]
    (tmp_path / "docs").mkdir()
    shutil.copy(ROOT / "docs" / "komentar.csv", tmp_path / "docs")
    monkeypatch.chdir(tmp_path)
    opened = []
    monkeypatch.setattr(
        "wvl.ui.app.launch", lambda _, results, *rest: opened.append(Library(results))
    )
    for command in commands:
        assert not wvl(*command[1:]).startswith("Error"), command
    assert len(commands) > 3
    assert opened[-1].run("").manifest.title == "komentar.csv, trained"
    assert 'class="matrix"' in draw(Workspace(opened[-1]), "?view=matrix").html


def test_a_clip_that_was_read_only_in_part_is_named(wvl, tmp_path):
    clip = write_clip(tmp_path / "a.mp4", [card("", paper=(n, 0, 0)) for n in range(200)])
    clip.write_bytes(clip.read_bytes()[: clip.stat().st_size * 2 // 3])
    assert "a.mp4: The video decodes only to" in wvl(
        "evaluate", tmp_path, "--out", tmp_path / "out"
    )
    assert "decodes only to" in draw(Workspace(Library([tmp_path / "out"])), "?view=failures").html
