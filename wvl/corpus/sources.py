"""The public data sets, each read into a post table whose labels are ours.

A reader takes the data set's folder. `split` is filled where the authors published one.
"""

import ast
import html
import json
import re
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from wvl.errors import InputError
from wvl.labels import FLAGGED, NEUTRAL, NON_TOXIC, NOT_TOXIC, TOXIC

COLUMNS = ["id", "source", "split", "label", "text", "image", "image_text", "speech"]


def _csv(path: Path, sep: str = ",", names: list[str] | None = None) -> pd.DataFrame:
    return pd.read_csv(path, sep=sep, names=names, dtype=str, keep_default_na=False)


def _ibrohim(folder: Path) -> pd.DataFrame:
    rows = pd.read_csv(folder / "re_dataset.csv", encoding="latin-1")
    # Placeholders, escaped bytes and the closing quote tell how a tweet was collected, and with
    # that its label.
    artefacts = r"\\x\w{0,2}|\\n|\\|[^\x00-\x7f]+\?*|\b(?:USER|URL|RT)\b|'\s*$"
    text = rows.Tweet.map(lambda tweet: html.unescape(re.sub(artefacts, " ", tweet)))
    label = rows.Abusive.map({0: NON_TOXIC, 1: NEUTRAL}).mask(rows.HS == 1, TOXIC)
    return pd.DataFrame({"text": text, "label": label})


def _indodiscourse(folder: Path) -> pd.DataFrame:
    rows = pd.concat([_csv(folder / f"{name}_metadata.csv") for name in ("val", "test")])
    rows = rows[rows.source_dataset.str.startswith("indotoxic")]

    def label(votes: str) -> str:
        lead = votes.count("1") - votes.count("0")
        return TOXIC if lead > 0 else FLAGGED if lead == 0 else NON_TOXIC

    return pd.DataFrame({"text": rows.text, "label": rows.original_cyberbullying_type.map(label)})


def _indomeme(folder: Path) -> pd.DataFrame:
    rows = pd.concat([_csv(folder / f"{s}.csv").assign(split=s) for s in ("train", "test")])
    label = rows.appropriate_final.map({"appropriate": NON_TOXIC, "inappropriate": NEUTRAL})
    label = label.mask(rows.hate_final == "hate", TOXIC)
    files = {path.name: str(path.resolve()) for path in folder.glob("images/*")}
    # `picture` is for people to look at. The model is trained and scored on the words alone.
    picture = rows.image_path.map(lambda name: files.get(name, ""))
    return pd.DataFrame(
        {"image_text": rows.ocr, "label": label, "split": rows.split, "picture": picture}
    )


def _smsa(folder: Path) -> pd.DataFrame:
    rows = pd.concat(
        _csv(folder / f"{name}_preprocess.tsv", "\t", ["text", "sentiment"]).assign(split=split)
        for name, split in {"train": "train", "valid": "val", "test": "test"}.items()
    )
    return rows[rows.sentiment != "negative"].drop(columns="sentiment").assign(label=NON_TOXIC)


def _harmeme(folder: Path) -> pd.DataFrame:
    rows = pd.concat(
        pd.read_json(folder / f"{split}.jsonl", lines=True).assign(split=split)
        for split in ("train", "val", "test")
    )
    files = {path.stem: str(path.resolve()) for path in folder.glob("images/*")}
    labels = {"very harmful": TOXIC, "somewhat harmful": FLAGGED, "not harmful": NON_TOXIC}
    return pd.DataFrame(
        {
            "id": rows.id,
            "image": rows.image.map(lambda name: files.get(Path(name).stem, "")),
            "image_text": rows.text,
            "label": rows.labels.str[0].map(labels),
            "split": rows.split,
        }
    )


def _davidson(folder: Path) -> pd.DataFrame:
    rows = _csv(folder / "labeled_data.csv")
    text = rows.tweet.map(html.unescape).str.replace(r"\bRT\b", " ", regex=True)
    label = rows["class"].map({"0": TOXIC, "1": FLAGGED, "2": NON_TOXIC})
    return pd.DataFrame({"text": text, "label": label})


