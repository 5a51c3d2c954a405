import hashlib
import random
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pandas as pd
import pytest
import torch
from made import WIDTH, passage

from wvl import InputError
from wvl.corpus import download
from wvl.corpus.merge import assign_splits, drop_duplicates, drop_near_copies, load_corpus
from wvl.corpus.slots import fill_slots
from wvl.corpus.sources import load_source
from wvl.corpus.written import load_written
from wvl.labels import LABELS
from wvl.media.text import text_key
from wvl.paths import shipped
from wvl.tables.splits import folds_of, groups_of
from wvl.training.compose import Composer
from wvl.training.pictures import Pictures


def rows_of(texts, **columns):
    return pd.DataFrame(
        {"words": texts, "image": "", "source": "a", "split": "", "label": "toxic", "released": ""}
        | columns
    )


def test_the_split_is_stratified_and_does_not_depend_on_row_order():
    rows = drop_duplicates(
        rows_of([f"post {n}" for n in range(300)], label=["toxic", "toxic", "neutral"] * 100)
    )
    split = assign_splits(rows)
    assert split.groupby("label").split.value_counts().to_dict() == {
        (label, name): count * scale
        for label, scale in [("toxic", 2), ("neutral", 1)]
        for name, count in [("train", 70), ("val", 15), ("test", 15)]
    }
    assert assign_splits(rows[::-1]).sort_index().equals(split)


def test_of_two_copies_the_official_test_post_stays():
    rows = rows_of(
        ["Halo @a, DUNIA!", "halo dunia http://x.example", "lain"],
        source=["a", "b", "b"],
        split=["", "test", "train"],
    )
    assert list(drop_duplicates(rows).index) == [1, 2]


def test_of_near_copies_the_held_out_one_stays_unless_the_other_was_trained_on():
    texts = [
        f"{word} " + " ".join(f"{word}{n}" for n in range(12)) for word in ("abu", "biru", "cat")
    ]
    rows = rows_of(
        [texts[0], texts[0] + " lagi", texts[1], texts[1] + " lagi", texts[2], "lain sekali"],
        split=["test", "train", "test", "train", "train", "train"],
        released=["", "", "test", "train", "", ""],
        language="id",
        key="",
    )
    assert list(drop_near_copies(rows, [texts[2] + " juga"]).index) == [0, 3, 5]


def test_the_real_corpus_leaks_nothing(public_data):
    corpus = load_corpus(public_data)
    assert corpus.key[corpus.key != ""].is_unique
    assert corpus.picture[corpus.picture != ""].is_unique
    tests = [
        pd.read_csv(shipped("examples") / name).text.dropna()
        for name in ("behaviour.csv", "posts.csv")
    ]
    tests += [
        load_source(name, public_data).text for name in ("probe", "hatecheck", "jigsaw-sample")
    ]
    assert not set(corpus.key[corpus.split != "test"]) & set(pd.concat(tests).map(text_key)) - {""}
    assert not corpus.words[corpus.source == "ibrohim2019"].str.contains(r"\\x|'$").any()
    assert set(corpus.split[corpus.for_fusion]) == {"train"}
    assert set(corpus.released[corpus.split == "test"]) == {"", "test"}
    assert set(corpus.released[corpus.for_fusion]) == {"", "fusion"}


def test_no_placeholder_is_left_in_ibrohim(public_data):
    assert (
        not load_source("ibrohim2019", public_data).text.str.contains(r"\b(?:USER|URL|RT)\b").any()
    )


def test_written_posts_have_our_labels_and_slots_that_fill():
    rows = load_written()
    assert set(rows.label) == set(LABELS)
    assert not any(
        "{" in fill_slots(row.text, row.language, random.Random(0)) for row in rows.itertuples()
    )


