"""Tables fit for a paper."""

import os
import re
import shutil
import subprocess

import pytest
from conftest import ROOT
from made import result_folder

from wvl.results.folder import Results
from wvl.results.intervals import Estimate
from wvl.results.reports import SUFFIX, Report
from wvl.results.sheets import class_report, matrix_report, overall_report, results_table

FIGURE = Estimate(-0.125, -0.25, 0.5)
AWKWARD = [
    Report(
        "a_b & 50% #1", "~^\\ <x> {y}", ["[x]", "$"], [["*😀 Привет é «ð»", 1], ["[1]", FIGURE]]
    ),
    Report("Wide", "", ["Name", *(f"Metric {n}" for n in range(12))], [["x", *[FIGURE] * 12]]),
    Report("Long", "", ["Address", "Share"], [["WWW" * 40, FIGURE]] * 30),
    Report("Tall", "", ["Name", *"abcde"], [[f"row {n}", *[FIGURE] * 5] for n in range(70)]),
    Report("Empty", "", ["Name", "Posts"], []),
]


@pytest.fixture
def results(tmp_path):
    labels = ["toxic", "neutral", "non-toxic", "toxic|neutral"] * 3
    return Results.read(result_folder(tmp_path / "run", labels, ["toxic", "neutral"] * 6))


def test_a_caption_names_the_model_the_data_the_task_and_the_intervals(results):
    report = class_report(results, results.judge())
    caption = re.search(r"\\caption\{(.*)\}\\label", report.to_latex())[1]
    for part in ("WVisionBERT-VL", "made (12 posts)", "three classes", r"95\%"):
        assert part in caption
    assert report.file_name == "made-by-class"
    assert r"toxic\textbar{}neutral" in matrix_report(results, results.judge()).to_latex()


def test_p_values_line_up_and_users_text_stays_text():
    report = Report("t", "", ["Value", "p"], [["<b>a|b\n[c](d)", "<0.001"], ["1", "0.250"]])
    assert r"{@{}lr@{}}" in report.to_latex()
    assert report.to_markdown().splitlines()[2] == r"| \<b>a\|b [c]\(d) | <0.001 |"
    assert "<b>" not in report._repr_html_()
    assert Report("t", "", ["Value", "p"], []).to_csv().strip() == "Value,p"


@pytest.mark.skipif(not (shutil.which("pdflatex") or os.getenv("CI")), reason="needs pdflatex")
@pytest.mark.parametrize("size", ["10pt", "11pt", "12pt"])
def test_every_table_compiles_and_fits_an_a4_page(results, tmp_path, size):
    shipped = [*(ROOT / "analysis").rglob(f"*{SUFFIX}"), *(ROOT / "wvl").rglob(f"*{SUFFIX}")]
    reports = [
        *map(Report.load, shipped),
        *(make(results, results.judge()) for make in (matrix_report, overall_report, class_report)),
        results_table([results, results]),
        *AWKWARD,
    ]
    tables = "\\clearpage\n".join(report.to_latex() for report in reports)
    (tmp_path / "paper.tex").write_text(
        f"\\documentclass[a4paper,{size}]{{article}}\\usepackage{{booktabs}}\n"
        f"\\begin{{document}}\n{tables}\\end{{document}}\n",
        "utf-8",
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-1500:]
    assert re.findall(r"Overfull.*|Float too large.*", done.stdout) == []