def _toxic_spans(folder: Path) -> pd.DataFrame:
    rows = pd.concat([_csv(folder / f"tsd_{s}.csv").assign(split=s) for s in ("train", "test")])
    return rows.assign(label=FLAGGED, spans=rows.spans.map(ast.literal_eval))


def _wiki_talk(folder: Path) -> pd.DataFrame:
    rows = _csv(folder / "gn.csv")
    return pd.DataFrame(
        {"text": rows.text, "label": rows.label.map({"0": NON_TOXIC, "1": FLAGGED})}
    )


def _xflickrco(folder: Path) -> pd.DataFrame:
    rows = pd.read_json(folder / "captions.jsonl", lines=True)
    image = rows.image.map(lambda name: str(folder.resolve() / name))
    return pd.DataFrame({"image": image, "label": NON_TOXIC, "captions": rows.captions_en})


def _probe(folder: Path) -> pd.DataFrame:
    return _csv(folder / "netifier.csv")


def _jigsaw(folder: Path) -> pd.DataFrame:
    rows = pd.concat([_csv(folder / name) for name in ("test_examples.csv", "train.csv")])
    label = rows.toxic.map({"0": NON_TOXIC, "1": FLAGGED})
    return pd.DataFrame({"text": rows.comment_text, "label": label})


def _hatecheck(folder: Path) -> pd.DataFrame:
    rows = _csv(folder / "test_suite_cases.csv")
    # The authors' two classes are kept, though a few non-hateful cases abuse an individual.
    label = rows.label_gold.map({"hateful": TOXIC, "non-hateful": NOT_TOXIC})
    slices = rows[["functionality", "target_ident"]]
    return slices.assign(text=rows.test_case, label=label, group=rows.templ_id)


def _multihateclip(folder: Path) -> pd.DataFrame:
    rows = pd.concat([_csv(folder / f"{name}.tsv", "\t") for name in ("train", "valid", "test")])
    words = json.loads((folder / "text.json").read_text(encoding="utf-8"))
    rows = rows[rows.Video_ID.isin(words)]
    labels = {"Hateful": TOXIC, "Offensive": FLAGGED, "Normal": NON_TOXIC}
    return pd.DataFrame(
        {
            "id": rows.Video_ID,
            "text": rows.Video_ID.map(lambda video: words[video]["title"]),
            "speech": rows.Video_ID.map(lambda video: words[video]["transcript"]),
            "label": rows.Majority_Voting.map(labels),
        }
    ).dropna(subset="label")


Reader = Callable[[Path], pd.DataFrame]
TRAINING_SOURCES: dict[str, Reader] = {
    "ibrohim2019": _ibrohim,
    "indodiscourse": _indodiscourse,
    "indomeme": _indomeme,
    "smsa": _smsa,
    "harmeme": _harmeme,
    "davidson": _davidson,
    "toxic-spans": _toxic_spans,
    "wiki-talk": _wiki_talk,
    "xflickrco": _xflickrco,
}
EVALUATION_SOURCES: dict[str, Reader] = {
    "probe": _probe,
    "jigsaw-sample": _jigsaw,
    "hatecheck": _hatecheck,
    "multihateclip": _multihateclip,
}
OPTIONAL_SOURCES = {"xflickrco", "probe"}  # assembled copies, with no address to download from


def load_source(name: str, data: Path) -> pd.DataFrame:
    """One data set from its folder under `data`; no rows if it is optional and absent."""
    if name in OPTIONAL_SOURCES and not (data / name).is_dir():
        return pd.DataFrame(columns=COLUMNS, dtype=str)
    try:
        rows = (TRAINING_SOURCES | EVALUATION_SOURCES)[name](data / name).reset_index(drop=True)
    except FileNotFoundError as error:
        raise InputError(
            f"The data set {name} lacks {error.filename}. Run `wvl data get`."
        ) from error
    rows = rows.assign(id=[f"{name}-{key}" for key in rows.get("id", rows.index)], source=name)
    return rows.assign(**{c: rows[c].fillna("") if c in rows else "" for c in COLUMNS})
