"""The tabs of finished tables: Ablations and Tables."""

import posixpath
from dataclasses import replace
from typing import Any

from wvl.explore.library import Library
from wvl.explore.query import Query
from wvl.explore.workspace import Workspace
from wvl.figures import charts
from wvl.results.reports import Report
from wvl.results.sheets import results_table
from wvl.views.tabs.page import Page, Plot, attempt, page


def ablations(workspace: Workspace, query: Query) -> Page:
    library = workspace.library
    reports = {key: report for key, report in library.reports.items() if report.kind == "ablation"}
    key = query.table if query.table in reports else next(iter(reports), "")
    if not key:
        return page(workspace, query, report=None)
    report = reports[key]
    links = row_links(library, key)
    hint = "Where a 95% interval crosses zero, these posts do not tell the two models apart."
    figure = charts.differences(report)
    return page(
        workspace,
        replace(query, table=key),
        reports=reports,
        report=report,
        links=links,
        differences=Plot(report.title, figure, report.file_name, hint, links=links),
    )


def tables(workspace: Workspace, query: Query) -> Page:
    library = workspace.library
    reports = {key: report for key, report in library.reports.items() if report.kind != "ablation"}
    own, problem = attempt(_own_table, library, query.runs) if query.runs else (None, "")
    links = {key: row_links(library, key) for key in reports}
    return page(workspace, query, reports=reports, links=links, own=own, problem=problem)


def _own_table(library: Library, keys: tuple[str, ...]) -> Report:
    return results_table([library.posts(library.run(key))[0].results for key in keys])


def row_links(library: Library, key: str) -> list[str]:
    """For each row of a stored table, the link to its posts, or ""."""
    links = []
    for link in library.reports[key].links:
        fields: dict[str, Any] = dict(link)
        for name in {"run", "against"} & set(link):
            fields[name] = posixpath.normpath(posixpath.join(posixpath.dirname(key), link[name]))
        if fields.get("run") not in library.runs:
            links.append("")
        elif fields.get("against", fields["run"]) == fields["run"]:
            links.append(Query("matrix").link(**fields | {"against": ""}))
        else:
            links.append(Query("compare", show="breaks").link(**fields))
    return links
