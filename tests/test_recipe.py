"""The public recipe and the study from end to end, on tiny backbones and made-up data sets."""

import random
import shutil
from dataclasses import replace

import pandas as pd
import pytest
import torch
from made import card
from PIL import Image
from tiny import tiny_compact

from wvl import Analyzer, Post
from wvl.corpus import drawing, merge, sources
from wvl.corpus.slots import made_up_word
from wvl.corpus.written import load_written
from wvl.explore.library import Library
from wvl.model.checkpoint import Checkpoint
from wvl.study.build import STEPS, build
from wvl.study.context import Study
from wvl.training import public_texts, recipe
from wvl.views.tabs.reporting import row_links

pytestmark = pytest.mark.skipif(not shutil.which("espeak-ng"), reason="espeak-ng is not installed")
THREE, FLAGGED = ("toxic", "neutral", "non-toxic"), ("toxic|neutral", "non-toxic")
LABELS = {
    **dict.fromkeys(["ibrohim2019", "indomeme"], THREE),
    **dict.fromkeys(["codemixed", "group-tweets", "hatecheck"], ("toxic", "neutral|non-toxic")),
    **dict.fromkeys(["smsa", "informal", *sources.PHOTO_SOURCES], ("non-toxic",)),
    "toxic-spans": ("toxic|neutral",),
}
SIZES = {
    "results.intervals": {"RESAMPLES": 20},
    "training.recipe": {"EPOCH_POSTS": 64, "FROM_BACKBONE_EPOCHS": 1},
    "training.encoded_corpus": {"VALIDATION_POSTS": 40},
    "training.ngrams": {"BUCKETS": 4096},
    "training.public_texts": {"WORDINGS_DRAWS": 40},
    "training.teaching": {"PHRASES_A_NOUN": 1},
    "study.captions": {"CLIPS": 1},
    "study.crossmodal": dict.fromkeys(["PRINTED", "SHOWN", "SPOKEN", "SLIDES", "MARKED"], 1)
    | {"PAIRS_A_CELL": 5},
    "study.explanations": {"DELETION_POSTS": 2, "SPAN_POSTS": 2, "COMPOSED_POSTS": 5},
    "study.ocr": {"MEMES": 1},
    "study.pictures": {"REGION_POSTS": 2},
    "study.probes": {"TWEETS": 8},
    "study.reading": {"CLIPS": 1, "CUES": 1, "SECONDS": 2},
    "study.retraining": {"COMPOSED": 20, "EPOCH_POSTS": 32, "FOLDS": 2},
    "study.words": {"LONG_TEXTS": 2},
}


