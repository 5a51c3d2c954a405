"""The attention view with 2,000 words, an image and a clip."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

from benchmarks.inputs import Inputs
from benchmarks.measure import Row, shown
from wvl import Analyzer, Post
from wvl.paths import shipped
from wvl.views.analysis import About, Analysis
from wvl.views.export import export

# The slowest of the clicks, each timed until the next frame has been drawn.
SLOWEST = """async (selector) => {
  let slowest = 0;
  for (const node of [...document.querySelectorAll(selector)].slice(0, 30)) {
    const start = performance.now();
    node.click();
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    slowest = Math.max(slowest, performance.now() - start);
  }
  return slowest;
}"""


def run(inputs: Inputs) -> Iterator[Row]:
    words = " ".join(inputs.texts(400)).split()[:2000]
    media, analyzer = shipped("examples") / "media", Analyzer.load()
    post = Post(" ".join(words), media / "meme.jpg", media / "brief-cue.mp4")
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        about = About("", "", "")
        files = export(Analysis(about, analyzer.analyze(post), analyzer.explain(post), {}))
        Path(folder, "analysis.html").write_text(files["analysis.html"], encoding="utf-8")
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(Path(folder, "analysis.html").as_uri())
        loaded = page.evaluate("performance.getEntriesByType('navigation')[0].domComplete")
        yield Row("Load the analysis of 2,000 words, an image and a clip", shown(loaded / 1000))
        slowest = max(page.evaluate(SLOWEST, kind) for kind in (".side .word", ".patch", ".head"))
        yield Row("Slowest change of word, patch or head in it", shown(slowest / 1000))
