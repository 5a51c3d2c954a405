"""What does it rely on? Each part of the posts is dropped or shuffled in turn."""

from dataclasses import dataclass, replace
from functools import cached_property
from html import escape
from pathlib import Path

import pandas as pd

from wvl.errors import InputError
from wvl.evaluation.changes import PARTS, PIXEL_PARTS, WORD_PARTS, Probe
from wvl.evaluation.classifiers import Classifier
from wvl.evaluation.probes import probeable, run_probe
from wvl.progress import Progress, silent
from wvl.results.comparison import Comparison, compare
from wvl.results.folder import Results, sample_of
from wvl.results.intervals import SIGNIFICANCE, interval_note
from wvl.results.metrics import Task
from wvl.results.reports import Cell, Report, file_name, show_p
from wvl.results.saving import check_apart
from wvl.results.sheets import captioned

SAMPLE = 500
FLIP_NOTE = "The flip rate is a share of the posts changed, with Wilson's 95% interval."


@dataclass(frozen=True, eq=False)
class Reliance:
    comparisons: dict[str, Comparison]  # the run against each probe, by the probe's description

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each probe. `finding` says how macro-F1 moved, where chance is ruled out."""
        rows = {}
        for name, both in self.comparisons.items():
            p_value = min(1.0, both.macro_f1_p_value * len(self.comparisons))
            change = both.differences["macro_f1"]
            direction = "worse" if (change.value or 0) < 0 else "better"
            rows[name] = {
                "changed": int(both.posts.changed.sum()),
                "flip_rate": both.flip_rate.value,
                "macro_f1": both.verdicts[1].scored.measure()["macro_f1"],
                "change": change.value,
                "change_low": change.low,
                "change_high": change.high,
                "fixed": len(both.fixed),
                "broken": len(both.broken),
                "p_value": p_value,
                "finding": direction if p_value < SIGNIFICANCE else "",
            }
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("probe")

    @property
    def sentence(self) -> str:
        if self._first.verdicts[0].table.empty:
            return "The posts have no labels, so only the flips can be counted."
        sentences = []
        for finding in ("worse", "better"):
            names = [name.lower() for name in self.table.index[self.table.finding == finding]]
            if names:
                sentences.append(f"It does {finding}: {'; '.join(names)}.")
        return (
            " ".join(sentences) or "No change makes it better or worse by more than chance could."
        )

    @cached_property
    def report(self) -> Report:
        """After the first row, the rows are in the order of `comparisons`."""
        before = self._first.verdicts[0]
        rows: list[list[Cell]] = [["As they are", "", "", before.estimates["macro_f1"], "", ""]]
        for name, both in self.comparisons.items():
            rows.append(
                [
                    name,
                    int(both.posts.changed.sum()),
                    both.flip_rate,
                    both.verdicts[1].estimates["macro_f1"],
                    both.differences["macro_f1"],
                    show_p(self.table.p_value[name]),
                ]
            )
        note = (
            f"{self.sentence} {FLIP_NOTE} Differences are paired. {interval_note(before.groups)} "
            f"p is by a paired permutation test, multiplied by the {len(self.comparisons)} probes."
        )
        columns = ["Posts", "Changed", "Flip rate", "Macro-F1", "Difference", "p"]
        if before.table.empty:
            columns, rows = columns[:3], [row[:3] for row in rows]
            note = f"{self.sentence} {FLIP_NOTE}"
        report = Report("What does it rely on?", note, columns, rows)
        return captioned(report, self._first.first, before.rule, len(self._first.posts))

    @property
    def _first(self) -> Comparison:
        return next(iter(self.comparisons.values()))

    def __str__(self) -> str:
        return f"{self.report.to_text()}\n{self.sentence}"

    def __repr__(self) -> str:
        return f"<Reliance: {self.sentence}>"

    def _repr_html_(self) -> str:
        return f"<p><b>{escape(self.sentence)}</b></p>{self.report._repr_html_()}"


def reliance(
    results: Results,
    classifier: Classifier,
    out: Path | None = None,
    progress: Progress = silent,
    sample: int = SAMPLE,
    task: Task | None = None,
    threshold: float | None = None,
) -> Reliance:
    """On at most `sample` posts. With `out`, each probe's run is kept in a folder inside it."""
    if out:
        check_apart(out, results)
    chosen = results.only(sample_of(probeable(results, classifier), sample).index)
    probes = _probes(chosen.table)
    comparisons = {}
    for number, probe in enumerate(probes):

        def report(step: str, done: float, number: int = number) -> None:
            progress(step, (number + done) / len(probes))

        folder = out / file_name(probe.description) if out else None
        probed = run_probe(chosen, classifier, probe, folder, report)
        comparisons[probe.description] = compare(chosen, probed, task, threshold)
    found = Reliance(comparisons)
    if out:
        links = [{}, *({"run": file_name(name)} for name in comparisons)]
        replace(found.report, links=links).save(out, "reliance")
    return found


def _probes(table: pd.DataFrame) -> list[Probe]:
    """Those that these posts have the parts for, with no two alike."""
    present = [part for part in PARTS if (table[part] != "").any()]
    if not present:
        raise InputError("These posts have no part left to drop.")
    words = [part for part in present if part in WORD_PARTS]
    pixels = [part for part in present if part in PIXEL_PARTS]
    probes = [Probe(drop=(part,)) for part in present]
    if words and len(pixels) > 1:
        probes.append(Probe(keep="words"))
    if pixels and len(words) > 1:
        probes.append(Probe(keep="pixels"))
    return probes + [Probe(shuffle=(part,)) for part in pixels if (table[part] != "").sum() > 1]
