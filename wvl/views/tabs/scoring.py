"""The Your data tab: the upload form, the jobs, and the runs that they made."""

from dataclasses import dataclass
from threading import Lock
from typing import Any

from cachetools import LRUCache, cached

from wvl.explore.library import Run
from wvl.explore.orphans import all_orphans
from wvl.explore.query import Query
from wvl.explore.review.decisions import Reviews
from wvl.explore.review.queue import REVIEW_SHARE
from wvl.explore.workspace import Workspace
from wvl.media.limits import MAX_MEGABYTES
from wvl.tables.options import FIELDS
from wvl.views.tabs.page import Page, attempt, by_state, page

LISTED_FAILURES = 50
REMEMBERED_RUNS = 1000


@dataclass(frozen=True)
class Counts:
    scored: int
    failed: int
    reasons: list[dict[Any, Any]]  # `id` and `error` of the first that failed
    labelled: bool


def your_data(workspace: Workspace, query: Query) -> Page:
    origins = {job.folder: job.plan.address for job in workspace.jobs}
    own = [run for run in workspace.library.runs.values() if run.is_upload and not run.is_variant]
    listed, damaged = [], dict(workspace.library.damaged)
    for run in own:
        entry, problem = attempt(_entry, run, origins.get(run.folder, ""))
        if entry:
            listed.append(entry)
        else:
            damaged[run.folder.name] = problem
    return page(
        workspace,
        query,
        jobs=by_state(workspace.jobs)[0],
        listed=listed,
        damaged=damaged,
        orphans=len(all_orphans(workspace.library)),
        FIELDS=FIELDS,
        REVIEW_SHARE=REVIEW_SHARE,
        MAX_MEGABYTES=MAX_MEGABYTES,
    )


def _entry(run: Run, origin: str) -> dict[str, Any]:
    """`origin` is the address of the posts that the run was made from, if they are a run's."""
    return {
        "run": run,
        "address": Query(run=run.key),
        "against": Query.parse(origin).run,
        "counts": _counts(run),
        "reviewed": Reviews.read(run.reviews).count(),
    }


@cached(LRUCache(REMEMBERED_RUNS), lock=Lock())
def _counts(run: Run) -> Counts:
    failed = run.table[run.table.error != ""]
    reasons = failed[["id", "error"]].head(LISTED_FAILURES).to_dict("records")
    labelled = bool((run.table.label != "").any())
    return Counts(len(run.table) - len(failed), len(failed), reasons, labelled)