def made_up_source(name, folder):
    """A harmful post starts with "bodoh", and one that is toxic goes on with "kamu"."""
    folder.mkdir(parents=True)
    rng, labels, rows = random.Random(name), LABELS.get(name, FLAGGED), []
    has_pictures = name in (*sources.PHOTO_SOURCES, *sources.MEME_SOURCES)
    for number in range(14 if name in sources.PHOTO_SOURCES else 42):
        label = labels[number % len(labels)]
        start = "halo" if "non-toxic" in label else "bodoh" if label == "neutral" else "bodoh kamu"
        words = " ".join([start, *(made_up_word(rng) for _ in range(4)), "islam"])
        row = {"label": label, "split": ["train", "val", "test"][number // 6 % 3]}
        if has_pictures:
            row["image"] = str(folder / f"{number}.png")
            Image.new("RGB", (48, 48), tuple(rng.randbytes(3))).save(row["image"])
        if name in sources.PHOTO_SOURCES:
            thing = {"name": ["dog", "cat"][number % 2], "box": [0, 0, 0.5, 0.5]}
            row |= {"unflattering": number % 2 == 0, "objects": [thing], "captions": ["a pet"]}
        else:
            row["image_text" if has_pictures or name == "indomeme" else "text"] = words
        rows.append(row | {"spans": [0, 1, 2, 3, 4], "functionality": "", "target_ident": ""})
    table = pd.DataFrame(rows)
    return table.assign(group=table.index.astype(str)) if name == "hatecheck" else table


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """A folder with `data`, and our written posts, in a recipe that is cut down to seconds."""
    root = tmp_path_factory.mktemp("recipe")
    written = load_written().sample(frac=1, random_state=0)
    is_few = written.groupby(["source", "kind"]).cumcount() < 40
    written = written[is_few & ((written.source != "written") | (written.index % 4 == 0))]
    with pytest.MonkeyPatch.context() as patch:
        for readers in (sources.TRAINING_SOURCES, sources.EVALUATION_SOURCES):
            for name in readers:
                table = made_up_source(name, root / "data" / name)
                patch.setitem(readers, name, lambda _, table=table: table)
        for module, sizes in SIZES.items():
            for name, size in sizes.items():
                patch.setattr(f"wvl.{module}.{name}", size)
        for source in public_texts.DRAWS:
            patch.setitem(public_texts.DRAWS, source, (40, 40))
        for split, (_, *glyphs) in drawing.GLYPHS.items():
            patch.setitem(drawing.GLYPHS, split, (5, *glyphs))
        patch.setattr(merge, "load_written", lambda: written)
        patch.setattr(merge, "_released_split", lambda: {"none": "train"})
        patch.setattr("wvl.training.pictures.PICTURE_SIDE", 32)
        patch.setattr(recipe, "COMPACT", tiny_compact(root))
        patch.setattr(recipe, "ADAPTER", replace(recipe.ADAPTER, epochs=1))
        patch.setattr(recipe, "FUSION", replace(recipe.FUSION, epochs=1))
        recipe.train(root / "data", root / "checkpoint", root / "work", "cpu")
        yield root, written


def test_the_recipe_gives_a_checkpoint_with_taught_heads_that_has_learnt(small, tmp_path):
    root, _ = small
    analyzer = Analyzer.load(root / "checkpoint", "cpu")
    said = analyzer.predict(["bodoh kamu zzqa islam", "halo zzqa islam"]).predicted
    assert list(said) == ["toxic", "non-toxic"]
    card("").save(tmp_path / "a.png")
    meme = analyzer.analyze(Post(image=tmp_path / "a.png", image_text="lihat anjing ini"))
    assert meme.attention["image_text", "image"].lessons == ("names", "names", "subject", "names")


def test_the_recipe_resumes_only_while_the_labels_are_the_same(small, tmp_path, monkeypatch):
    root, written = small
    recipe.train(root / "data", tmp_path / "same", root / "work", "cpu")
    assert len(list(root.glob("work/recipe-*"))) == 1
    first, same = Checkpoint.load(root / "checkpoint"), Checkpoint.load(tmp_path / "same")
    torch.testing.assert_close(same.adapter, first.adapter)

    corpus = merge.load_corpus(root / "data").query("source == 'written' and split == 'train'")
    mistaken = written.id == corpus.id[(corpus.label == "toxic") & ~corpus.for_fusion].iloc[0]
    corrected = written.assign(label=written.label.mask(mistaken, "non-toxic"))
    monkeypatch.setattr(merge, "load_written", lambda: corrected)
    recipe.train(root / "data", tmp_path / "corrected", root / "work", "cpu")
    after = Checkpoint.load(tmp_path / "corrected")
    assert not torch.equal(after.adapter["pool.weight"], first.adapter["pool.weight"])


def test_the_study_writes_every_table_and_does_not_run_a_step_twice(
    small, tmp_path, monkeypatch, capsys
):
    root, _ = small
    examples = shutil.copytree(merge.shipped("examples"), tmp_path / "examples")
    posts = pd.read_csv(examples / "posts.csv")
    posts[posts.video.isna() & posts.image.isna()].to_csv(examples / "posts.csv", index=False)
    monkeypatch.setattr("wvl.study.quality.shipped", lambda name: examples)
    monkeypatch.setattr("wvl.study.captions._meteor", lambda: None)  # as without Java
    study = Study(Analyzer.load(root / "checkpoint", "cpu"), root / "data", root / "work", tmp_path)

    build(study)
    library = Library(study=tmp_path)
    assert {"quality", "attention", "pictures", "probes/harmeme/reliance"} <= set(library.reports)
    assert any(key.endswith("no-taught-heads") for key in library.runs)
    assert library.run("held-out").results.embeddings is not None
    for key, report in library.reports.items():
        assert [bool(link) for link in row_links(library, key)] == list(map(bool, report.links))

    capsys.readouterr()
    build(study)
    assert capsys.readouterr().out.count("is up to date") == len(STEPS) - 1
