"""The tabs that test a cause over many posts: Probes, and Words and heads."""

from functools import lru_cache
from typing import Any

import pandas as pd

from wvl.evaluation.changes import DISGUISES, KEEP, PART_NAMES
from wvl.explore.jobs import REPORT, Job, Kind
from wvl.explore.library import UPLOAD
from wvl.explore.media import with_attention
from wvl.explore.query import SCOPE, Query
from wvl.explore.selection import Selection
from wvl.explore.workspace import Workspace
from wvl.figures import charts
from wvl.results.heads import HeadEffects
from wvl.results.reports import SUFFIX, Report
from wvl.results.verdicts import FALSE_ALARM, Verdicts
from wvl.results.words import error_words, word_report
from wvl.views.tabs.page import PAGE, Page, Plot, by_state, cards, run_page
from wvl.views.tabs.reporting import row_links

REMEMBERED = 8


def probes(workspace: Workspace, query: Query) -> Page:
    selection = Selection(workspace.library, query, download=True)
    jobs = _jobs_on(workspace, selection, "probe", "reliance")
    waiting, done = by_state(jobs)
    composed = selection.posts.table.index[selection.is_composed]
    return run_page(
        workspace,
        selection,
        selection.query,
        jobs=waiting,
        in_slice=int((selection.in_slice & ~selection.is_composed).sum()),
        filtered=len(selection.found.difference(composed)),
        probed=[_probed(job) for job in done if job.plan.kind == "probe"],
        reliances=[_reliance(job) for job in done if job.plan.kind == "reliance"],
        stored=_stored_reliances(selection),
        PART_NAMES=PART_NAMES,
        DISGUISES=DISGUISES,
        KEEP=KEEP,
    )


def _jobs_on(workspace: Workspace, selection: Selection, *kinds: Kind) -> list[Job]:
    jobs = [job for job in workspace.jobs if job.plan.kind in kinds]
    return [job for job in jobs if Query.parse(job.plan.address).run == selection.run.key]


def _comparison_link(job: Job, run: str) -> str:
    origin = Query.parse(job.plan.address)
    scope = origin.only("source", "task", "threshold")
    return scope.link(view="compare", run=run, against=origin.run)


def _probed(job: Job) -> dict[str, Any]:
    link = _comparison_link(job, UPLOAD + job.name)
    return {"job": job, "link": link, "summary": job.status().text}


def _reliance(job: Job) -> dict[str, Any]:
    report = Report.load(job.folder / "variants" / f"reliance{SUFFIX}")
    runs = [row.get("run") for row in report.links]
    links = [run and _comparison_link(job, f"{UPLOAD}{job.name}/variants/{run}") for run in runs]
    return {"job": job, "report": report, "links": links, "summary": job.status().text}


def _stored_reliances(selection: Selection) -> list[tuple[Report, list[str]]]:
    """The finished tables, such as the study's, whose probes were made from this run."""
    library, shown, found = selection.library, selection.query, []
    for key, report in library.reports.items():
        if key.endswith("/reliance"):
            links = row_links(library, key)
            origin = Query.parse(max(links, default=""))
            if origin.against == shown.run and shown.source in ("", origin.source):
                found.append((report, links))
    return found


def drivers(workspace: Workspace, query: Query) -> Page:
    selection = Selection(workspace.library, query, download=True)
    query = selection.query
    jobs = _jobs_on(workspace, selection, "words", "heads")
    waiting, done = by_state(jobs)
    address = query.only(*SCOPE).link()
    latest = {job.plan.kind: job for job in reversed(done) if job.plan.address == address}
    if "words" in latest:
        words = Report.load(latest["words"].folder / f"{REPORT}{SUFFIX}")
    else:
        words = word_report(selection.results, selection.verdicts, _words(selection.verdicts))
    return run_page(
        workspace,
        selection,
        query,
        jobs=waiting,
        words=words,
        words_tested="words" in latest,
        word_links=[_word_link(query, str(word), str(kind)) for word, kind, *_ in words.rows],
        has_attention=not with_attention(selection).empty,
        heads=_heads(selection, latest["heads"]) if "heads" in latest else None,
    )


def _heads(selection: Selection, job: Job) -> dict[str, Any]:
    """The grid, and the posts of the head that the address names, or else of the strongest."""
    study = HeadEffects.load(job.folder)
    sizes = {f"{way},{head}": size for (way, head), size in study.grid.stack().dropna().items()}
    chosen = selection.query.head
    if chosen not in sizes:
        chosen = max(sizes, key=sizes.__getitem__)
    direction, _, head = chosen.rpartition(",")
    changes = study.posts_for(direction, int(head))
    # A folder that was written over since may have other posts in these rows.
    changes = changes[changes.id == selection.posts.table.id.reindex(changes.index)].head(PAGE)
    report = study.heads_report
    hint = f"{report.note} Click a cell for the posts where that head matters most."
    return {
        "job": job,
        "study": study,
        "grid": Plot(report.title, charts.head_grid(study), report.file_name, hint, "head"),
        "direction": direction,
        "head": head,
        "posts": list(zip(cards(selection, changes.index), changes.change, strict=True)),
    }


@lru_cache(REMEMBERED)
def _words(verdicts: Verdicts) -> pd.DataFrame:
    return error_words(verdicts)


def _word_link(query: Query, word: str, kind: str) -> str:
    return query.posts_link(word=word, show="false alarms" if kind == FALSE_ALARM else "misses")
