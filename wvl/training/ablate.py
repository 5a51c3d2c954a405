"""`wvl ablate`: retrain the fusion without each of its parts, and compare on the same posts."""

import random
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import chain, compress
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wvl.labels import LABELS, PROBABILITY_COLUMNS
from wvl.model.features import Features, parts_of
from wvl.post import CHANNELS
from wvl.predictions import NUMBER_COLUMNS, sources_of
from wvl.result import PARTS
from wvl.results.metrics import Estimate, Floats, bootstrap, natural_task, score
from wvl.results.reports import Cell, Report
from wvl.results.runs import Manifest, write_run
from wvl.tables.splits import groups_of
from wvl.training.compose import SUBSETS, Sample
from wvl.training.experiment import Experiment
from wvl.training.fusion import Variant

FULL = "full model"
SEEDS = 3
Seeds = list[pd.DataFrame]  # one table of predictions for each seed
_WORDS = tuple(part for part in PARTS if part in CHANNELS)
_PART_NAMES = {
    "text": "typed words",
    "image_text": "printed words",
    "image": "the picture",
    "video_text": "shown words",
    "speech": "speech",
    "video": "the frames",
}
# Of variants that leave a table the same parts, the first is kept.
INPUT_VARIANTS = {
    "words only": Variant(_WORDS),
    "pixels only": Variant(tuple(part for part in PARTS if part not in _WORDS)),
    **{
        " + ".join(kept) + " only": Variant(tuple(part for part in PARTS if PARTS[part] in kept))
        for kept in SUBSETS
    },
    **{
        f"without {name}": Variant(tuple(part for part in PARTS if part != lost))
        for lost, name in _PART_NAMES.items()
    },
}
MODEL_VARIANTS = {
    "no BMHCA (late fusion)": Variant(bmhca=False),
    "no taught heads": Variant(taught=False),
    "no gate (printed Algorithm 2)": Variant(gate=False),
    "no gate guidance": Variant(gate_guidance=0),
    "no caption loss": Variant(caption_loss=0),
}


def ablate(
    experiment: Experiment,
    out: Path,
    manifest: Manifest,
    seeds: int = SEEDS,
    retrained_inputs: Collection[str] = tuple(INPUT_VARIANTS),
) -> list[Report]:
    """Write a result folder for each variant, and two tables for each source of test posts.

    A variant that cannot differ from the full model on a table's posts is left out of it.
    """
    rows, posts = experiment.rows, experiment.test
    sources = {
        source: (rows.source == source).to_numpy() if source else np.ones(len(rows), bool)
        for source in sources_of(rows) or [""]
    }
    trained_on = experiment.draw(random.Random(0))
    candidates = {name: INPUT_VARIANTS[name] for name in retrained_inputs}
    retrained_names, masked_names = {}, {}
    for source, chosen in sources.items():
        own = list(compress(posts, chosen))
        changed = _model_variants(own, trained_on, experiment.lessons is not None)
        retrained_names[source] = [*_input_variants(own, candidates), *changed]
        masked_names[source] = _input_variants(own, INPUT_VARIANTS)

    full = [experiment.train(Variant(), seed) for seed in range(seeds)]
    results = {FULL: experiment.predict(full, list(PARTS))}
    for name in dict.fromkeys(chain(*retrained_names.values())):
        variant = (INPUT_VARIANTS | MODEL_VARIANTS)[name]
        fusions = [experiment.train(variant, seed) for seed in range(seeds)]
        results[name] = experiment.predict(fusions, variant.parts)
    for name in dict.fromkeys(chain(*masked_names.values())):
        results[_masked(name)] = experiment.predict(full, INPUT_VARIANTS[name].parts)
    seeded = "one seed" if seeds == 1 else f"{seeds} seeds"
    for name, tables in results.items():
        note = f"{manifest.note} The mean probabilities of {seeded}.".strip()
        run = replace(manifest, title=name, note=note)
        write_run(out / _folder(name), run, _mean(tables), None if manifest.public else rows)

    reports: list[Report] = []
    for source, chosen in sources.items():
        tables_wanted = {
            "Retrained": (retrained_names[source], f"Each fusion is trained anew, with {seeded}."),
            "Masked at test time": (
                [_masked(name) for name in masked_names[source]],
                "The full model, not retrained, is given only some parts.",
            ),
        }
        for kind, (names, how) in tables_wanted.items():
            if not names and kind != "Retrained":
                continue
            compared = {name: results[name] for name in (FULL, *names)}
            report = _report(kind, how, compared, source, chosen, manifest)
            report.save(out, f"{len(reports):02}-{_slug(report.title)}")
            reports.append(report)
    return reports


