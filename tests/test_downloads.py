"""A download is stored only if it is what it should be, and a bad stored file is replaced."""

import io
import json
import re

import pytest
from made import card
from servers import Handler, serving_http

from wvl import InputError
from wvl.corpus import download
from wvl.corpus.sources import TRAINING_SOURCES, load_source

PAGE = b"<html><body>Sign in to this network</body></html>"


@pytest.fixture
def host(monkeypatch):
    """Answers every request with `host.body`, and keeps the paths in `host.asked`."""

    class Any(Handler):
        def do_GET(self):
            self.server.asked.append(self.path)
            self.answer(self.server.body)

    with serving_http(Any) as server:
        server.asked, server.body = [], PAGE
        monkeypatch.setenv("WVL_DATA_URL", f"http://127.0.0.1:{server.server_port}")
        yield server


def test_every_file_has_a_hash():
    for files in download.FILES.values():
        for file in files:
            assert re.fullmatch("[0-9a-f]{64}", file["sha256"])


def test_the_hashes_are_those_of_the_public_data(public_data):
    assert [name for name in download.FILES if not download.has_text(name, public_data)] == []


def test_a_web_page_is_not_stored_as_data(host, tmp_path):
    with pytest.raises(InputError, match="discarded"):
        download.fetch_text("harmeme", tmp_path)
    assert list((tmp_path / "harmeme").iterdir()) == []


def test_a_partly_known_file_may_have_more_posts_but_no_other_ones(
    host, public_data, tmp_path, monkeypatch
):
    monkeypatch.setitem(download.FILES, "harmeme", [download.FILES["harmeme"][1]])
    known = (public_data / "harmeme" / "val.jsonl").read_bytes()
    stored = tmp_path / "harmeme" / "val.jsonl"
    stored.parent.mkdir()
    stored.write_bytes(PAGE)
    for wrong in (known.replace(b"not harmful", b"very harmful", 1), known.split(b"\n", 1)[1]):
        host.body = wrong
        with pytest.raises(InputError, match="sha256"):
            download.fetch_text("harmeme", tmp_path)
    assert not download.has_text("harmeme", tmp_path)
    host.body = json.dumps({"id": "another"}).encode() + b"\n" + known
    download.fetch_text("harmeme", tmp_path)
    assert stored.read_bytes() == host.body


def test_only_a_picture_is_stored_as_one(host, tmp_path):
    images = tmp_path / "multioff" / "images"
    images.mkdir(parents=True)
    for file in download.FILES["multioff"]:
        (images.parent / file["name"]).write_text("image_name\na.png\nb.png\n")
    (images / "a.png").write_bytes(PAGE)
    missed = download.fetch_images("multioff", tmp_path)
    assert ["not a picture" in reason for reason in missed] == [True, True]
    assert [path.name for path in images.iterdir()] == ["a.png"]
    picture = io.BytesIO()
    card("halo").save(picture, "PNG")
    host.body = picture.getvalue()
    assert download.fetch_images("multioff", tmp_path) == []
    assert {path.read_bytes() for path in images.iterdir()} == {host.body}
    assert host.asked[-1].endswith("/Dataset/Labelled%20Images/b.png")


def test_pictures_are_fetched_from_the_addresses_in_the_data_set(host, tmp_path):
    picture = io.BytesIO()
    card("halo").save(picture, "JPEG")
    host.body = picture.getvalue()
    (tmp_path / "indomeme").mkdir()
    for name in ("train", "test"):
        row = f"http://127.0.0.1:{host.server_port}/x,../{name}.jpg"
        (tmp_path / "indomeme" / f"{name}.csv").write_text(f"image_url,image_path\n{row}\n")
    assert download.fetch_images("indomeme", tmp_path) == []
    stored = sorted(path.name for path in tmp_path.glob("indomeme/images/*"))
    assert stored == ["test.jpg", "train.jpg"]


def test_one_posts_picture_is_the_one_that_the_corpus_has(host, public_data):
    for source in ("harmeme", "multioff"):
        if source in TRAINING_SOURCES:
            post = load_source(source, public_data).iloc[-1]
            assert download.fetch_picture(source, post.id, public_data).samefile(post.image)
    assert host.asked == []
