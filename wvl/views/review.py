"""The Review tab's page, and what its keys do."""

from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from wvl.errors import InputError
from wvl.explore.journal import append, check_typed
from wvl.explore.library import Run
from wvl.explore.posts import Posts
from wvl.explore.query import Query
from wvl.explore.review.decisions import Reviews, Step
from wvl.explore.review.export import labelled_table
from wvl.explore.review.queue import confidence, queue_order
from wvl.results.runs import UPLOADED
from wvl.views.explorer import Explorer
from wvl.views.html import render


@dataclass(frozen=True)
class Review:
    explorer: Explorer

    def page(self, query: Query) -> str:
        run, posts, reviews, queue = self._open(query)
        decided = reviews.decided
        waiting = next((post for post in queue if post not in decided), "")
        current = query.post if query.post in queue else waiting
        rows = posts.table[posts.table.id == current]
        place = queue.index(current) if current else len(queue)
        chosen = posts.table.id.map({post: step.label for post, step in decided.items()})
        return render(
            "review",
            query=replace(query, run=run.key, post=""),
            run=run,
            runs=self.explorer.library.runs,
            shared=self.explorer.shared,
            queue=queue,
            place=place,
            done=sum(post in decided for post in queue),
            changed=int((chosen.notna() & (chosen != posts.table.predicted)).sum()),
            undoable=bool(reviews.standing),
            decision=decided.get(current),
            posts=self.explorer.with_media(rows.assign(confidence=confidence(rows))),
        )

    def take(self, query: Query, step: Step) -> Query:
        """Store the step. Returns the query of the post to show next."""
        run, posts, reviews, queue = self._open(query)
        query = replace(query.scope(view="review", source="", slice=""), run=run.key)
        if step.action == "undo":
            append(run.reviews, step)
            return replace(query, post=reviews.standing[-1].post if reviews.standing else "")
        if not (posts.table.id == step.post).any():
            raise InputError(f"That run has no post {step.post}.")
        if step.action == "decide" and not step.label:
            raise InputError("Choose a label.")
        check_typed(step.image_caption, step.video_caption)
        append(run.reviews, step)
        if step.action == "send":
            return replace(query, post=step.post)
        later, decided = (
            queue[queue.index(step.post) + 1 :] if step.post in queue else [],
            reviews.decided,
        )
        return replace(query, post=next((post for post in later if post not in decided), ""))

    def labels(self, query: Query, balance: bool) -> pd.DataFrame:
        """An upload's media paths are given as in its zip; on a shared app, others by name only."""
        run, posts, reviews, _ = self._open(query)
        table = labelled_table(posts, reviews, run.manifest.review_share, balance)

        def short(file: str) -> str:
            if file and Path(file).is_relative_to(run.folder / UPLOADED):
                return Path(file).relative_to(run.folder / UPLOADED).as_posix()
            return Path(file).name if self.explorer.shared else file

        return table.assign(image=table.image.map(short), video=table.video.map(short))

    def _open(self, query: Query) -> tuple[Run, Posts, Reviews, list[str]]:
        run = self.explorer.library.run(query.run)
        posts, reviews = self.explorer.library.posts(run)[0], Reviews.read(run.reviews)
        queued = posts.table.id[queue_order(posts.table, run.manifest.review_share)].tolist()
        sent = posts.table.id[posts.table.id.isin(reviews.sent)].tolist()
        return run, posts, reviews, list(dict.fromkeys([*queued, *sent]))
