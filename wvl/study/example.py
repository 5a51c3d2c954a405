"""The finished analysis that the page opens on, so that a first look costs no model time."""

from wvl.paths import shipped
from wvl.results.provenance import write_json
from wvl.study.context import Study
from wvl.tables.table import read_table, to_posts
from wvl.views.analysis import EXAMPLE_FILE, Example


def run(study: Study) -> None:
    (post,) = to_posts(read_table(shipped("examples") / "posts.csv").query("id == 'meme'"))
    analyzer = study.analyzer
    example = Example.of(
        analyzer.analyze(post), analyzer.explain(post), analyzer.caption(post), study.provenance
    )
    write_json(study.out / EXAMPLE_FILE, example)
