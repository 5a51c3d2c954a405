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

from wvl.corpus import photos
from wvl.errors import InputError
from wvl.labels import FLAGGED, NEUTRAL, NON_TOXIC, NOT_TOXIC, TOXIC
from wvl.media.text import text_key

COLUMNS = ["id", "source", "split", "label", "text", "image", "image_text", "speech"]
_ESCAPES = r"\\x\w{0,2}|\\n|\\|[^\x00-\x7f]+\?*|'\s*$"
_PLACEHOLDERS = r"(?:\bRT)?(?:USER)+\b|\b(?:URL|RT)\b|\[(?:USERNAME|URL|SENSITIVE-NO)\]|xxx\w+xxx"
_HATE = {"hate": TOXIC, "not hate": NOT_TOXIC}


def _csv(path: Path, sep: str = ",", names: list[str] | None = None) -> pd.DataFrame:
    return pd.read_csv(path, sep=sep, names=names, dtype=str, keep_default_na=False)


def _without_placeholders(texts: "pd.Series[str]") -> "pd.Series[str]":
    return texts.map(lambda text: re.sub(_PLACEHOLDERS, " ", text))


def _without_artefacts(tweets: "pd.Series[str]") -> "pd.Series[str]":
    """Escaped bytes, the closing quote and placeholders tell how a tweet was collected, and with
    that its label. The escapes go first, since a placeholder may directly follow one.
    """
    unescaped = tweets.map(lambda tweet: html.unescape(re.sub(_ESCAPES, " ", tweet)))
    return _without_placeholders(unescaped)


def _ibrohim(folder: Path) -> pd.DataFrame:
    rows = pd.read_csv(folder / "re_dataset.csv", encoding="latin-1")
    label = rows.Abusive.map({0: NON_TOXIC, 1: NEUTRAL}).mask(rows.HS == 1, TOXIC)
    return pd.DataFrame({"text": _without_artefacts(rows.Tweet), "label": label})


def _codemixed(folder: Path) -> pd.DataFrame:
    tables = []
    for language in ("indojawa", "indosunda"):
        rows = _csv(folder / f"codemixed_{language}_final.csv")
        test = _csv(folder / f"test-codemixed-{language}.tsv", "\t")
        tested = rows.tweet.map(text_key).isin(test.tweet.map(text_key))
        tables.append(rows.assign(split=tested.map({True: "test", False: "train"})))
    rows = pd.concat(tables)
    text, label = _without_placeholders(rows.tweet), rows.anotasi_final.map(_HATE)
    return pd.DataFrame({"text": text, "label": label, "split": rows.split})


def _group_tweets(folder: Path) -> pd.DataFrame:
    rows = _csv(folder / "multimodal_tweets_dataset.csv")
    agreed = rows[rows.groupby("tweet_text").anotasi.transform("nunique") == 1]
    return pd.DataFrame({"text": agreed.tweet_text, "label": agreed.anotasi.map(_HATE)})


def _tiktok(folder: Path) -> pd.DataFrame:
    rows = _csv(folder / "comments.csv")
    label = rows.Label.map({"0": NON_TOXIC, "1": FLAGGED})
    return pd.DataFrame({"text": rows.Text, "label": label})


def _game_chat(folder: Path) -> pd.DataFrame:
    rows = _csv(folder / "indonesian_chat.csv")
    label = (rows.label == "neutral").map({True: NON_TOXIC, False: FLAGGED})
    text = rows.chat.str.replace(r"\b(?:user|url|rt|x[0-9a-f]{1,2})\b", " ", regex=True)
    return pd.DataFrame({"text": text, "label": label})


def _regional(folder: Path) -> pd.DataFrame:
    rows = pd.concat([_csv(folder / f"{name}.csv") for name in ("Javanese", "Sundanese")])
    label = rows.uk.map({"0": NON_TOXIC, "1": NEUTRAL}).mask(rows.hs == "1", TOXIC)
    return pd.DataFrame({"text": _without_artefacts(rows.isi_tweet), "label": label})


def _informal(folder: Path) -> pd.DataFrame:
    """Nobody labelled these for toxicity. Without the angry ones, they are taken as harmless."""
    tweets, reviews = _csv(folder / "emotion.csv"), _csv(folder / "prdect.csv")
    texts = [
        *tweets.tweet[tweets.label != "anger"],
        *reviews["Customer Review"][reviews.Emotion != "Anger"],
        *(folder / "stif-train.inf").read_text(encoding="utf-8").splitlines(),
    ]
    return pd.DataFrame({"text": _without_placeholders(pd.Series(texts)), "label": NON_TOXIC})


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


def _pictures_named(names: "pd.Series[str]", folder: Path) -> "pd.Series[str]":
    """Matched by stem, since a copy may have converted them. Empty where the file is absent."""
    files = {path.stem: str(path.resolve()) for path in folder.glob("images/*")}
    return names.map(lambda name: files.get(Path(name).stem, ""))


def _multioff(folder: Path) -> pd.DataFrame:
    """The authors' test split is left alone, so their validation split is our test."""
    files = {"train": "Training_meme_dataset.csv", "test": "Validation_meme_dataset.csv"}
    rows = pd.concat(_csv(folder / name).assign(split=split) for split, name in files.items())
    return pd.DataFrame(
        {
            "image": _pictures_named(rows.image_name, folder),
            "image_text": rows.sentence,
            "label": (rows.label == "offensive").map({True: FLAGGED, False: NON_TOXIC}),
            "split": rows.split,
        }
    )


def _harmeme(folder: Path) -> pd.DataFrame:
    rows = pd.concat(
        pd.read_json(folder / f"{split}.jsonl", lines=True).assign(split=split)
        for split in ("train", "val", "test")
    )
    labels = {"very harmful": TOXIC, "somewhat harmful": FLAGGED, "not harmful": NON_TOXIC}
    return pd.DataFrame(
        {
            "id": rows.id,
            "image": _pictures_named(rows.image, folder),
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
    "xflickrco": photos.xflickrco,
    "codemixed": _codemixed,
    "group-tweets": _group_tweets,
    "tiktok": _tiktok,
    "game-chat": _game_chat,
    "regional": _regional,
    "informal": _informal,
    "multioff": _multioff,
    "coco": photos.coco,
    "imagenet": photos.imagenet,
    "tiny-imagenet": photos.imagenet,
}
EVALUATION_SOURCES: dict[str, Reader] = {
    "probe": _probe,
    "jigsaw-sample": _jigsaw,
    "hatecheck": _hatecheck,
    "multihateclip": _multihateclip,
}
MEME_SOURCES = ["harmeme", "multioff"]
PHOTO_SOURCES = ["xflickrco", "coco", "imagenet", "tiny-imagenet"]
OPTIONAL_SOURCES = {*PHOTO_SOURCES, "probe"}  # assembled copies, with no address to download from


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
