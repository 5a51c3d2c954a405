"""The explorer's pages. Each is a function of a query, and every link on it is another query."""

import posixpath
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from wvl.data.spreadsheet import to_csv
from wvl.errors import InputError
from wvl.evaluation.metrics import METRIC_NAMES, Estimate, estimates, groups_of
from wvl.evaluation.reports import Cell, Report
from wvl.explore import failures
from wvl.explore.library import Library, Run
from wvl.explore.notes import Note, tag_counts
from wvl.explore.posts import Posts, Verdicts
from wvl.explore.query import Query
from wvl.figures.plots import curves, differences
from wvl.figures.posts import posts_figure
from wvl.figures.style import picture_url
from wvl.media.image import image_frames, shrink
from wvl.ui.html import render

PAGE = 12
MAX_BOOTSTRAPPED = 4000  # posts; for more, a click would take seconds and the intervals are narrow


@dataclass(frozen=True)
class Explorer:
    library: Library
    notes: Callable[[Run], dict[str, Note]]
    video_url: Callable[[Path], str]
    shared: bool = False  # notes last only for the visit

    def page(self, query: Query) -> str:
        pages = {
            "matrix": self.matrix,
            "failures": self.failures,
            "coding": self.coding,
            "ablations": self.ablations,
        }
        return pages.get(query.view, self.tables)(query)

    def matrix(self, query: Query) -> str:
        context, _, verdicts = self._open(query, download=False)
        table, scored = verdicts.table, verdicts.scored
        if table.empty:
            return render("matrix", **context, counts=None)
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
            chosen=self._with_media(chosen),
            similar=verdicts.table.loc[similar[:4]].to_dict("index"),
            weakest=weakest,
            tried=tried,
            changes=changes,
            figure=posts_figure(drawn) if query.figure else "",
            kinds=failures.kinds(verdicts),
            KINDS=failures.KINDS,
            notes=self.notes(context["run"]),
        )

    def coding(self, query: Query) -> str:
        context, _, verdicts = self._open(query, download=True)
        sample = failures.sample_failures(verdicts, query.size, query.seed)
        notes = self.notes(context["run"])
        return render(
            "coding",
            **context,
            sample=self._with_media(sample),
            notes=notes,
            kinds=failures.kinds(verdicts),
            KINDS=failures.KINDS,
        )

    def tags(self, query: Query) -> str:
        """Apart from `coding`, so that it can change while a note is being typed."""
        context, _, verdicts = self._open(query, download=False)
        notes = self.notes(context["run"])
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

    def _open(self, query: Query, download: bool) -> tuple[dict[str, Any], Posts, Verdicts]:
        run = self.library.run(query.run)
        posts, problem = self.library.posts(run, query.source, download)
        verdicts = posts.judge(query.slice, query.task or None, query.threshold)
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

    def _with_media(self, table: pd.DataFrame) -> dict[Any, dict[Any, Any]]:
        records: dict[Any, dict[Any, Any]] = table.to_dict("index")
        for post in records.values():
            post["picture"] = post["clip"] = post["missing"] = ""
            try:
                if post["image"]:
                    post["picture"] = picture_url(
                        shrink(next(image_frames(Path(post["image"]))), 480)
                    )
                if post["video"]:
                    post["clip"] = self.video_url(Path(post["video"]))
            except (InputError, OSError):
                post["missing"] = "This post's media is no longer where the result folder says."
        return records
