"""The tabs that show posts: Failures, Coding errors and Review."""

from concurrent.futures import Future, wait
from dataclasses import replace
from typing import Any

import pandas as pd

from wvl.evaluation.training_posts import TrainingPosts, training_posts
from wvl.explore import samples
from wvl.explore.actions import under_review
from wvl.explore.atlas import background
from wvl.explore.failures import weakest_slices
from wvl.explore.media import picture_file
from wvl.explore.notes import tag_counts
from wvl.explore.query import MAX_SAMPLE, Query
from wvl.explore.review.decisions import CAPTIONS, Reviews, offered_captions
from wvl.explore.review.queue import confidence, reviewable
from wvl.explore.selection import ANY_TAG, Selection
from wvl.explore.workspace import Workspace
from wvl.figures.posts import posts_figure
from wvl.results.sheets import captioned
from wvl.views.tabs.page import PAGE, PATIENCE_SECONDS, Page, attempt, cards, paged, run_page

GRID_PAGE = 24
_indexing: dict[tuple[str, str], Future[TrainingPosts]] = {}  # by the model's name and hash


def failures(workspace: Workspace, query: Query) -> Page:
    selection = Selection(workspace.library, query, download=True)
    query, answers = selection.query, selection.answers
    found, problem = attempt(lambda: selection.found)
    if found is None:
        found = answers.index[:0]
    listed, number, pages = paged(found, query.p, GRID_PAGE if query.grid else PAGE)
    chosen = answers.index[answers.link_id == query.post]
    if chosen.empty:
        chosen = listed[:1]
    similar = [row for at in chosen for row in selection.posts.similar(at)]
    figure, figure_problem = attempt(_ticked_figure, selection) if query.drawn else ("", "")
    tags = sorted({tag for note in selection.notes.values() for tag in note.tags})
    return run_page(
        workspace,
        selection,
        replace(query, p=number),
        found=len(found),
        problem=problem,
        pages=pages,
        listed=cards(selection, listed),
        chosen=cards(selection, chosen),
        similar=cards(selection, similar),
        training=_nearest_training_posts(workspace, selection, chosen),
        weakest=weakest_slices(selection.posts, selection.verdicts),
        figure=figure,
        figure_problem=figure_problem,
        tags=[ANY_TAG, *tags] if selection.notes else [],
    )


def _nearest_training_posts(
    workspace: Workspace, selection: Selection, chosen: pd.Index
) -> dict[str, Any] | None:
    """They are the owner's data, so a shared app shows none."""
    if workspace.shared or chosen.empty or not selection.query.training:
        return None
    manifest = selection.run.manifest
    key = manifest.model.name, manifest.provenance.checkpoint_sha256
    if key not in _indexing:
        _indexing[key] = background.submit(training_posts, manifest)
    if wait([_indexing[key]], PATIENCE_SECONDS).not_done:
        return {"waiting": True}
    indexed, problem = attempt(_indexing[key].result)
    if indexed is None:
        _indexing.pop(key, None)  # the data may be here by the next click
        return {"problem": problem}
    return {"posts": indexed.nearest(selection.posts.words[chosen[0]]).to_dict("records")}


def _ticked_figure(selection: Selection) -> str:
    """Ticks hold over pages, filters and data sets, so the posts are sought in the whole run."""
    whole = Selection(selection.library, replace(selection.query, source=""))
    answers = whole.answers.set_index("link_id", drop=False)
    ticked = answers.loc[[post for post in selection.query.ticked if post in answers.index]]
    if selection.run.manifest.public:
        for link_id, post in ticked.iterrows():
            if post.picture_id:
                ticked.loc[link_id, "image"] = str(picture_file(whole, post))
    return posts_figure(ticked)


def coding(workspace: Workspace, query: Query) -> Page:
    selection = Selection(workspace.library, query, download=True)
    sample = samples.of_selection(selection)
    rows = sample.rows(selection.posts.table)
    counts = tag_counts(selection.notes, rows)
    query = replace(selection.query, size=sample.query.size, seed=sample.query.seed)
    return run_page(
        workspace,
        selection,
        query,
        sample=cards(selection, rows),
        counts=captioned(counts, selection.results, selection.rule, len(rows)),
        stored=samples.read_samples(selection.run.samples),
        settings=sample.settings,
        tag_links=[query.posts_link(show="all", tag=str(row[0])) for row in counts.rows],
        MAX_SAMPLE=MAX_SAMPLE,
        ANY_TAG=ANY_TAG,
    )


def review(workspace: Workspace, query: Query) -> Page:
    query = Selection(workspace.library, query, download=True).query
    selection = under_review(workspace.library, query)
    table, reviews = selection.posts.table, Reviews.read(selection.run.reviews)
    queue, decided = reviewable(selection.posts, reviews), reviews.decided(table)
    named = [row for row in table.index[table.link_id == query.item] if row in queue]
    waiting = [row for row in queue if row not in decided]
    current = (named or waiting)[:1]
    place = queue.index(current[0]) if current else len(queue)
    shown = cards(selection, current)
    for post in shown:
        rows = table.loc[current]
        post |= {"decision": decided.get(post["row"]), "confidence": confidence(rows).iloc[0]}
        for column in CAPTIONS:
            written = reviews.captions(rows, column)
            post[column] = written.get(post["row"], offered_captions(rows, column).iloc[0])
    last = reviews.last_decided(table)
    proposed = table.predicted[list(decided)].tolist()
    return run_page(
        workspace,
        selection,
        replace(query, item=shown[0]["link_id"] if shown else ""),
        queued=len(queue),
        done=len(queue) - len(waiting),
        changed=sum(step.label != p for step, p in zip(decided.values(), proposed, strict=True)),
        place=place,
        previous=table.link_id[queue[place - 1]] if place else None,
        following=table.link_id[queue[place + 1]] if place + 1 < len(queue) else None,
        undoable=None if last is None else table.link_id[last],
        shown=shown,
    )
