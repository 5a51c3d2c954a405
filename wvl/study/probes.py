"""Probes of the public runs: which parts does the model rely on, and which changes move it?"""

from dataclasses import replace
from pathlib import Path

from wvl.evaluation.changes import Probe
from wvl.evaluation.probes import run_probe
from wvl.evaluation.reliance import reliance
from wvl.results.comparison import Comparison, compare
from wvl.results.folder import Results
from wvl.results.reports import Cell, Report, file_name, show_p
from wvl.results.saving import save
from wvl.study import quality
from wvl.study.context import Study

# The run, the source, its name, and how many of its posts are probed.
MULTIMODAL = [
    ("held-out", "harmeme", "HarMeme", 150),
    ("held-out", "multioff", "MultiOFF", 150),
    ("outside", "multihateclip", "MultiHateClip", 40),
]
TWEETS = 150
TEXT_PROBES = [
    ("group-tweets", Probe(swap=("islam", "kristen", "cina", "yahudi"))),
    ("ibrohim2019", Probe(disguise="digits")),
    ("ibrohim2019", Probe(disguise="stars")),
    ("ibrohim2019", Probe(add="Terima kasih, semoga sehat selalu.")),
]
CONTENT = ["text", "image", "image_text", "speech"]


def run(study: Study) -> None:
    for name, source, title, count in MULTIMODAL:
        found = reliance(_with_posts(study, name, source), study.analyzer, sample=count)
        folder, unchanged = study.out / "probes" / source, f"../../{name}"
        links = [{"run": unchanged, "source": source}]
        for both in found.comparisons.values():
            links.append({"run": _saved(both, folder), "against": unchanged, "source": source})
        replace(
            found.report,
            title=f"What does it rely on? {title}",
            provenance=study.provenance,
            links=links,
        ).save(folder, "reliance")
    _text_probes(study)


def _text_probes(study: Study) -> None:
    rows: list[list[Cell]] = []
    links = []
    for source, probe in TEXT_PROBES:
        results = _with_posts(study, "held-out", source)
        if not probe.swap:  # which changes few of the posts
            results = results.only(results.table.sample(frac=1, random_state=0).index[:TWEETS])
        both = compare(results, run_probe(results, study.analyzer, probe))
        changed, difference = int(both.posts.changed.sum()), both.differences["macro_f1"]
        p_value = show_p(both.macro_f1_p_value)
        rows.append([source, probe.description, changed, both.flip_rate, difference, p_value])
        probed = _saved(both, study.out / "probes" / source)
        links.append({"run": f"probes/{source}/{probed}", "against": "held-out", "source": source})
    Report(
        "Probes of real tweets",
        "Test-split tweets, changed in one way. The flip rate is the share of the changed posts "
        "that get another class, with Wilson's 95% interval. The difference in macro-F1 is paired, "
        "by bootstrap, and its p is by a permutation test.",
        ["Data", "Change", "Posts changed", "Flip rate", "Difference in macro-F1", "p"],
        rows,
        study.provenance,
        links=links,
    ).save(study.out, "probes")


def _with_posts(study: Study, name: str, source: str) -> Results:
    """One source of a run that the quality step wrote, with the posts that it does not store."""
    results = Results.read(study.out / name)
    posts = quality.tables(study)[name]
    table = results.table.assign(**{column: posts[column].to_numpy() for column in CONTENT})
    table = table[table.source == source]
    return replace(results, table=table, embeddings=None)


def _saved(both: Comparison, folder: Path) -> str:
    """Save a probe's run, and return where it is in `folder`."""
    place = f"variants/{file_name(both.second.manifest.probe)}"
    save(both.second, folder / place)
    return place
