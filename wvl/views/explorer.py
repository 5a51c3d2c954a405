"""The explorer's pages. Each is a function of a query, and every link on it is another query."""

import posixpath
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from wvl.errors import InputError
from wvl.explore import failures
from wvl.explore.journal import append
from wvl.explore.library import Library
from wvl.explore.notes import Note, read_notes, tag_counts
from wvl.explore.posts import Posts, Verdicts
from wvl.explore.query import Query
from wvl.figures.plots import curves, differences
from wvl.figures.posts import posts_figure
from wvl.figures.style import picture_url
from wvl.media import previews
from wvl.post import CHANNELS, READ_CHANNELS, Post
from wvl.results.metrics import METRIC_NAMES, Estimate, estimates
from wvl.results.reports import Cell, Report
from wvl.tables.splits import groups_of
from wvl.tables.spreadsheet import to_csv
from wvl.views.html import render

PAGE = 12
MAX_BOOTSTRAPPED = 4000  # posts; for more, a click would take seconds and the intervals are narrow


@dataclass(frozen=True)
class Explorer:
    library: Library
    video_url: Callable[[Path], str]
    shared: bool = False  # what a visitor writes is kept only for some hours

    def page(self, query: Query) -> str:
        pages = {
            "matrix": self.matrix,
            "failures": self.failures,
            "coding": self.coding,
            "ablations": self.ablations,
        }
        return pages.get(query.view, self.tables)(query)

    def matrix(self, query: Query) -> str:
        context, posts, verdicts = self._open(query, download=False)
        table, scored = verdicts.table, verdicts.scored
        if table.empty:
            said = posts.judge(query.slice, unlabelled=True).table.said.value_counts()
            return render("matrix", **context, counts=None, said=said)
        order = [*scored.classes, *sorted(set(table.true.unique()) - set(scored.classes))]
        counts = table.groupby(["true", "said"]).size().unstack(fill_value=0)
        counts = counts.reindex(
            index=[x for x in order if x in counts.index],
            columns=list(scored.classes),
            fill_value=0,
        )
        if len(table) <= MAX_BOOTSTRAPPED:
            found, note = estimates(scored, groups_of(table)), "Intervals are 95%, by bootstrap."
        else:
            found = {
                name: Estimate(None if pd.isna(x) else x) for name, x in scored.measure().items()
            }
            note = (
                f"Over {MAX_BOOTSTRAPPED:,} posts, intervals are left to the folder's metrics.json."
            )
        classes: list[list[Cell]] = [
            [
                name,
                int((scored.truth == index).sum()),
                *(found[f"{name}/{m}"] for m in ("precision", "recall", "f1", "roc_auc")),
            ]
            for index, name in enumerate(scored.classes)
        ]
        reports = [
            Report(
                "Overall",
                note,
                ["Posts", *METRIC_NAMES.values()],
                [[len(table), *(found[m] for m in METRIC_NAMES)]],
            ),
            Report(
                "By class", "", ["Class", "Posts", "Precision", "Recall", "F1", "ROC-AUC"], classes
            ),
        ]
        cells: list[list[Cell]] = [[str(name), *map(int, row)] for name, row in counts.iterrows()]
        download = Report(
            "Confusion matrix", "", ["True", *(f"Said {c}" for c in scored.classes)], cells
        )
        return render(
            "matrix",
            **context,
            counts=counts,
            download=download,
            reports=reports,
            plots=curves(scored),
        )

    def failures(self, query: Query) -> str:
        context, posts, verdicts = self._open(query, download=True)
        query, other, changes = context["query"], None, None
        if query.against:
            theirs = self.library.run(query.against)
            their_posts, _ = self.library.posts(
                theirs, query.source if query.source in theirs.sources else ""
            )
            other = their_posts.judge("", verdicts.task, query.threshold)
            changes = {
                name: int(hits.sum()) for name, hits in failures.compare(verdicts, other).items()
            }
        elif query.show in ("fixes", "breaks"):
            query = replace(query, show="wrong")
        found = failures.select(posts, verdicts, query, other)
        pages = max(1, -(-len(found) // PAGE))
        query = replace(query, page=min(query.page, pages))
        listed = found.iloc[(query.page - 1) * PAGE : query.page * PAGE]
        chosen = verdicts.table[verdicts.table.id == query.post] if query.post else listed.head(1)
        similar = [
            row
            for at in chosen.index
            for row in posts.similar(at, 20)
            if row in verdicts.table.index
        ]
        weakest, tried = failures.weakest_slices(posts, verdicts)
        drawn = verdicts.table[verdicts.table.id.isin(query.figure)]
        return render(
            "failures",
            **context | {"query": query},
            found=len(found),
            pages=pages,
            listed=listed.to_dict("index"),
            chosen=self.with_media(chosen),
            similar=verdicts.table.loc[similar[:4]].to_dict("index"),
            weakest=weakest,
            tried=tried,
            changes=changes,
            figure=posts_figure(drawn) if query.figure else "",
            kinds=failures.kinds(verdicts),
            KINDS=failures.KINDS,
            notes=read_notes(context["run"].notes),
        )

    def coding(self, query: Query) -> str:
        context, _, verdicts = self._open(query, download=True)
        sample = failures.sample_failures(verdicts, query.size, query.seed)
        notes = read_notes(context["run"].notes)
        return render(
            "coding",
            **context,
            sample=self.with_media(sample),
            notes=notes,
            kinds=failures.kinds(verdicts),
            KINDS=failures.KINDS,
        )

    def tags(self, query: Query) -> str:
        """Apart from `coding`, so that it can change while a note is being typed."""
        context, _, verdicts = self._open(query, download=False)
        notes = read_notes(context["run"].notes)
        sample = failures.sample_failures(verdicts, query.size, query.seed)
        rows = [
            [note.post, ", ".join(note.tags), note.text]
            for note in notes.values()
            if note.tags or note.text
        ]
        everything = to_csv(pd.DataFrame(rows, columns=["id", "tags", "note"])) if rows else ""
        return render("tags", report=tag_counts(notes, sample.id), everything=everything)

    def ablations(self, query: Query) -> str:
        reports = {key: r for key, r in self.library.reports.items() if r.kind == "ablation"}
        key = query.table if query.table in reports else next(iter(reports), "")
        report = reports.get(key)
        return render(
            "ablations",
            query=replace(query, table=key),
            reports=reports,
            report=report,
            links=self._links(key) if report else [],
            plot=differences(report) if report else "",
            runs=self.library.runs,
        )

    def tables(self, query: Query) -> str:
        reports = {key: r for key, r in self.library.reports.items() if r.kind != "ablation"}
        return render("tables", reports=reports, links={key: self._links(key) for key in reports})

    def post(self, query: Query) -> Post:
        """The post that a link to Analyse names."""
        run = self.library.run(query.run)
        table = self.library.posts(run, query.source, True)[0].table
        row = next((row for _, row in table[table.id == query.post].iterrows()), None)
        if row is None:
            raise InputError(f"That run has no post {query.post}.")
        files = {
            m: row[m] if row[m] and Path(row[m]).is_file() else None for m in ("image", "video")
        }
        # Its files go on the page, so a result folder must not be able to name just any file.
        if files["image"]:
            previews.picture(Path(row.image), 32)
        if files["video"]:
            previews.poster(Path(row.video))
        # Words that the run was given, not read, are given again, so that Analyse agrees with it.
        given = [
            c
            for c in READ_CHANNELS
            if run.manifest.public or c in row.given.split() or not files[CHANNELS[c]]
        ]
        return Post(row.text or None, **files, **{c: row[c] or None for c in given})

    def annotate(self, key: str, post: str, tags: str, text: str) -> None:
        run = self.library.run(key)
        if not (run.table.id == post).any():
            raise InputError(f"That run has no post {post}.")
        append(run.notes, Note.typed(post, tags, text))

    def _open(self, query: Query, download: bool) -> tuple[dict[str, Any], Posts, Verdicts]:
        run = self.library.run(query.run)
        posts, problem = self.library.posts(run, query.source, download)
        if query.view == "failures" and not posts.labelled:
            query = replace(query, show="unlabelled")
        unlabelled = query.view == "failures" and query.show == "unlabelled"
        verdicts = posts.judge(query.slice, query.task or None, query.threshold, unlabelled)
        context = {
            "query": replace(query, run=run.key),
            "run": run,
            "runs": self.library.runs,
            "shared": self.shared,
        }
        return context | {"posts": posts, "verdicts": verdicts, "problem": problem}, posts, verdicts

    def _links(self, key: str) -> list[str]:
        """For each row of a table, the link to its posts, or ""."""
        links = []
        for link in self.library.reports[key].links:
            folders = {
                f: posixpath.normpath(posixpath.join(posixpath.dirname(key), link[f]))
                for f in ("run", "against")
                if f in link
            }
            fields: dict[str, Any] = link | folders
            if fields.get("run") not in self.library.runs:
                links.append("")
            elif fields.get("against", fields["run"]) == fields["run"]:
                links.append(Query(view="matrix").link(**fields | {"against": ""}))
            else:
                links.append(Query(view="failures", show="breaks").link(**fields))
        return links

    def with_media(self, table: pd.DataFrame) -> dict[Any, dict[Any, Any]]:
        records: dict[Any, dict[Any, Any]] = table.to_dict("index")
        for post in records.values():
            post["picture"] = post["clip"] = post["poster"] = post["missing"] = ""
            try:
                if post["image"]:
                    post["picture"] = picture_url(previews.picture(Path(post["image"]), 480))
                if post["video"]:
                    # Shown until it plays, and instead if the browser lacks its codec.
                    poster = previews.poster(Path(post["video"]))
                    post["poster"] = "" if poster is None else picture_url(poster)
                    post["clip"] = self.video_url(Path(post["video"]))
            except (InputError, OSError):
                post["missing"] = "This post's media is no longer where the result folder says."
        return records
