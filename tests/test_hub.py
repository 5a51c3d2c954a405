"""Uploads to, and downloads from, a stand-in for the Hub."""

import io
import json
import shutil
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import ROOT
from huggingface_hub import SpaceCard
from made import card, result_folder

from wvl import InputError
from wvl.media.image import is_picture
from wvl.model.checkpoint import Checkpoint
from wvl.model.config import Config
from wvl.publish.space import front_matter
from wvl.tables.hub_datasets import locate
from wvl.tables.table import read_table


def test_a_pushed_checkpoint_is_private_has_a_card_and_loads_by_its_id(wvl, hub, tmp_path):
    shutil.copytree(ROOT / "checkpoint", tmp_path / "mine")
    result_folder(tmp_path / "mine" / "results", ["toxic"], ["toxic"])
    assert "Uploaded" in wvl("push", tmp_path / "mine", "me/mine")
    assert hub["me/mine"]["private"]
    assert sorted(hub["me/mine"]["files"]) == ["README.md", "config.json", "model.safetensors"]
    assert b'Analyzer.load("me/mine")' in hub["me/mine"]["files"]["README.md"]
    assert Checkpoint.load("me/mine").sha256 == Checkpoint.load().sha256


def test_a_space_gets_what_the_app_needs_and_nothing_of_the_users(wvl, hub, tmp_path):
    run = result_folder(
        tmp_path / "my run", ["toxic"], ["neutral"], image=[str(tmp_path / "a.jpg")]
    )
    for name in ("notes.jsonl", "reviews.jsonl", "labels.csv", ".env", "a.jpg"):
        (run / name).write_text("hf_not_a_real_token")
    listed = wvl("deploy", "me/demo", "--results", run, "--dry-run").split()
    assert hub == {}
    assert "Deployed" in wvl("deploy", "me/demo", "--results", run)
    space, files = hub["me/demo"], hub["me/demo"]["files"]
    assert (space["private"], space["sdk"], space["hardware"]) == (True, "gradio", "zero-a10g")
    assert sorted(listed) == sorted(files)
    assert {"app.py", "checkpoint/model.safetensors", "results/my-run/predictions.csv"} < set(files)
    assert not [name for name in files if name.startswith(("tests", "docs", "runs", "."))]
    for secret in (b"hf_not_a_real_token", str(tmp_path).encode()):
        assert not [name for name, content in files.items() if secret in content]

    wvl("deploy", "me/demo", "--hardware", "t4-small")
    assert space["hardware"] == "t4-small"
    assert not [name for name in files if name.startswith("results")]
    space["private"] = False
    assert "is public" in wvl("deploy", "me/demo")
    assert "no hardware" in wvl("deploy", "me/demo", "--hardware", "fast")


def test_the_repository_is_a_space_as_it_stands():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert readme.startswith(front_matter(Config()))
    settings = SpaceCard(readme).data
    assert len(settings["short_description"]) <= 60
    assert len(settings["preload_from_hub"]) == 4


def test_a_hub_data_set_is_a_table(hub):
    card("halo").save(picture := io.BytesIO(), "PNG")
    features = {"info": {"features": {"label": {"names": ["non-toxic", "toxic"]}}}}
    table = pa.table(
        {"text": ["a", "b"], "label": [1, 0], "image": [{"bytes": picture.getvalue()}, None]},
        metadata={"huggingface": json.dumps(features)},
    )
    pq.write_table(table, train := io.BytesIO())
    test = pd.DataFrame({"text": ["c"], "label": ["netral"]}).to_csv(index=False).encode()
    hub["me/posts"] = {
        "private": False,
        "files": {"data/train-0.parquet": train.getvalue(), "data/test.csv": test},
    }
    rows = read_table(locate("me/posts"))
    assert rows[["split", "text", "label"]].to_numpy().tolist() == [
        ["test", "c", "neutral"],
        ["train", "a", "toxic"],
        ["train", "b", "non-toxic"],
    ]
    assert is_picture(Path(rows.image[1]))
    assert list(read_table(locate("me/posts/data/test")).text) == ["c"]
    with pytest.raises(InputError, match="Hub data set"):
        locate("me/none")
