"""The checkpoint on held-out, outside and synthetic posts, beside TF-IDF."""

import random
from pathlib import Path

import numpy as np
import pandas as pd
from tqdm import tqdm

from wvl.corpus.merge import filled
from wvl.corpus.sources import PHOTO_SOURCES, load_source
from wvl.evaluation.evaluate import all_words
from wvl.evaluation.scoring import Scorer
from wvl.explore.library import Library
from wvl.explore.review.queue import REVIEW_SHARE, queue_order
from wvl.labels import PROBABILITY_COLUMNS, TOXIC
from wvl.paths import shipped
from wvl.predictions import with_inputs
from wvl.results import baselines
from wvl.results.embeddings import unpacked, write_embeddings
from wvl.results.metrics import METRIC_NAMES, Estimate, Task, estimates, score, share
from wvl.results.reports import Cell, Report
from wvl.results.runs import Manifest, read_predictions, write_run
from wvl.results.summary import overview, read_metrics, write_summary
from wvl.study.context import Study
from wvl.tables.splits import groups_of
from wvl.tables.table import read_table, records_of

OUTSIDE = ["jigsaw-sample", "hatecheck", "multihateclip"]
SAMPLED = ["davidson", "toxic-spans", "wiki-talk", "informal", "game-chat", "regional"]
SAMPLE = 200  # test posts of each of those; the other sources are scored whole
QUEUED = [
    *(("held-out", source) for source in ("ibrohim2019", "indodiscourse", "indomeme", "harmeme")),
    *(("outside", source) for source in ("jigsaw-sample", "multihateclip")),
]
FIELDS = ["id", "label", "source", "text", "image", "image_text", "speech"]
RUNS = {
    "examples": (
        "Our examples (synthetic)",
        "Posts that a model wrote and labelled, with drawn media. Never trained on.",
    ),
    "behaviour": (
        "Plain cases (synthetic)",
        "Short texts that a model wrote and labelled, by kind. Never trained on.",
    ),
    "held-out": (
        "Public data: test splits",
        "Real posts held out from the training sources, with each source's own labels. Those of "
        "`informal` and `smsa` are taken as harmless, from their emotion or sentiment.",
    ),
    "outside": (
        "Public data: other sources",
        "Real posts and test cases from sources that were never trained on.",
    ),
}
# A title, then the run, the source, the task and the metric.
HEADLINES: list[tuple[str, str, str, Task, str]] = [
    ("Ibrohim, three classes", "held-out", "ibrohim2019", "three classes", "macro_f1"),
    ("Ibrohim, flagged or clean", "held-out", "ibrohim2019", "flagged or clean", "macro_f1"),
    ("INDOMEME from its OCR text, hate or not", "held-out", "indomeme", "toxic or not", "macro_f1"),
    ("IndoDiscourse, flagged or clean", "held-out", "indodiscourse", "flagged or clean", "roc_auc"),
    ("HarMeme with pixels, harmful or not", "held-out", "harmeme", "flagged or clean", "roc_auc"),
    (
        "MultiOFF with pixels, offensive or not",
        "held-out",
        "multioff",
        "flagged or clean",
        "roc_auc",
    ),
    ("TikTok comments, bullying or not", "held-out", "tiktok", "flagged or clean", "roc_auc"),
    ("Code-mixed tweets, hate or not", "held-out", "codemixed", "toxic or not", "roc_auc"),
    ("Tweets on groups, hate or not", "held-out", "group-tweets", "toxic or not", "roc_auc"),
    ("Davidson, flagged or clean", "held-out", "davidson", "flagged or clean", "roc_auc"),
    ("Whole test split, flagged or clean", "held-out", "", "flagged or clean", "calibration_error"),
    ("Ibrohim, three classes", "held-out", "ibrohim2019", "three classes", "calibration_error"),
    ("Jigsaw sample", "outside", "jigsaw-sample", "flagged or clean", "roc_auc"),
    ("HateCheck, by P(toxic)", "outside", "hatecheck", "toxic or not", "roc_auc"),
    ("MultiHateClip, offensive or not", "outside", "multihateclip", "flagged or clean", "macro_f1"),
    ("Our examples (synthetic), three classes", "examples", "", "three classes", "macro_f1"),
]


def tables(study: Study) -> dict[str, pd.DataFrame]:
    test = study.corpus[study.corpus.split == "test"]
    test = test[~test.source.isin(["wordings", *PHOTO_SOURCES])]
    shuffled = test[test.source.isin(SAMPLED)].sample(frac=1, random_state=0)
    surplus = shuffled[shuffled.groupby("source").cumcount() >= SAMPLE]
    outside = pd.concat([load_source(name, study.data) for name in OUTSIDE], ignore_index=True)
    return {
        "examples": read_table(shipped("examples") / "posts.csv"),
        "behaviour": read_table(shipped("examples") / "behaviour.csv"),
        "held-out": test.drop(index=surplus.index)[FIELDS],
        "outside": outside[[*FIELDS, "group", "functionality", "target_ident"]].fillna(""),
    }


