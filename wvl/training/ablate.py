"""`wvl ablate`: retrain the fusion without each of its parts, and compare on the same posts."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wvl.labels import LABELS, PROBABILITY_COLUMNS
from wvl.post import MODALITIES
from wvl.predictions import NUMBER_COLUMNS, sources_of
from wvl.results.metrics import Estimate, Floats, bootstrap, natural_task, score
from wvl.results.reports import Cell, Report
from wvl.results.runs import Manifest, write_run
from wvl.tables.splits import groups_of
from wvl.training.compose import SUBSETS
from wvl.training.experiment import Experiment
from wvl.training.fusion import Variant

FULL = "full model"
PARTIAL = {" + ".join(subset) + " only": subset for subset in SUBSETS if subset != MODALITIES}
VARIANTS = {
    FULL: Variant(),
    **{name: Variant(subset) for name, subset in PARTIAL.items()},
    "no BMHCA (late fusion)": Variant(bmhca=False),
    "no gate (printed Algorithm 2)": Variant(gate=False),
    "no gate guidance": Variant(gate_guidance=0),
    "no caption loss": Variant(caption_loss=0),
}
SEEDS = 3
Seeds = list[pd.DataFrame]  # one table of predictions for each seed


def ablate(
    experiment: Experiment, out: Path, manifest: Manifest, seeds: int = SEEDS
) -> list[Report]:
    """Write a result folder for each variant, and two tables for each source of test posts."""
    retrained: dict[str, Seeds] = {}
    for name, variant in VARIANTS.items():
        fusions = [experiment.train(variant, seed) for seed in range(seeds)]
        retrained[name] = experiment.predict(fusions, variant.modalities)
        if name == FULL:
            masked = {FULL: retrained[FULL]} | {
                f"given {part}": experiment.predict(fusions, subset)
                for part, subset in PARTIAL.items()
            }
    for name, tables in (retrained | masked).items():
        note = f"{manifest.note} The mean probabilities of {seeds} seeds.".strip()
        posts = None if manifest.public else experiment.rows
        write_run(
            out / "variants" / _slug(name),
            replace(manifest, title=name, note=note),
            _mean(tables),
            posts,
        )

    rows = retrained[FULL][0]
    reports: list[Report] = []
    for source in sources_of(rows) or [""]:
        chosen = (rows.source == source).to_numpy() if source else np.ones(len(rows), bool)
        for kind, results, how in [
            ("Retrained", retrained, f"Each variant's fusion is trained anew, with {seeds} seeds."),
            (
                "Masked at test time",
                masked,
                "The full model, not retrained, given only some modalities.",
            ),
        ]:
            report = Report(
                f"{kind}: {source or manifest.title}",
                f"{how} Scores are the mean over seeds ({natural_task(rows.label[chosen])}). The "
                "difference from the full model is paired: both are scored on each resample of "
                "the posts. A post with none of a variant's modalities gets the commonest class. "
                f"{manifest.note}",
                [
                    "Variant",
                    "Posts",
                    "Accuracy",
                    "Macro-F1",
                    "Macro-F1 by seed",
                    "Difference in macro-F1",
                ],
                [_compare(name, tables, results[FULL], chosen) for name, tables in results.items()],
                manifest.provenance,
                "ablation",
                [
                    {
                        "run": f"variants/{_slug(n)}",
                        "against": f"variants/{_slug(FULL)}",
                        "source": source,
                    }
                    for n in results
                ],
            )
            report.save(out, f"{len(reports):02}-{_slug(report.title)}")
            reports.append(report)
    return reports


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