def _input_variants(posts: Sequence[Features], candidates: dict[str, Variant]) -> list[str]:
    """Those that leave these posts some of their parts but not all, and no two the same."""
    present = frozenset(part for post in posts for part in parts_of(post))
    by_parts: dict[frozenset[str], str] = {}
    for name, variant in candidates.items():
        by_parts.setdefault(present.intersection(variant.parts), name)
    return [name for parts, name in by_parts.items() if parts and parts != present]


def _model_variants(posts: Sequence[Features], train: Sequence[Sample], taught: bool) -> list[str]:
    """Those that remove something that is at work on these posts, or in training."""
    attends = any(len(parts_of(post)) > 1 for post in posts)
    gates = any(len(post) > 1 for post in posts)
    at_work = {
        "no BMHCA (late fusion)": attends,
        "no taught heads": attends and taught,
        "no gate (printed Algorithm 2)": gates,
        "no gate guidance": gates and any(sample.culprit for sample in train),
        "no caption loss": any(sample.caption for sample in train),
    }
    return [name for name in MODEL_VARIANTS if at_work[name]]


def _report(
    kind: str,
    how: str,
    results: dict[str, Seeds],
    source: str,
    chosen: NDArray[np.bool_],
    manifest: Manifest,
) -> Report:
    task = natural_task(results[FULL][0].label[chosen])
    return Report(
        f"{kind}: {source or manifest.title}",
        f"{how} Scores are the mean over seeds ({task}). The difference from the full model is "
        "paired: both are scored on each resample of the posts. A post with none of a variant's "
        "parts gets the commonest class. A variant that cannot differ on these posts is left out. "
        f"{manifest.note}",
        ["Variant", "Posts", "Accuracy", "Macro-F1", "Macro-F1 by seed", "Difference in macro-F1"],
        [_compare(name, tables, results[FULL], chosen) for name, tables in results.items()],
        manifest.provenance,
        "ablation",
        [{"run": _folder(name), "against": _folder(FULL), "source": source} for name in results],
    )


def _masked(name: str) -> str:
    return name.replace("without", "not given") if "without" in name else f"given {name}"


def _folder(name: str) -> str:
    return f"variants/{_slug(name)}"


def _compare(name: str, variant: Seeds, full: Seeds, chosen: NDArray[np.bool_]) -> list[Cell]:
    rows = full[0][chosen]
    ours, theirs = (
        [score(rows.label, table[PROBABILITY_COLUMNS][chosen]) for table in tables]
        for tables in (variant, full)
    )

    def measure(weights: Floats) -> dict[str, float]:
        (accuracy, f1), (_, base) = (
            np.mean([s.accuracy_and_f1(weights) for s in side], 0) for side in (ours, theirs)
        )
        return {"accuracy": accuracy, "f1": f1, "difference": f1 - base}

    found = bootstrap(measure, groups_of(rows))
    by_seed = [scored.measure()["macro_f1"] for scored in ours]
    spread = float(np.std(by_seed, ddof=1)) if len(by_seed) > 1 else None
    difference = "" if name == FULL else found["difference"]
    return [
        name,
        len(rows),
        found["accuracy"],
        found["f1"],
        Estimate(found["f1"].value, sd=spread),
        difference,
    ]


def _mean(tables: Seeds) -> pd.DataFrame:
    mean = tables[0].copy()
    mean[NUMBER_COLUMNS] = np.mean([table[NUMBER_COLUMNS] for table in tables], 0).round(3)
    mean["predicted"] = np.array(LABELS)[mean[PROBABILITY_COLUMNS].to_numpy().argmax(1)]
    return mean


def _slug(name: str) -> str:
    return re.sub(r"\W+", "-", name.lower()).strip("-")[:80]
