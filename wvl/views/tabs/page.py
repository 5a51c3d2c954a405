"""What every tab shares."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import ceil
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlencode

import pandas as pd
from plotly.graph_objects import Figure

from wvl.errors import InputError
from wvl.explore.failures import KINDS
from wvl.explore.jobs import Job, Status
from wvl.explore.library import Run
from wvl.explore.orphans import orphans_of
from wvl.explore.query import Query
from wvl.explore.selection import Selection
from wvl.explore.workspace import Workspace
from wvl.labels import LABELS, NON_TOXIC, TOXIC
from wvl.results.reports import file_name
from wvl.views.html import render

Rows = TypeVar("Rows", pd.Index, pd.DataFrame)
Made = TypeVar("Made")
PAGE = 12
PATIENCE_SECONDS = 0.4  # for work in the background; then the page says so, and asks again


@dataclass(frozen=True)
class Page:
    html: str
    address: str  # the one that was asked for, with what it left open filled in


@dataclass(frozen=True)
class Plot:
    """A Plotly figure. A click on a point goes by its `customdata`."""

    title: str
    figure: Figure
    file_name: str
    hint: str = ""
    sets: str = ""  # the key of the address that a click sets
    links: Sequence[str] = ()  # or else where it leads, by number


def page(workspace: Workspace, query: Query, **values: Any) -> Page:
    html = render(
        f"tabs/{query.view}",
        query=query,
        workspace=workspace,
        runs=run_options(workspace),
        **values,
    )
    return Page(html, query.link())


def run_page(workspace: Workspace, selection: Selection, query: Query, **values: Any) -> Page:
    """A tab about one run."""
    names = selection.rule.names
    shared = {
        "selection": selection,
        "run": selection.run,
        "posts": selection.posts,
        "rule": selection.rule,
        "colours": dict(zip(names, LABELS if len(names) > 2 else (TOXIC, NON_TOXIC), strict=True)),
        "made_up": made_up_share(workspace, selection),
        "orphans": len(orphans_of(selection.run)),
        "named": lambda what: file_name(selection.results.manifest.title, what),
        "KINDS": KINDS,
    }
    return page(workspace, query, **shared, **values)


def run_options(workspace: Workspace) -> dict[str, dict[str, str]]:
    """The runs' titles by their keys, under headings. A title that repeats gets its key."""
    runs = workspace.library.runs
    titles = pd.Series({key: run.manifest.title for key, run in runs.items()}, dtype=str)
    repeated = titles.duplicated(keep=False)
    options: dict[str, dict[str, str]] = {}
    for key, run in runs.items():
        title = titles[key]
        if repeated[key]:
            title += f" ({run.date:%d %b %H:%M})" if run.is_upload else f" ({key})"
        options.setdefault(_heading(run), {})[key] = title
    return options


def _heading(run: Run) -> str:
    if run.is_variant:
        return "The study's variants" if run.is_shipped else "Your variants"
    return "The study" if run.is_shipped else "Your runs"


def made_up_share(workspace: Workspace, selection: Selection) -> float:
    """How many of the posts shown are synthetic or composed, and so not real ones."""
    for run in workspace.library.runs.values():
        is_synthetic = run.is_shipped and not run.manifest.public
        if is_synthetic and _is_from(selection.run, run, workspace.jobs):
            return 1.0
    composed = selection.is_composed[selection.in_slice]
    return float(composed.mean()) if len(composed) else 0.0


def _is_from(run: Run, origin: Run, jobs: Sequence[Job]) -> bool:
    """Whether it is that run, or a probe of it."""
    probes = [job.folder for job in jobs if Query.parse(job.plan.address).run == origin.key]
    return run == origin or any(map(run.folder.is_relative_to, probes))


def by_state(jobs: Sequence[Job]) -> tuple[list[tuple[Job, Status]], list[Job]]:
    """Those that are unfinished, with their status, and those that are done."""
    with_status = [(job, job.status()) for job in jobs]
    unfinished = [(job, status) for job, status in with_status if status.state != "done"]
    return unfinished, [job for job, status in with_status if status.state == "done"]


def paged(rows: Rows, number: int, size: int = PAGE) -> tuple[Rows, int, int]:
    """The rows of one page, its number, and how many pages there are."""
    pages = max(1, ceil(len(rows) / size))
    number = min(number, pages)
    return rows[(number - 1) * size : number * size], number, pages


def cards(selection: Selection, rows: "pd.Index | list[int]") -> list[dict[Any, Any]]:
    """These posts, with all that the templates show of each."""
    answers, posts = selection.answers.loc[rows], selection.posts
    kinds = selection.kinds(answers)
    found = []
    for row, post in answers.to_dict("index").items():
        where = {"run": selection.run.key, "source": selection.query.source}
        media = "wvl/media?" + urlencode(where | {"post": post["link_id"]})
        files = [post[modality] for modality in ("image", "video") if post[modality]]
        picture_id = post.get("picture_id")
        no_picture = selection.library.public.why_missing(picture_id) if picture_id else ""
        shown = {
            "row": row,
            "excerpt": posts.words[row] or post["id"],
            "modalities": posts.modalities[row],
            "kinds": [kind for kind in KINDS if kinds[kind][row]],
            "note": selection.notes.get(row),
            "media": f"{media}&version={post['fingerprint']}&kind=",
            "has_picture": bool(post["image"] or picture_id) and not no_picture,
            "no_picture": no_picture,
            "media_moved": not all(Path(file).is_file() for file in files),
            "columns": {name: post[name] for name in posts.own_columns if post[name]},
        }
        found.append(post | shown)
    return found


def attempt(make: Callable[..., Made], *arguments: Any) -> tuple[Made | None, str]:
    """What `make` returns, or the reason why not, for a part that a page can do without."""
    try:
        return make(*arguments), ""
    except InputError as error:
        return None, str(error)
