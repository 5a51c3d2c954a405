"""The Map tab: the run's posts by their embeddings, and its failures in clusters."""

from concurrent.futures import wait
from dataclasses import replace

import pandas as pd

from wvl.explore.atlas import clusters_of, map_of, rows_in_area
from wvl.explore.query import Query
from wvl.explore.selection import Selection
from wvl.explore.workspace import Workspace
from wvl.figures import charts
from wvl.results.layout import Clusters
from wvl.results.reports import Cell, Report, file_name
from wvl.results.sheets import captioned
from wvl.views.tabs.page import PATIENCE_SECONDS, Page, Plot, attempt, cards, run_page

LASSO_SHOWN = 12
HINT = "Posts that are alike lie close. Click one to see it, or draw round several."


def post_map(workspace: Workspace, query: Query) -> Page:
    selection = Selection(workspace.library, query, download=True)
    query, posts = selection.query, selection.posts
    making = map_of(posts), clusters_of(posts, selection.rule)
    if wait(making, PATIENCE_SECONDS).not_done:
        return run_page(workspace, selection, query, waiting=True, colourings=[])
    places, problem = attempt(making[0].result)
    if places is None:
        return run_page(workspace, selection, query, waiting=False, colourings=[], problem=problem)
    clusters, _ = attempt(making[1].result)
    colourings = _colourings(selection, clusters)
    colour = query.colour if query.colour in colourings else next(iter(colourings))
    link_ids = posts.table.link_id[places.index]
    figure = charts.scatter_map(
        places.set_axis(link_ids),
        colourings[colour][places.index].set_axis(link_ids),
        posts.words[places.index].set_axis(link_ids),
    )
    lassoed = rows_in_area(posts, query.area) if query.area else places.index[:0]
    return run_page(
        workspace,
        selection,
        replace(query, colour=colour),
        waiting=False,
        problem="",
        colourings=list(colourings),
        map=Plot("Map", figure, file_name(posts.results.manifest.title, "map"), HINT, "post"),
        mapped=len(places),
        chosen=cards(selection, posts.table.index[posts.table.link_id == query.post]),
        lassoed=len(lassoed),
        listed=cards(selection, lassoed[:LASSO_SHOWN]),
        clusters=_clusters_report(selection, clusters),
    )


def _colourings(selection: Selection, clusters: Clusters | None) -> dict[str, "pd.Series[str]"]:
    answers = selection.answers
    colourings = {}
    if selection.posts.labelled:
        colourings = {"outcome": answers.outcome, "true": answers.true}
    colourings["said"] = answers.said
    if clusters and len(clusters.table):
        numbers = "cluster " + clusters.of_post.astype(str)
        colourings["failure cluster"] = numbers.reindex(answers.index, fill_value="right")
    return colourings | selection.posts.columns


def _clusters_report(selection: Selection, clusters: Clusters | None) -> Report | None:
    if clusters is None or clusters.table.empty:
        return None
    rows: list[list[Cell]] = [
        [str(number), one.words, int(one.posts), int(one.false_alarms), int(one.misses)]
        for number, one in clusters.table.iterrows()
    ]
    report = Report(
        "Clusters of failures",
        "By k-means. A cluster's telling words are common in it and rare in the other clusters.",
        ["Cluster", "Telling words", "Posts", "False alarms", "Misses"],
        rows,
    )
    return captioned(report, selection.posts.results, selection.rule, len(clusters.of_post))
