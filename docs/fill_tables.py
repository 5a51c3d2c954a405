"""Copy the study's tables into the docs, between `<!-- table: KEY -->` and `<!-- end -->`."""

import re
from pathlib import Path

from wvl.explore.library import Library

ROOT = Path(__file__).parent.parent


def main() -> None:
    reports = Library().reports
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:

        def filled(match: re.Match[str], page: Path = page) -> str:
            report = reports[match[2]]
            # The README leaves the method to the docs, and the ablation's tables share one note.
            bare = page.name == "README.md" or report.kind == "ablation"
            note = "" if bare else f"\n\n{report.note}"
            return f"{match[1]}\n{report.to_markdown()}{note}\n<!-- end -->"

        text = page.read_text(encoding="utf-8")
        text = re.sub(r"(<!-- table: (\S+) -->).*?<!-- end -->", filled, text, flags=re.S)
        page.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