def run(study: Study) -> None:
    posts = {name: table.reset_index(drop=True) for name, table in tables(study).items()}
    scored = {name: _predict(study, table) for name, table in posts.items()}
    seen = study.corpus[study.corpus.split == "train"]
    words = [all_words(posts[name], predictions) for name, (predictions, _) in scored.items()]
    chances = baselines.tfidf(
        filled(seen, random.Random(0)), list(seen.label), list(pd.concat(words))
    )
    tfidf = dict(
        zip(posts, np.split(chances, np.cumsum([len(w) for w in words])[:-1]), strict=True)
    )

    for name, (predictions, signals) in scored.items():
        manifest = Manifest(RUNS[name][0], study.provenance, RUNS[name][1], "source" in predictions)
        own, signs = (None, None) if manifest.public else (_relative(posts[name]), signals)
        write_run(study.out / name, manifest, predictions, own, signs)
        write_summary(study.out / name, predictions, tfidf[name])
        write_embeddings(study.out / name, unpacked(signals.embedding))

    rows: list[list[Cell]] = []
    for title, name, source, task, metric in HEADLINES:
        table = scored[name][0]
        chosen = ((table.error == "") & (table.source == source if source else True)).to_numpy()
        part = table[chosen]
        figures = [
            estimates(score(part.label, p, task), groups_of(part))[metric]
            for p in (tfidf[name][chosen], part[PROBABILITY_COLUMNS])
        ]
        rows.append([title, METRIC_NAMES[metric], len(part), *figures])
    Report(
        "Quality",
        "TF-IDF is logistic regression on character 2-5-grams of the same training split. "
        "Two-way rows sum the probabilities and cut at 0.5. Intervals are 95%, by bootstrap.",
        ["Test", "Metric", "Posts", "TF-IDF", "Ours"],
        rows,
        study.provenance,
        links=[
            {"run": name, "source": source, "task": task} for _, name, source, task, _ in HEADLINES
        ],
    ).save(study.out, "quality")
    _cross_dataset(study)
    _review_queue(study)
    _behaviour(study)


def _predict(study: Study, table: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The predictions, and the signals."""
    with tqdm(total=len(table), unit="post") as bar:
        batches = Scorer(study.analyzer, bar.update).batches(
            records_of(table), study.work / "scored"
        )
        answers = pd.concat([answer for _, answer in batches], ignore_index=True)
    return with_inputs(answers, table), answers


def _relative(posts: pd.DataFrame) -> pd.DataFrame:
    """Media paths from the run's folder, which hold in a checkout and in a wheel."""
    return posts.assign(
        **{
            column: [file and f"../../examples/media/{Path(file).name}" for file in posts[column]]
            for column in ("image", "video")
            if column in posts
        }
    )


def _cross_dataset(study: Study) -> None:
    metrics = read_metrics(study.out / "outside")["per_source"]

    rows: list[list[Cell]] = [
        [source, found["task"], *row]
        for source, found in metrics.items()
        for row in overview(found).rows
    ]
    Report(
        "Cross-dataset, with no retraining",
        "MultiHateClip is scored from titles and transcripts, without frames. HateCheck's "
        "intervals resample its templates, and its non-hateful cases include abuse of individuals, "
        "which our classes call toxic. Training included wiki-talk, from the same site as Jigsaw.",
        ["Data", "Task", "Model", "Posts", *METRIC_NAMES.values()],
        rows,
        study.provenance,
        links=[
            {"run": "outside", "source": str(row[0])} if row[2] == "ours" else {} for row in rows
        ],
    ).save(study.out, "cross-dataset")


def _review_queue(study: Study) -> None:
    library, rows = Library(study=study.out), list[list[Cell]]()
    for name, source in QUEUED:
        verdicts = library.posts(library.run(name), source)[0].judge()
        queued = verdicts.table.index.isin(queue_order(verdicts.table, REVIEW_SHARE))
        caught = share(queued[verdicts.table.wrong])
        ratio = Estimate(
            *(x and x / queued.mean() for x in (caught.value, caught.low, caught.high))
        )
        rows.append(
            [source, verdicts.task, len(queued), int(verdicts.table.wrong.sum()), caught, ratio]
        )
    Report(
        "The review queue",
        f"Real held-out posts, with their labels hidden. The {REVIEW_SHARE:.0%} that `wvl label` "
        "queues hold this share of the proposals' errors. The last column divides it by what a "
        "random queue as long would hold. Intervals are Wilson's, 95%.",
        ["Data", "Task", "Posts", "Errors", "Errors queued", "Times random"],
        rows,
        study.provenance,
    ).save(study.out, "review-queue")


def _behaviour(study: Study) -> None:
    table = read_predictions(study.out / "behaviour")
    for name, title, column, hits, figure in [
        (
            "behaviour",
            "Plain cases by kind (synthetic)",
            "kind",
            table.predicted == table.label,
            "Right",
        ),
        (
            "groups",
            "Harmless mentions by group (synthetic)",
            "target",
            table.predicted == TOXIC,
            "Called toxic",
        ),
    ]:
        groups = {str(value): part for value, part in hits.groupby(table[column]) if value}
        Report(
            title,
            "Cases written and labelled by a language model of the family that wrote some of the "
            "training posts. Copies and near copies were removed from training, but the style is "
            "shared, so expect less on people's posts. Intervals are Wilson's, 95%.",
            [column.capitalize(), "Posts", figure],
            [[value, len(part), share(part)] for value, part in groups.items()],
            study.provenance,
            links=[{"run": "behaviour", "slice": f"{column}={value}"} for value in groups],
        ).save(study.out, name)
