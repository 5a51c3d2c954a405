"""The example notebook, run in a real kernel, and its displays in a real browser."""

import re
from dataclasses import fields

import nbformat
from conftest import PATIENCE_MS, ROOT
from nbclient import NotebookClient
from playwright.sync_api import expect

from wvl import Comparison, Post, Run
from wvl.evaluation.changes import Probe
from wvl.evaluation.reliance import Reliance
from wvl.media.reading import Reading
from wvl.result import AttentionMap, Effect, Explanation, Result, Subset, Token
from wvl.results.heads import HeadEffects
from wvl.results.intervals import Estimate

INTERNAL = {"results", "rules", "second_rows", "titles", "verdicts"}  # for the page's own use
CHECKS = """
assert (words.word[0], words.drives[0]) == ("anjing", True)
assert tested.flip_rate.value == 1 and tested.p_value < 0.05
"""


def test_the_example_notebook_finds_its_cause_and_shows_its_views(browser, tmp_path):
    notebook = nbformat.read(ROOT / "examples" / "notebook.ipynb", as_version=4)
    notebook.cells.append(nbformat.v4.new_code_cell(CHECKS))
    NotebookClient(notebook, timeout=PATIENCE_MS // 1000).execute(cwd=tmp_path)
    shown = [
        output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])
    ]
    (figure,) = filter(None, (one.get("application/vnd.plotly.v1+json") for one in shown))
    assert [line["name"] for line in figure["data"]] == ["word_list", "WVisionBERT-VL"]

    page, faults = browser.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda asked: asked.url.startswith("data:") or faults.append(asked.url))
    page.set_content("".join(one.get("text/html", "") for one in shown))
    expect(page.get_by_text("McNemar").first).to_be_visible()
    expect(page.frame_locator("[title='Measured effects']").locator("body")).to_contain_text("bola")
    attention = page.frame_locator("[title='Label and attention']").locator("wvl-attention")
    head = attention.locator(".overview [aria-pressed]").first
    head.click()
    expect(head).to_have_attribute("aria-pressed", "true")
    expect(attention).to_contain_text("kucing")
    page.close()
    assert faults == []


def test_every_public_field_is_documented():
    page = (ROOT / "docs" / "python.md").read_text("utf-8")
    documented = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", page))))
    of_one_post = [Post, Result, Reading, AttentionMap, Token, Explanation, Effect, Subset]
    of_many = [Run, Comparison, Reliance, HeadEffects, Estimate]
    names = {name for kind in of_one_post + of_many for name in dir(kind)}
    names |= {field.name for kind in [*of_one_post, *of_many, Probe] for field in fields(kind)}
    public = {name for name in names if not name.startswith("_")}
    assert public - documented - INTERNAL == set()
