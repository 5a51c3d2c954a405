"""The tabs of figures: Confusion matrix, Groups and Compare."""

from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any

import pandas as pd

from wvl.explore.query import Query
from wvl.explore.selection import CHANGES, REMEMBERED_COMPARISONS, Selection
from wvl.explore.slices import PREFIX
from wvl.explore.workspace import Workspace
from wvl.figures import charts
from wvl.results.comparison import Comparison
from wvl.results.groups import by_group, group_report
from wvl.results.reports import Report, file_name
from wvl.results.sheets import class_report, matrix_report, overall_report
from wvl.views.tabs.page import Page, Plot, attempt, cards, paged, run_page

MAX_GROUPS = 100
NAMED = PREFIX.removesuffix("=")  # in place of a column: the user's named slices
GROUP_ORDERS = ["posts", "flag_rate", "false_alarm_rate", "miss_rate"]
LARGE_COMPARISON = 20_000  # of more posts, the page does not wait for the figures
_comparing = ThreadPoolExecutor()


@dataclass(frozen=True)
class ComparedFigures:
    metrics: Report
    slices: Report
    plots: list[Plot]


def matrix(workspace: Workspace, query: Query) -> Page:
    # Only a slice can need the words of public posts.
    selection = Selection(workspace.library, query, download=bool(query.slice))
    query, results, verdicts = selection.query, selection.results, selection.verdicts
    if verdicts.table.empty:
        said = selection.answers.said[selection.in_slice].value_counts()
        return run_page(workspace, selection, query, counts=None, said=said)
    report = matrix_report(results, verdicts, query.rates)
    return run_page(
        workspace,
        selection,
        query,
        counts=verdicts.matrix,
        report=report,
        picture=Plot(report.title, charts.confusion(verdicts, query.rates), report.file_name),
        reports=[overall_report(results, verdicts), class_report(results, verdicts)],
        plots=_curves({results.manifest.model.title: verdicts}, results.manifest.title),
    )


def _curves(runs: charts.Runs, title: str) -> list[Plot]:
    is_two_way = all(len(verdicts.rule.names) == 2 for verdicts in runs.values())
    sets, clicking = "", ""
    if is_two_way:
        sets, clicking = "threshold", " Click a point to use its threshold."
    figures = [
        ("ROC", charts.roc, f"Nearer the top left is better.{clicking}", sets),
        (
            "Precision and recall",
            charts.precision_recall,
            f"What catching more posts costs in false alarms.{clicking}",
            sets,
        ),
        ("Reliability", charts.reliability, "On the diagonal, confidence means what it says.", ""),
    ]
    plots = [
        Plot(name, draw(runs), file_name(title, name), hint, key)
        for name, draw, hint, key in figures
    ]
    return [plot for plot in plots if plot.figure.data]


def groups(workspace: Workspace, query: Query) -> Page:
    selection = Selection(workspace.library, query, download=True)
    posts = selection.posts
    choices = list(posts.columns)
    if selection.named_slices:
        choices.append(NAMED)
    if not choices:
        return run_page(workspace, selection, selection.query, choices=[])
    sliceable = [
        name for name in choices if any(s.startswith(f"{name}=") for s in posts.column_slices)
    ]
    by = query.by if query.by in choices else (sliceable or choices)[0]
    order = query.sort if query.sort in GROUP_ORDERS else GROUP_ORDERS[0]
    table = _by_named_slice(selection) if by == NAMED else _by_column(selection, by)
    largest = table.head(MAX_GROUPS).sort_values(order, ascending=False, kind="stable")
    whole = replace(selection.results, manifest=posts.results.manifest)
    return run_page(
        workspace,
        selection,
        replace(selection.query, by=by),
        choices=choices,
        order=order,
        groups=largest,
        left_out=len(table) - len(largest),
        report=group_report(whole, selection.rule, largest),
    )


def _by_column(selection: Selection, column: str) -> pd.DataFrame:
    values = selection.posts.columns[column].rename(column)
    return by_group(selection.rule, selection.posts.table, values)


def _by_named_slice(selection: Selection) -> pd.DataFrame:
    """One at a time, since a post can be in several."""
    rows = []
    for key, named in selection.named_slices.items():
        table = selection.posts.table[selection.slice_mask(key)]
        rows.append(by_group(selection.rule, table, pd.Series(named.name, table.index, name=NAMED)))
    return pd.concat(rows)


def compare(workspace: Workspace, query: Query) -> Page:
    selection = Selection(workspace.library, query, download=True)
    query = selection.query
    comparison, problem = attempt(lambda: selection.comparison) if query.against else (None, "")
    if comparison is None:
        return run_page(workspace, selection, query, comparison=None, problem=problem)
    show = query.show if query.show in (*CHANGES, "all") else "flipped"
    changed = comparison.posts if show == "all" else selection.changed(show)
    largest_first = (changed.p_second - changed.p_first).abs().sort_values(ascending=False)
    rows, number, pages = paged(largest_first.index, query.p)
    selection.rule = comparison.rules[1]
    pairs = _pairs(selection, comparison, rows)
    measuring = _measuring(comparison)
    is_large = len(comparison.posts) > LARGE_COMPARISON
    figures = None if is_large and not measuring.done() else measuring.result()
    return run_page(
        workspace,
        selection,
        replace(query, p=number),
        comparison=comparison,
        show=show,
        pages=pages,
        found=len(changed),
        pairs=pairs,
        figures=figures,
        slice_link=partial(_slice_link, query),
    )


@lru_cache(REMEMBERED_COMPARISONS)
def _measuring(comparison: Comparison) -> Future[ComparedFigures]:
    return _comparing.submit(_compared_figures, comparison)


def _compared_figures(comparison: Comparison) -> ComparedFigures:
    report = comparison.report
    runs = dict(zip(comparison.names, comparison.verdicts, strict=True))
    plots = _curves(runs, report.run) if report.rows else []
    return ComparedFigures(report, comparison.slices_report, plots)


def _pairs(selection: Selection, comparison: Comparison, rows: pd.Index) -> list[dict[str, Any]]:
    """Each post's card in both runs, with both answers."""
    own_rows = comparison.second_rows[comparison.posts.index.get_indexer(rows)]
    answers = comparison.posts.loc[rows].to_dict("records")
    sides = zip(cards(selection.other, rows), cards(selection, own_rows), answers, strict=True)
    return [{"first": first, "second": second, "answers": both} for first, second, both in sides]


def _slice_link(query: Query, name: str) -> str:
    column, _, value = name.partition("=")
    if column == "true":
        return query.posts_link(show="flipped", true=value)
    return query.link(slice=name, p=1)
