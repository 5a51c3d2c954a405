"""Two runs on the same posts: two models, before and after training, or a run and its probe."""

from dataclasses import dataclass, replace
from functools import cached_property
from html import escape

import numpy as np
import pandas as pd

from wvl.errors import InputError
from wvl.predictions import MAX_SLICE_VALUES
from wvl.results.fingerprints import CONTENT_COLUMNS
from wvl.results.folder import Results
from wvl.results.intervals import Estimate, Floats, Z, bootstrap, interval_note, share
from wvl.results.matching import match
from wvl.results.metrics import METRIC_NAMES, Task
from wvl.results.paired_tests import macro_f1_p_value, mcnemar
from wvl.results.reports import Cell, Report, show, show_p
from wvl.results.sheets import HEADLINE_METRICS
from wvl.results.verdicts import Rule, Verdicts

MIN_SLICE = 10
SLICES_SHOWN = 5  # of those that gained, and again of those that lost


@dataclass(frozen=True, eq=False)
class Comparison:
    """What changes from `first` to `second`. Their tables hold the same posts, row for row."""

    first: Results
    second: Results
    rules: tuple[Rule, Rule]
    second_rows: pd.Index  # where each post is in the second run's own table
    notes: tuple[str, ...]  # on posts that were left out, or matched on little
    titles: tuple[str, str] | None = None  # to use as `names`

    @cached_property
    def names(self) -> tuple[str, str]:
        """The shortest description that tells the two apart."""
        if self.titles:
            return self.titles
        one, two = self.first.manifest, self.second.manifest
        if one.probe != two.probe:
            return one.probe or "As they are", two.probe or "As they are"
        if one.model.title != two.model.title:
            return one.model.title, two.model.title
        return (one.title, two.title) if one.title != two.title else ("First", "Second")

    @cached_property
    def verdicts(self) -> tuple[Verdicts, Verdicts]:
        return self.rules[0].judge(self.first.table), self.rules[1].judge(self.second.table)

    @cached_property
    def posts(self) -> pd.DataFrame:
        """Both answers on each post. `p_first` and `p_second` are for the worst class."""
        before, after = self.first.table, self.second.table
        posts = before[["id", *CONTENT_COLUMNS, "label", *self.first.slice_columns]].copy()
        posts["true"] = self.verdicts[0].table.true.reindex(posts.index, fill_value="")
        sides = zip(("first", "second"), (before, after), self.rules, self.verdicts, strict=True)
        for side, table, rule, verdicts in sides:
            probabilities, predicted = rule.predict(table)
            posts[f"said_{side}"] = np.array(rule.names)[predicted]
            posts[f"p_{side}"] = probabilities[:, 0]
            posts[f"wrong_{side}"] = verdicts.table.wrong.reindex(posts.index, fill_value=False)
        if self.is_probe:
            posts["changed"] = before.fingerprint != after.fingerprint
            for column in CONTENT_COLUMNS:
                posts[f"{column}_second"] = after[column]
        return posts

    @property
    def is_probe(self) -> bool:
        """Whether the posts were changed between the two."""
        return self.first.manifest.probe != self.second.manifest.probe

    @cached_property
    def fixed(self) -> pd.DataFrame:
        """Wrong in the first run, and right in the second."""
        return self.posts[self.posts.wrong_first & ~self.posts.wrong_second]

    @cached_property
    def broken(self) -> pd.DataFrame:
        """Right in the first run, and wrong in the second."""
        return self.posts[~self.posts.wrong_first & self.posts.wrong_second]

    @cached_property
    def flipped(self) -> pd.DataFrame:
        """Given another class, whether or not they have a label."""
        return self.posts[self.posts.said_first != self.posts.said_second]

    @cached_property
    def flip_rate(self) -> Estimate:
        """For a probe, of the posts that it changed."""
        asked = self.posts[self.posts.changed] if self.is_probe else self.posts
        return share(asked.said_first != asked.said_second)

    @property
    def p_value(self) -> float:
        """McNemar's exact test, two-sided."""
        return float(mcnemar(len(self.fixed), len(self.broken)))

    @cached_property
    def macro_f1_p_value(self) -> float:
        """A paired permutation test, two-sided."""
        first, second = self.verdicts
        return macro_f1_p_value(first.scored, second.scored, first.groups)

    @cached_property
    def differences(self) -> dict[str, Estimate]:
        """Second minus first, with both scored on each resample."""
        first, second = self.verdicts

        def measure(weights: Floats) -> dict[str, float]:
            before, after = first.scored.measure(weights), second.scored.measure(weights)
            return {name: after[name] - before[name] for name in METRIC_NAMES}

        return bootstrap(measure, first.groups)

    @cached_property
    def slices(self) -> pd.DataFrame:
        """The change in accuracy for each value of each column, from best to worst."""
        judged = self.posts[self.posts.true != ""]
        events = pd.DataFrame(
            {
                "posts": 1,
                "fixed": judged.wrong_first & ~judged.wrong_second,
                "broken": ~judged.wrong_first & judged.wrong_second,
            },
            judged.index,
        )
        parts = [pd.DataFrame({"column": [], "value": []}).assign(posts=0, fixed=0, broken=0)]
        for column in ["true", *self.first.slice_columns]:
            if column != "group" and 1 < judged[column].nunique() <= MAX_SLICE_VALUES:
                counts = events.groupby(judged[column].rename("value")).sum().reset_index()
                parts.append(counts.assign(column=column))
        slices = pd.concat(parts, ignore_index=True)
        slices = slices[(slices.posts >= MIN_SLICE) & (slices.value != "")]
        gain = slices.fixed - slices.broken
        # Agresti and Min's interval for paired proportions: half a post more in each of four cells.
        count, discordant = slices.posts + 2, slices.fixed + slices.broken + 1
        margin = Z * np.sqrt(discordant - gain**2 / count) / count
        slices = slices.assign(
            change=gain / slices.posts,
            change_low=(gain / count - margin).clip(-1, gain / slices.posts),
            change_high=(gain / count + margin).clip(gain / slices.posts, 1),
            p_value=np.minimum(1, len(slices) * mcnemar(slices.fixed, slices.broken)),
        )
        evidence = gain / np.sqrt(discordant)
        return slices.loc[evidence.sort_values(ascending=False, kind="stable").index]

    @property
    def sentence(self) -> str:
        count = int(self.posts.changed.sum()) if self.is_probe else len(self.posts)
        which = "changed posts" if self.is_probe else "posts"
        flips = (
            f"{len(self.flipped):,} of {count:,} {which} flip: a rate of {show(self.flip_rate)}."
        )
        if self.verdicts[0].table.empty:
            return flips
        second = "The change" if self.is_probe else f"“{self.names[1]}”"
        return (
            f"{flips} {second} fixes {len(self.fixed):,} and breaks {len(self.broken):,} "
            f"(McNemar's exact test, p: {show_p(self.p_value)})."
        )

    @cached_property
    def report(self) -> Report:
        """The metrics side by side. It has no rows where the posts have no labels."""
        first, second = self.verdicts
        rows: list[list[Cell]] = []
        if not first.table.empty:
            for name in HEADLINE_METRICS:
                figures = [first.estimates[name], second.estimates[name], self.differences[name]]
                rows.append([METRIC_NAMES[name], *figures])
        note = f"{self.sentence} Differences are paired. {interval_note(first.groups)}"
        return self._captioned("Comparison", note, ["Metric", *self.names, "Difference"], rows)

    @cached_property
    def slices_report(self) -> Report:
        gained = self.slices[self.slices.change > 0].head(SLICES_SHOWN)
        lost = self.slices[self.slices.change < 0].tail(SLICES_SHOWN)
        rows: list[list[Cell]] = []
        for one in pd.concat([gained, lost]).to_dict("records"):
            change = Estimate(one["change"], one["change_low"], one["change_high"])
            counts = [int(one[name]) for name in ("posts", "fixed", "broken")]
            rows.append(
                [f"{one['column']}={one['value']}", *counts, change, show_p(one["p_value"])]
            )
        note = (
            "Intervals are Agresti and Min's, 95%. p is McNemar's, multiplied by the "
            f"{len(self.slices)} slices tried."
        )
        columns = ["Slice", "Posts", "Fixed", "Broken", "Change in accuracy", "p"]
        return self._captioned("Slices that gained and lost most", note, columns, rows)

    def __str__(self) -> str:
        tables = [report.to_text() for report in (self.report, self.slices_report) if report.rows]
        return "\n".join([*tables, self.sentence, self.rules[0].sentence, *self.notes])

    def __repr__(self) -> str:
        return f"<Comparison: {self.sentence}>"

    def _repr_html_(self) -> str:
        reports = [report for report in (self.report, self.slices_report) if report.rows]
        tables = "".join(report._repr_html_() for report in reports)
        return f"<p><b>{escape(self.sentence)}</b> {escape(' '.join(self.notes))}</p>{tables}"

    def _captioned(
        self, title: str, note: str, columns: list[str], rows: list[list[Cell]]
    ) -> Report:
        one, two = self.first.manifest, self.second.manifest
        models = " against ".join(dict.fromkeys([one.model.title, two.model.title]))
        subject = f"{models} on {one.title} ({len(self.posts):,} posts). {self.rules[0].sentence}"
        return Report(title, note, columns, rows, run=f"{one.title} {two.title}", subject=subject)


