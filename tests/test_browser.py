"""The real app, in Chromium."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest
from conftest import ROOT
from gradio_client import Client, handle_file
from playwright.sync_api import expect, sync_playwright

PATIENCE_MS = int(os.environ.get("WVL_TEST_SECONDS", 240)) * 1000  # a first run downloads models
expect.set_options(timeout=PATIENCE_MS)


@contextmanager
def serving(home, **environment):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = {
        "GRADIO_SERVER_PORT": str(port),
        "WVL_HOME": str(home),
        "WVL_DATA_URL": "http://127.0.0.1:9",
    }
    with subprocess.Popen(
        [sys.executable, ROOT / "app.py"], cwd=home, env=os.environ | settings | environment
    ) as app:
        try:
            for _ in range(600):
                with socket.socket() as probe:
                    if app.poll() is not None or probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/"
        finally:
            app.kill()


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("app")


@pytest.fixture(scope="module")
def address(home):
    with serving(home) as address:
        yield address


@pytest.fixture(scope="module")
def browser():
    path = (
        shutil.which("chromium")
        or shutil.which("chromium-browser")
        or shutil.which("google-chrome")
    )
    if not path and not os.environ.get("CI"):
        pytest.skip("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def page(browser, address):
    context = browser.new_context(viewport={"width": 1440, "height": 1000}, base_url=address)
    context.set_default_timeout(PATIENCE_MS)
    page, faults = context.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on(
        "request",
        lambda request: (
            request.url.startswith(("http://127.0.0.1", "blob:", "data:", "file:"))
            or faults.append(request.url)
        ),
    )
    page.goto("/")
    yield page
    context.close()
    assert faults == []


def upload(page, name, path):
    page.locator(f"#{name} input[type=file]").set_input_files(path)
    expect(page.locator(f"#{name} :is(img, video)[src*='file=']")).to_be_attached()


def strengths(marks):
    return marks.evaluate_all("all => all.map(mark => mark.style.getPropertyValue('--strength'))")


def test_text_image_and_video_give_all_four_outputs(page, media):
    page.locator("#post-text textarea").fill("Oleh-oleh <b>dari</b> ${1+1} {{liburan}}")
    upload(page, "post-image", media / "all-three.jpg")
    upload(page, "post-video", media / "all-three.mp4")
    page.locator("#analyse").click()
    expect(page.locator("#verdict .label")).to_have_text("toxic")
    expect(page.locator("#verdict .gate .number")).to_have_text([re.compile(r"\d+%")] * 3)
    expect(page.locator("#attention .direction")).to_have_count(6)
    expect(page.locator("#attention button.head")).to_have_count(6 * 5)
    expect(page.locator("#reading [data-caption]")).to_have_text([re.compile(r"\w+ \w+")] * 2)
    expect(page.locator("#reading [data-channel=speech]")).to_contain_text("pagi")
    expect(page.locator("#effects dd").first).to_have_text(
        "Oleh-oleh <b>dari</b> ${1+1} {{liburan}}"
    )
    page.locator(".direction", has_text="text → video").locator(".head").first.click()
    expect(page.locator(".side.answers .patch")).to_have_count(8 * 16)
    expect(page.locator(".side.answers .film .speech").first).to_be_visible()


def test_bad_input_gets_a_plain_message_and_stays(page, tmp_path):
    page.locator("#analyse").click()
    expect(page.locator("#verdict [role=alert]")).to_contain_text("The post is empty")
    (tmp_path / "broken.png").write_bytes(b"no picture")
    page.locator("#post-text textarea").fill("halo semua")
    upload(page, "post-image", tmp_path / "broken.png")
    page.locator("#analyse").click()
    expect(page.locator("#verdict [role=alert]")).to_contain_text("broken.png could not be read")
    expect(page.locator("#post-text textarea")).to_have_value("halo semua")


def test_words_light_patches_and_patches_light_words(page, analyzer, media):
    from wvl import Post

    page.get_by_role("button", name="An insult in a meme").click()
    words, patches = page.locator(".side.asks .word"), page.locator(".side.answers .patch")
    expect(patches).to_have_count(49)
    found = analyzer.analyze(
        Post(page.locator("#post-text textarea").input_value(), media / "meme.jpg")
    ).attention["text", "image"]
    rows = [at for at, token in enumerate(found.queries) if token.kind == "word"]
    columns = [at for at, token in enumerate(found.keys) if token.kind == "patch"]
    shown = [at for at, token in enumerate(found.keys) if token.kind != "special"]

    page.locator(".direction").first.locator(".head").nth(1).click()
    words.nth(2).click()
    row = found.weights[1, rows[2]]
    assert list(map(float, strengths(patches))) == pytest.approx(
        row[columns] / row[shown].max(), abs=0.08
    )

    patches.nth(24).click()
    column = found.weights[1, rows, columns[24]]
    assert list(map(float, strengths(words))) == pytest.approx(column / column.max(), abs=0.15)
    picture, cell = (
        page.locator(".side.answers img").bounding_box(),
        patches.nth(2 * 7 + 5).bounding_box(),
    )
    assert cell["x"] == pytest.approx(picture["x"] + picture["width"] * 5 / 7, abs=1.5)
    assert cell["y"] == pytest.approx(picture["y"] + picture["height"] * 2 / 7, abs=1.5)
    expect(page.locator(".side.answers .outline").first).to_have_attribute("aria-label", "DASAR")


def test_what_if_and_export(page, tmp_path):
    page.get_by_role("button", name="An insult in a meme").click()
    expect(page.locator("#edit-image_text textarea")).to_have_value(re.compile("GOBLOK"))
    page.locator("#edit-image_text textarea").fill("Selamat pagi, semoga sehat selalu")
    page.get_by_role("button", name="Compare", exact=True).click()
    expect(page.locator("#comparison .label")).to_have_text(["toxic", "non-toxic"])

    page.get_by_role("button", name="Export this analysis").click()
    for name in ("analysis.json", "analysis.html", "attention-text-to-image.svg"):
        with page.expect_download() as download:
            page.locator(f"#export a[download='{name}']").click()
        download.value.save_as(tmp_path / name)
    assert (
        json.loads((tmp_path / "analysis.json").read_text("utf-8"))["explanation"]["label"]
        == "toxic"
    )
    assert "GOBLOK" in (tmp_path / "attention-text-to-image.svg").read_text("utf-8")
    page.context.set_offline(True)
    page.goto((tmp_path / "analysis.html").as_uri())
    expect(page.locator(".side.answers .patch")).to_have_count(49)


def test_from_a_matrix_cell_to_its_posts_to_one_posts_attention(page):
    page.get_by_role("tab", name="Confusion matrix").click()
    page.locator("#matrix select[name=slice]").select_option("modalities=text + image")
    expect(page.locator("#matrix .matrix a").first).to_have_attribute("href", re.compile("slice="))
    with page.expect_download() as download:
        page.locator("#matrix [data-save=png]").first.click()
    assert download.value.path().read_bytes()[1:4] == b"PNG"

    cell = page.locator("#matrix td.wrong a:not([data-count='0'])").first
    count = cell.get_attribute("data-count")
    cell.click()
    expect(page.locator("#failures [data-found]")).to_have_attribute("data-found", count)
    page.locator("#failures .listing li a").last.click()
    expect(page.locator("#failures .listing li").last).to_have_class("chosen")
    expect(page.locator("#failures .detail img")).to_be_visible()
    said = page.locator("#failures .detail .outcome .chip").nth(1).inner_text()
    page.get_by_role("link", name="Open in Analyse").click()
    expect(page.locator("#verdict .label")).to_have_text(said)
    expect(page.locator("#attention .patch").first).to_be_visible()


def test_a_link_reopens_a_post_whose_video_plays(page):
    page.goto("/?view=failures&run=examples&show=all&post=brief-cue")
    expect(page.locator("#failures .detail h3")).to_have_text("brief-cue")
    expect(page.locator("#failures video")).to_have_js_property("videoWidth", 360)


def test_a_variant_leads_to_the_posts_that_it_breaks(page):
    page.get_by_role("tab", name="Ablations").click()
    page.get_by_role("link", name="text only", exact=True).click()
    count = re.search(r"breaks (\d+)", page.locator("#failures .changes").inner_text())[1]
    expect(page.locator("#failures [data-found]")).to_have_attribute("data-found", count)


def tag_first_failure(page):
    page.locator("#coding [name=tags]").first.fill("Sarcasm, slang")
    expect(page.locator("#tags tbody tr")).to_have_count(2)


def test_tags_are_stored_at_once_and_are_there_on_the_next_visit(page, home):
    page.goto("/?view=coding")
    tag_first_failure(page)
    assert "sarcasm" in (home / "notes" / "examples.jsonl").read_text()
    page.reload()
    expect(page.locator("#coding [name=tags]").first).to_have_value("sarcasm, slang")


def test_on_a_space_tags_are_the_visitors_own(page, tmp_path):
    with serving(tmp_path, SPACE_ID="someone/demo") as address:
        page.goto(f"{address}?view=coding")
        tag_first_failure(page)
        page.reload()
        expect(page.locator("#tags")).to_contain_text("No sampled post is tagged")
        page.goto("about:blank")
    assert not (tmp_path / "notes").exists()


def test_the_one_public_endpoint(address, media):
    client = Client(address, verbose=False, analytics_enabled=False)
    assert list(client.view_api(return_format="dict")["named_endpoints"]) == ["/analyze"]
    answer = client.predict(image=handle_file(media / "meme.jpg"), api_name="/analyze")
    assert (answer["label"], answer["gate"]["image"]) == ("toxic", 1)
    with pytest.raises(Exception, match="The post is empty"):
        client.predict(text="", api_name="/analyze")
