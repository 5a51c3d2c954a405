"""Uploads to, and downloads from, a stand-in for the Hub."""

import io
import json
import shutil
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import ROOT
from huggingface_hub import SpaceCard
from made import card, result_folder
from servers import Handler, serving_http

from wvl import InputError
from wvl.media.image import is_picture
from wvl.model.checkpoint import Checkpoint
from wvl.model.config import COMPACT
from wvl.publish.space import front_matter
from wvl.tables.opening import open_table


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
    np.save(run / "embeddings.npy", np.ones((1, 2)))
    listed = wvl("deploy", "me/demo", "--results", run, "--dry-run").split()
    assert hub == {}
    assert "Deployed" in wvl("deploy", "me/demo", "--results", run)
    space, files = hub["me/demo"], hub["me/demo"]["files"]
    assert (space["private"], space["sdk"], space["hardware"]) == (True, "gradio", "zero-a10g")
    assert sorted(listed) == sorted(files)
    assert {"app.py", "checkpoint/model.safetensors", "results/my-run/predictions.csv"} < set(files)
    shipped = [*(ROOT / "wvl").rglob("*.*"), *(ROOT / "analysis").rglob("*.*")]
    needed = [path for path in shipped if path.suffix not in (".pyc", ".md")]
    assert {path.relative_to(ROOT).as_posix() for path in needed} - set(files) == set()
    assert "results/my-run/embeddings.npy" in files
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
    assert readme.startswith(front_matter(COMPACT))
    settings = SpaceCard(readme).data
    assert len(settings["short_description"]) <= 60
    assert len(settings["preload_from_hub"]) == 4


def picture():
    file = io.BytesIO()
    card("halo").save(file, "PNG")
    return file.getvalue()


def parquet(classes=("non-toxic", "toxic"), **columns):
    features = {"label": {"names": list(classes), "_type": "ClassLabel"}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    file = io.BytesIO()
    pq.write_table(pa.table(columns, metadata=metadata), file)
    return file.getvalue()


def publish(hub, files):
    hub["me/posts"] = {"private": False, "files": files}


def rows(name, *columns):
    return sorted(open_table(name).read()[list(columns)].to_numpy().tolist())


def test_a_hub_data_set_is_a_table(hub):
    image = [{"bytes": picture(), "path": None}, None]
    publish(
        hub,
        {
            "semeval2019/train-0.parquet": parquet(text=["a", "b"], label=[1, 0], image=image),
            "semeval2019/test.csv": b"text,label\nNA,netral\n",
        },
    )
    assert rows("me/posts", "text", "split", "label") == [
        ["NA", "test", "neutral"],
        ["a", "train", "toxic"],
        ["b", "train", "non-toxic"],
    ]
    assert is_picture(Path(rows("me/posts", "text", "image")[1][1]))
    assert rows("me/posts/semeval2019/test", "text") == [["NA"]]
    with pytest.raises(InputError, match="Hub data set"):
        open_table("me/none")


def test_configurations_stay_apart(hub):
    configs = [
        {"config_name": name, "data_files": [{"split": "validation", "path": f"{name}/part-*"}]}
        for name in ("id", "en")
    ]
    files = {f"{name}/part-0.parquet": parquet(text=[name], label=[-1]) for name in ("id", "en")}
    publish(hub, files | {"README.md": f"---\nconfigs: {json.dumps(configs)}\n---\n".encode()})
    with pytest.raises(InputError, match=r"configurations: id, en.*me/posts/id"):
        open_table("me/posts")
    assert rows("me/posts/en", "text", "split", "label") == [["en", "validation", ""]]
    assert rows("me/posts/id/part-0", "text") == [["id"]]


def test_image_folders_keep_their_pictures_and_labels(hub, tmp_path):
    names = ["train/toxic/a.png", "test/neutral/a.png"]
    expected = [["test", "neutral"], ["train", "toxic"]]
    described = {name: picture() for name in ("train/a.png", "test/a.png")} | {
        "train/metadata.csv": b"file_name,label\na.png,toxic\n",
        "test/metadata.jsonl": b'{"file_name": "a.png", "label": "neutral"}\n',
    }
    zipped = {}
    for split in ("train", "test"):
        file = io.BytesIO()
        with ZipFile(file, "w") as archive:
            archive.writestr("toxic/a.png" if split == "train" else "neutral/a.png", picture())
        zipped[f"{split}.zip"] = file.getvalue()
    for name, content in described.items():
        (tmp_path / "local" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "local" / name).write_bytes(content)
    assert rows(tmp_path / "local", "split", "label") == expected
    for files in (dict.fromkeys(names, picture()), described, zipped):
        publish(hub, files)
        assert rows("me/posts", "split", "label") == expected
        assert all(is_picture(Path(file)) for (file,) in rows("me/posts", "image"))


def test_a_broken_or_gated_data_set_gets_a_plain_message(hub, monkeypatch):
    publish(hub, {"train.parquet": b"<html>Sign in</html>"})
    with pytest.raises(InputError, match="could not be read as a data set"):
        open_table("me/posts")

    class Gated(Handler):
        def do_GET(self):
            self.answer({"error": "gated"}, 403, X_Error_Code="GatedRepo")

    with serving_http(Gated) as server:
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", address)
        with pytest.raises(InputError, match="gated data set"):
            open_table("me/gated")
