"""Through the browser: the start, a label, an upload, a review and the exports."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from time import perf_counter

import pandas as pd
from playwright.sync_api import Browser, Page, sync_playwright

from benchmarks.inputs import Inputs
from benchmarks.measure import Row, shown, timed, watching
from benchmarks.server import APP, started
from wvl import Analyzer, Post
from wvl.paths import home

EMPTY_APP = (
    "import gradio as gr\n"
    "with gr.Blocks(analytics_enabled=False) as app: gr.Textbox()\n"
    "app.launch(ssr_mode=False)"
)
# From a click until the frame after an element that is new has appeared, in seconds.
CLICK = """async ([button, awaited]) => {
  const start = performance.now(), old = document.querySelector(awaited);
  document.querySelector(button).click();
  do await new Promise(requestAnimationFrame);
  while ([old, null].includes(document.querySelector(awaited)));
  return (performance.now() - start) / 1000;
}"""


def run(inputs: Inputs) -> Iterator[Row]:
    texts, clip, meme = inputs.texts(1000), inputs.clip(0), inputs.meme(1)
    analyzer = Analyzer.load()
    direct = median(timed(analyzer.analyze, Post(text)) for text in texts[:15])
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        starts = [(_start(browser, str(APP)), _start(browser, "-c", EMPTY_APP)) for _ in range(3)]
        ours, empty = map(median, zip(*starts, strict=True))
        work = "Start until the page can be typed in, against an empty Gradio app"
        yield Row(work, shown(ours), shown(empty), f"{ours / empty:.2f}× its time")

        with started(home()) as (address, pid), watching(pid) as memory:
            page = browser.new_page()
            page.set_default_timeout(300_000)
            page.goto(address)
            clicked = median([_label(page, text) for text in texts[:15]][1:])
            work = "Click to label on screen, against the Python call"
            yield Row(work, shown(clicked), shown(direct), f"{shown(clicked - direct)} more")
            yield from _whole_post(page, meme, clip)
            yield _provisional_label(page, inputs.clip(1))
            yield from _own_data(page, texts)
            yield Row(
                "Peak memory of that app and its decoders, every model loaded",
                f"{max(memory):.2f} GB",
            )


def _start(browser: Browser, *arguments: str) -> float:
    start = perf_counter()
    with started(home(), *arguments) as (address, _), browser.new_page() as page:
        page.goto(address, wait_until="commit")
        page.locator("textarea, input[type=text]").first.fill("halo")
        return perf_counter() - start


def _label(page: Page, text: str) -> float:
    page.locator("#post-text textarea").fill(text)
    page.wait_for_timeout(300)
    seconds = float(page.evaluate(CLICK, ["#analyse", "#verdict .label"]))
    page.locator("#effects .sentence").wait_for()
    return seconds


def _whole_post(page: Page, *files: object) -> Iterator[Row]:
    for name, file in zip(("image", "video"), files, strict=True):
        page.locator(f"#post-{name} input[type=file]").set_input_files(str(file))
        page.locator(f"#post-{name}.filled").wait_for()
    _label(page, "lihat ini")
    page.locator("#reading [data-caption=video]").wait_for()
    yield Row(
        "Edit the text of a post with a meme and a clip", shown(_label(page, "lihat yang ini"))
    )
    page.locator("#reading [data-caption=video]").wait_for()
    yield Row(
        "Export its analysis",
        shown(page.evaluate(CLICK, ["#export-analysis", "#export a[download]"])),
    )


def _provisional_label(page: Page, clip: Path) -> Row:
    page.locator("#clear").click()
    with page.expect_response("**/gradio_api/upload"):
        page.locator("#post-video input[type=file]").set_input_files(clip)
    start = perf_counter()
    first = page.evaluate(CLICK, ["#analyse", "#provisional .card"])
    page.locator("#verdict .label").wait_for()
    whole = perf_counter() - start
    page.locator("#clear").click()  # which is there once the analysis has ended
    work = "A 30-second clip's provisional label, against its final one"
    return Row(work, shown(first), shown(whole), f"{first / whole:.0%} of its time")


def _own_data(page: Page, texts: list[str]) -> Iterator[Row]:
    pd.DataFrame({"text": texts}).to_csv(home() / "posts.csv", index=False)
    page.get_by_role("tab", name="Your data").click()
    page.locator("#data-file input[type=file]").set_input_files(home() / "posts.csv")
    page.get_by_label("Propose labels").check()
    seconds = page.evaluate(CLICK, ["#data-score", "#data-runs .runs"])
    yield Row(f"Score an upload of {len(texts):,} real posts", shown(seconds))
    page.locator("#data-runs").get_by_role("link", name="Review").click()
    page.locator(".review .option").first.wait_for()
    steps = [page.evaluate(CLICK, [".review .option", f"[data-done='{n + 1}']"]) for n in range(10)]
    yield Row("Review: from a decision to the next post", shown(median(steps)))
    start = perf_counter()
    with page.expect_download() as download:
        page.get_by_role("link", name="Export the labels").click()
    download.value.path()
    yield Row("Export the labels", shown(perf_counter() - start))
