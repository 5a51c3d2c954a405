"""Copy the study's tables into the docs, between `<!-- table: KEY -->` and `<!-- end -->`.

In `<!-- table: KEY rows: A; B -->`, only the rows whose first cell starts with A or B are copied.
"""

import re
from dataclasses import replace
from pathlib import Path

from wvl.explore.library import Library
from wvl.results.reports import Report

ROOT = Path(__file__).parent.parent
TABLE = re.compile(
    r"(?P<mark><!-- table: (?P<key>\S+)(?: rows: (?P<rows>.*?))? -->).*?<!-- end -->", re.S
)


def pages() -> list[Path]:
    return [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def filled(text: str, reports: dict[str, Report], page_name: str) -> str:
    def table(match: re.Match[str]) -> str:
        report = reports[match["key"]]
        if match["rows"]:
            starts = tuple(match["rows"].split("; "))
            rows = [row for row in report.rows if str(row[0]).startswith(starts)]
            report = replace(report, rows=rows, links=[])
        # The README leaves the method to the docs, and the ablation's tables share one note.
        is_bare = page_name == "README.md" or report.kind == "ablation"
        note = "" if is_bare else f"\n\n{report.note}"
        return f"{match['mark']}\n{report.to_markdown()}{note}\n<!-- end -->"

    return TABLE.sub(table, text)


def main() -> None:
    reports = Library().reports
    for page in pages():
        text = filled(page.read_text(encoding="utf-8"), reports, page.name)
        page.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