def test_neither_a_modality_nor_a_kind_of_picture_tells_the_label():
    parts = [("a", "", label) for label in LABELS] + [
        ("wordings", k, "non-toxic") for k in ("likeness", "beside", "overlay")
    ]
    parts += [("harmeme", "", "toxic")] * 7 + [("harmeme", "", "non-toxic")] * 13
    rows = pd.DataFrame(parts, columns=["source", "kind", "label"])
    rows["id"] = "meme-" + rows.index.astype(str)
    pictures = [(key, "meme", False, []) for key in rows.id[rows.source == "harmeme"]]
    pictures += [
        (f"{k}-{u}", k, u, []) for k in ("photo", "drawn", "small photo") for u in (True, False)
    ]
    table = pd.DataFrame(pictures, columns=["id", "kind", "unflattering", "captions"])
    composer = Composer(
        rows,
        {key: passage() for key in rows.id},
        Pictures(table, torch.randn(len(table), 50, WIDTH)),
        4,
    )
    samples = composer.draw(30_000, random.Random(0))
    flagged = pd.Series([sample.label != "non-toxic" for sample in samples])
    facts = [
        [modality in sample.features for sample in samples]
        for modality in ("text", "image", "video")
    ]
    facts.append([sample.parts.get("image", "none").split("-")[0] for sample in samples])
    for fact in facts:
        assert (flagged.groupby(pd.Series(fact)).mean() - flagged.mean()).abs().max() < 0.04


def test_folds_cover_every_post_once_and_never_part_a_group():
    rows = pd.DataFrame({"label": list(LABELS) * 20, "group": [str(n // 4) for n in range(60)]})
    folds = folds_of(rows, 5, groups_of(rows))
    assert sorted(at for fold in folds for at in fold) == list(range(60))
    assert sum(rows.group[fold].nunique() for fold in folds) == 15


CONTENT = b"Tweet,HS,Abusive\n" + b"halo semua,0,0\n" * 500


@pytest.fixture
def server(monkeypatch):
    """Serves a stand-in for Ibrohim's file. `server.body` is what it really sends."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.requests += 1
            self.send_response(200)
            self.send_header("Content-Length", str(len(CONTENT)))
            self.end_headers()
            self.wfile.write(self.server.body)

    with HTTPServer(("127.0.0.1", 0), Handler) as served:
        served.body, served.requests = CONTENT, 0
        threading.Thread(target=served.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("WVL_DATA_URL", f"http://127.0.0.1:{served.server_port}")
        file = {
            "name": "re_dataset.csv",
            "address": "a/b",
            "sha256": hashlib.sha256(CONTENT).hexdigest(),
        }
        monkeypatch.setitem(download.FILES, "ibrohim2019", [file])
        yield served
        served.shutdown()


@pytest.mark.parametrize(
    ("body", "cause"),
    [(CONTENT[:99], "could not be downloaded"), (CONTENT[::-1], "sha256")],
    ids=["cut", "changed"],
)
def test_a_bad_download_leaves_nothing_and_the_next_one_works(server, tmp_path, body, cause):
    server.body = body
    with pytest.raises(InputError, match=cause):
        download.fetch_text("ibrohim2019", tmp_path)
    assert list((tmp_path / "ibrohim2019").iterdir()) == []
    server.body = CONTENT
    download.fetch_text("ibrohim2019", tmp_path)
    download.fetch_text("ibrohim2019", tmp_path)
    assert (tmp_path / "ibrohim2019" / "re_dataset.csv").read_bytes() == CONTENT
    assert server.requests == 2


def test_opening_a_public_run_downloads_its_posts(server):
    from wvl.explore.library import Library

    library = Library()
    posts, _ = library.posts(library.run("held-out"), "ibrohim2019")
    assert (set(posts.table.text), server.requests) == ({""}, 0)
    posts, problem = library.posts(library.run("held-out"), "ibrohim2019", download=True)
    assert (set(posts.table.text), problem) == ({"", "halo semua"}, "")


def test_a_local_copy_is_checked_against_the_pinned_hashes(public_data, tmp_path):
    download.copy_from(public_data, tmp_path / "a", ["hatecheck"])
    assert len(load_source("hatecheck", tmp_path / "a")) == 3728
    (tmp_path / "a" / "hatecheck" / "test_suite_cases.csv").write_text("changed")
    with pytest.raises(InputError, match="sha256"):
        download.copy_from(tmp_path / "a", tmp_path / "b", ["hatecheck"])