def compare(
    first: Results, second: Results, task: Task | None = None, threshold: float | None = None
) -> Comparison:
    """On the posts that both runs scored, with the first's labels where it has any."""
    found = match(first, second)
    before = first.table.loc[found.first]
    after = second.table.loc[found.second].set_axis(before.index)
    scored = (before.error == "") & (after.error == "")
    if not scored.any():
        raise InputError("No post was scored in both runs.")
    labels = before.label.where(before.label != "", after.label)
    relabelled = int(((after.label != "") & (after.label != labels)).sum())

    notes = []
    if found.by_id_alone:
        notes.append("The posts were matched by id alone, since one run does not hold them.")
    for run in (first, second):
        if run.manifest.model.kind == "file" and run.manifest.provenance.data_sha256:
            notes.append(run.manifest.note)  # how it came by its posts
        if unmatched := len(run.table) - len(before):
            notes.append(f"{unmatched:,} posts of “{run.manifest.title}” are not in the other run.")
    if not scored.all():
        notes.append(f"{(~scored).sum():,} posts failed in one of the runs, and are left out.")
    if relabelled:
        notes.append(
            f"{relabelled:,} posts have other labels in the second run; the first's count."
        )

    rules = _rules(first, second, task, threshold)
    first = replace(first, table=before.assign(label=labels)[scored])
    second = replace(second, table=after.assign(label=labels)[scored])
    return Comparison(first, second, rules, found.second[scored], tuple(notes))


def _rules(
    first: Results, second: Results, task: Task | None, threshold: float | None
) -> tuple[Rule, Rule]:
    """Both runs get the same classes: two, if either model has no more."""
    labelled = first if (first.table.label != "").any() else second
    own = [run.rule(task, threshold) for run in (first, second)]
    shared = labelled.rule(task, threshold)
    if task is None and shared.task == "three classes" and not all(r.says_neutral for r in own):
        shared = labelled.rule("toxic or not", threshold)
    one, two = (
        replace(shared, says_neutral=rule.says_neutral, own_decision=rule.own_decision)
        for rule in own
    )
    return one, two
