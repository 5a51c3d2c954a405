"""The page keeps your place and your work: the real app on loopback, in Chromium."""

import json
import random
import re
import shutil
import zipfile
from contextlib import ExitStack

import pandas as pd
import pytest
from conftest import ROOT
from made import INSULT, card, result_folder
from playwright.sync_api import expect
from servers import downloaded, open_tab, score, serving, settled, start_scoring

from benchmarks.server import APP, free_port

T, C = "toxic", "non-toxic"
UPLOAD = "upload-a1b2c3d4e5f6"  # the one that release 0.2.0 stored


class App:
    """It can be stopped and started again at the same address."""

    def __init__(self, home, checkpoint):
        self.home, self.running, self.port = home, ExitStack(), str(free_port())
        self.arguments = APP, "--checkpoint", checkpoint, "--results", home / "made"

    def start(self):
        started = serving(self.home, *self.arguments, GRADIO_SERVER_PORT=self.port)
        self.address = self.running.enter_context(started)


@pytest.fixture(scope="module")
def app(tmp_path_factory, tiny_checkpoint):
    root = tmp_path_factory.mktemp("app")
    home = shutil.copytree(ROOT / "tests" / "released" / "0.2.0" / "home", root / "home")
    for table in home.rglob("*.csv"):
        table.write_bytes(table.read_bytes().replace(b"{ROOT}", root.as_posix().encode()))
    rng = random.Random(0)
    labels, said = ([rng.choice([T, C]) for _ in range(120)] for _ in range(2))
    texts = [f"{rng.choice(['cebong dasar', 'halo kawan', 'main bola'])} no{n}" for n in range(120)]
    sure = [rng.uniform(0.5, 1) for _ in range(120)]
    result_folder(home / "made", labels, said, sure, text=texts, site=["x", "y", "z"] * 40)
    app = App(home, tiny_checkpoint)
    app.start()
    with app.running:
        yield app


@pytest.fixture
def page(visitor, app):
    return visitor(app.address)


def go(page, address):
    """As Back or Forward would, which is quicker than loading the page again."""
    script = "to => { history.pushState(null, '', to); dispatchEvent(new Event('popstate')); }"
    page.evaluate(script, address)
    return settled(page)


def shown(page):
    """What the explorer shows: its text, and the values of its controls."""
    settled(page)
    return page.evaluate(
        """() => {
            const copy = document.querySelector("#explorer").cloneNode(true);
            copy.querySelectorAll("[data-scripted], .saved").forEach((part) => part.remove());
            const fields = [...document.querySelectorAll("#explorer [data-controls] [name]")];
            const values = fields.map((one) => [one.name, one.checked, one.value]);
            const tab = document.querySelector("[role=tab][aria-selected=true]").textContent;
            return [tab, location.search, values, copy.textContent.replace(/\\s+/g, "")];
        }"""
    )


def search(page, text):
    page.get_by_label("Search").fill(text)
    page.wait_for_url(re.compile("search="))
    settled(page)


def test_back_and_reload_keep_the_view_in_each_tab(page):
    go(page, "?view=failures&run=examples")
    page.get_by_label("Run").select_option("my-made")
    page.get_by_label("Slice", exact=False).first.select_option("site=y")
    search(page, "cebong")
    views = [shown(page)]
    for tab in page.get_by_role("tab").all_inner_texts()[1:]:
        address = open_tab(page, tab)
        assert (address["run"], address["slice"], address["search"]) == (
            "my-made",
            "site=y",
            "cebong",
        )
        expect(page.locator("#explorer [data-running]")).to_have_count(0)
        views.append(shown(page))
        page.reload()
        assert shown(page) == views[-1]
    for view in reversed(views[:-1]):
        page.go_back()
        assert shown(page) == view
    page.get_by_role("tab", name="Analyse").click()
    expect(page.locator("#post-text")).to_be_visible()
    assert open_tab(page, "Failures")["search"] == "cebong"


def test_after_a_random_walk_the_page_matches_its_address(page):
    rng = random.Random(1)
    go(page, "?view=failures&run=my-made")
    tabs = ["Confusion matrix", "Groups", "Failures", "Failures", "Coding errors", "Review"]
    for _ in range(40):
        move = rng.choice(["link"] * 4 + ["select"] * 3 + ["tab", "tab", "tick", "back", "reload"])
        links = page.locator("#explorer a[href^='?']:not([href*=analyse]):visible").all()
        selects = page.locator("#explorer [data-controls] select:not([name=run]):visible").all()
        ticks = page.locator("#explorer [name=ticked]").all()
        if move == "link" and links:
            rng.choice(links).click()
        elif move == "select" and selects:
            select = rng.choice(selects)
            select.select_option(index=rng.randrange(select.locator("option").count()))
        elif move == "tick" and ticks:
            rng.choice(ticks).click()
        elif move == "back" and page.evaluate("navigation.currentEntry.index") > 1:
            page.go_back()
        elif move == "reload":
            page.reload()
        else:
            page.get_by_role("tab", name=rng.choice(tabs)).click()
        walked = shown(page)
        # The same address, drawn into an empty page.
        page.evaluate(
            """() => {
                document.querySelector("#explorer").replaceChildren();
                window.dispatchEvent(new Event("wvl-address"));
            }"""
        )
        assert shown(page) == walked


def test_redraws_do_not_disturb_typing_or_the_slider(page):
    go(page, "?view=failures&run=my-made")
    page.get_by_label("Search").click()
    for typed in ("cebong", " dasar"):
        page.keyboard.type(typed)
        page.wait_for_url(re.compile(typed.strip()))
        settled(page)
    expect(page.get_by_label("Search")).to_have_value("cebong dasar")
    page.get_by_text("More filters").click()
    page.get_by_label("Confidence from").fill("0")
    page.wait_for_timeout(400)
    page.keyboard.type(".9")
    page.wait_for_url(re.compile("least=0.9"))
    page.get_by_role("slider").focus()
    for _ in range(12):
        page.keyboard.press("ArrowRight")
        page.wait_for_timeout(40)
    page.wait_for_url(re.compile("threshold=0.62"))
    assert settled(page)["least"] == "0.9"
    expect(page.get_by_role("slider")).to_have_value("0.62")


def test_ticks_hold_over_pages_and_in_a_released_link(page):
    page.goto("/?view=failures&run=my-made&page=2")
    assert settled(page)["p"] == "2"
    for number in range(8):
        if number == 4:
            page.locator(".listing li a").last.click()
            page.get_by_role("link", name="Next").click()
            expect(page.locator(".pager")).to_contain_text("Page 3")
        page.locator("[name=ticked]").nth(number).check()
    page.get_by_role("link", name="Figure of the ticked posts").click()
    page.reload()
    expect(page.locator("#posts-figure text", has_text="model:")).to_have_count(8)
    with page.expect_download() as download:
        page.locator("#posts-figure [data-save=png]").click()
    assert download.value.suggested_filename == "made-posts.png"


def test_figures_download_as_shown_and_a_curve_sets_the_threshold(page):
    go(page, "?view=matrix&run=my-made&rates=1")
    rates = downloaded(page.locator("figure:has(.matrix)").get_by_role("link", name="CSV"))
    cell = f"{100 * float(rates.iloc[0, 1]):.1f}%"
    expect(page.locator(".matrix td a").first).to_have_text(cell)
    with page.expect_download() as download:
        page.locator("figure:has(.matrix) [data-save=svg]").click()
    assert download.value.suggested_filename.startswith("made-confusion-matrix")
    assert cell in download.value.path().read_text("utf-8")

    curve = page.locator("[data-id=ROC] .js-line")
    curve.scroll_into_view_if_needed()
    box = curve.bounding_box()
    page.mouse.move(box["x"] + box["width"] - 3, box["y"] + 3, steps=3)
    expect(page.locator("[data-id=ROC] .hovertext")).to_contain_text("threshold")
    page.mouse.down()
    page.mouse.up()
    page.wait_for_url(re.compile(r"threshold=0\.0"))


def test_a_lasso_on_the_map_leads_to_its_posts(page):
    go(page, "?view=map&run=my-made")
    expect(page.locator("[data-id=Map] .point")).to_have_count(120)
    box = page.locator("[data-id=Map] .nsewdrag").bounding_box()
    corners = [(0.01, 0.01), (0.5, 0.01), (0.5, 0.99), (0.01, 0.99)]
    for number, (x, y) in enumerate(corners):
        page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"], steps=4)
        if number == 0:
            page.mouse.down()
    page.mouse.up()
    count = page.locator(".lassoed [data-found]").get_attribute("data-found")
    assert 0 < int(count) < 120
    page.get_by_role("link", name="List, tag or export them").click()
    expect(page.locator(".listing [data-found]")).to_have_attribute("data-found", count)


def test_a_note_survives_a_second_window_a_quick_reload_and_a_cut_network(page):
    address = "?view=failures&run=my-made&show=all&post=p5"
    other = page.context.new_page()
    go(page, address)
    other.goto(f"/{address}")
    settled(other)
    page.get_by_label("Your note").fill("perlu dicek")
    expect(page.locator(".note")).to_contain_text("Saved")
    other.get_by_label("Your tags").fill("slang")
    other.reload()
    expect(other.get_by_label("Your tags")).to_have_value("slang")
    expect(other.get_by_label("Your note")).to_have_value("perlu dicek")

    page.context.set_offline(True)
    page.get_by_label("Your note").fill("perlu dicek lagi")
    expect(page.locator(".note")).to_contain_text("Not saved yet")
    page.context.set_offline(False)
    expect(page.locator(".note")).to_contain_text("Saved")
    expect(page.get_by_label("Your tags")).to_have_value("slang")
    other.reload()
    expect(other.get_by_label("Your note")).to_have_value("perlu dicek lagi")


def test_a_caption_edit_outlasts_the_keys_that_leave_it(page):
    go(page, "?view=failures&run=examples&show=all&post=meme")
    page.get_by_role("button", name="Send to Review").click()
    expect(page.locator(".review [name=post]")).to_have_value("meme")
    page.keyboard.press("c")
    page.keyboard.press("Control+a")
    page.keyboard.type("3 words, hush")
    for key in ("Escape", "h"):
        page.keyboard.press(key)
    expect(page.locator(".review :is(.proposal, .chip, [data-key=Enter])")).to_have_count(0)
    page.reload()
    expect(page.locator(".review textarea")).to_have_value("3 words, hush")


def test_a_listed_post_plays_and_opens_in_analyse_with_its_picture(page):
    go(page, "?view=failures&run=examples&show=all&post=brief-cue")
    expect(page.locator(".detail video")).to_have_js_property("videoWidth", 360)
    page.get_by_label("Search").fill("meme")
    expect(page.locator(".detail .post img")).to_have_js_property("naturalWidth", 480)
    page.get_by_role("link", name="Open in Analyse").click()
    expect(page.locator("#verdict .listed")).to_contain_text("scored by another model")
    expect(page.locator("#post-image img")).to_be_visible()
    page.go_back()
    expect(page.locator(".detail h3")).to_have_text("Post meme")


def test_a_head_leads_to_its_posts_and_goes_with_its_run(page, app, tmp_path):
    with zipfile.ZipFile(tmp_path / "memes.zip", "w") as archive:
        rows = [f"{text},{n}.png,toxic" for n, text in enumerate(["lihat ini ya", "apa itu sih"])]
        archive.writestr("memes.csv", "\n".join(["text,berkas,label", *rows]))
        for number, paper in enumerate(["white", "orange"]):
            with archive.open(f"gambar/{number}.png", "w") as file:
                card("", (64, 64), paper).save(file, "PNG")
    open_tab(page, "Your data")
    page.get_by_text("Columns, labels and encoding").click()
    page.get_by_label("Image column").fill("berkas")
    page.get_by_label("Media folder").fill("gambar")
    run = score(page, tmp_path / "memes.zip")
    expect(run).to_contain_text("Scored 2 of 2")

    open_tab(page, "Words and heads")
    page.get_by_role("button", name="Measure each head").click()
    cell = page.locator("#heads .heatmap-label").nth(1)
    cell.scroll_into_view_if_needed()
    box = cell.bounding_box()
    page.mouse.move(box["x"] + 4, box["y"] + 4, steps=2)
    expect(page.locator("#heads .hovertext")).to_contain_text("head 2")
    page.mouse.down()
    page.mouse.up()
    expect(page.locator("#heads")).to_contain_text("Where head 2 of")
    (file,) = app.home.glob("uploads/owner/*/heads.csv")
    direction = settled(page)["head"].removesuffix(",2")
    effects = pd.read_csv(file).set_index(["direction", "head"]).sort_index()
    changes = sorted(effects.change[direction, 2], key=abs, reverse=True)
    expect(page.locator("#heads .change")).to_have_text([f"{one:+.3f}" for one in changes])

    page.locator("#heads li a").first.click()
    page.get_by_role("link", name="Open in Analyse").click()
    expect(page.locator("#verdict .listed")).to_contain_text("the run's input and model")
    open_tab(page, "Your data")
    page.on("dialog", lambda dialog: dialog.accept())
    run.get_by_role("button", name="Delete").click()
    expect(run).to_have_count(0)
    assert not file.parent.exists()
    assert "run" not in settled(page)


def test_an_upload_is_probed_and_compared_with_another_models_scores(page, tmp_path):
    texts = [INSULT, "dasar tolol, pergi sana", "selamat pagi semua", "terima kasih ya"]
    table = pd.DataFrame({"isi": texts, "label": ["HS", "HS", "Non_HS", "Non_HS"]})
    table.to_csv(tmp_path / "hs.csv", index=False)
    start_scoring(page, tmp_path / "hs.csv")
    expect(page.locator("#data-file .problem")).to_contain_text("“What your labels mean”")
    page.locator("#data-file [name=labels]").fill("HS=toxic\nNon_HS=non-toxic")
    run = score(page, tmp_path / "hs.csv")
    expect(run).to_contain_text("text = isi")
    key = open_tab(page, "Confusion matrix")["run"]
    expect(page.locator(".matrix thead th")).to_have_text(["HS", "Non_HS"])

    open_tab(page, "Probes")
    fields = {"swap": 1, "disguise": 1, "add": 1, "print": 0, "drop": 1, "keep": 1, "shuffle": 1}
    for change, count in (fields | {"replace": 2, "pattern": 2}).items():
        page.get_by_label("Change").select_option(change)
        expect(page.locator(".probe [data-for]:visible")).to_have_count(count)
    page.get_by_label("Find").fill("^dasar.*")
    page.get_by_label("Replace with").fill("selamat siang")
    page.get_by_role("button", name="Run the probe").click()
    page.get_by_role("button", name="What does it rely on?").click()
    expect(page.locator("#probed")).to_contain_text("of 2 changed posts flip")
    page.locator(".reliance").get_by_role("link", name="Without the typed text").click()
    expect(page.locator(".changes")).to_contain_text("of 4 changed posts flip")
    page.go_back()
    page.get_by_role("link", name="side by side").click()
    expect(page.locator(".changes")).to_contain_text("of 2 changed posts flip")
    open_tab(page, "Failures")
    page.locator("[name=show]").select_option("all")
    expect(page.locator(".listing li", has_text="selamat siang")).to_have_count(2)

    (tmp_path / "theirs.csv").write_text("score\n0.9\n0.2\n0.1\n0.1\n")
    open_tab(page, "Your data")
    page.locator("#data-predictions [type=file]").set_input_files(tmp_path / "theirs.csv")
    page.get_by_label("Match it to").select_option(key)
    page.get_by_role("button", name="Add the predictions").click()
    accuracy = page.locator(".report tr", has_text="Accuracy").first
    expect(accuracy.locator("td").nth(2)).to_contain_text("0.750")


def test_a_review_outlasts_another_upload_and_a_restart(page, visitor, app, labelled, tmp_path):
    score(page, labelled, propose=True).get_by_role("link", name="Review").click()
    done, post = page.locator("[data-done]"), page.locator(".review [name=post]")
    expect(done).to_have_text("0 of 15 reviewed")
    first = post.input_value()
    for count, key in enumerate(["2", "Enter", "3"], 1):
        last = post.input_value()
        page.keyboard.press(key)
        expect(done).to_have_attribute("data-done", str(count))
    page.keyboard.press("u")
    expect(post).to_have_value(last)
    page.keyboard.press("h")
    assert settled(page)["blind"] == "True"

    # Another browser is the same owner. It scores the same file, and then starts a long job.
    other = visitor(app.address)
    twin = score(other, labelled)
    expect(twin.locator(".title")).to_have_text("posts.csv (2)")
    twin.get_by_text("Rename").click()
    twin.get_by_label("Title").fill("second try")
    twin.get_by_role("button", name="Save the title").click()
    expect(twin.locator(".title")).to_have_text("second try")
    expect(other.locator(f"[data-id={UPLOAD}]")).to_contain_text("3 reviewed")
    many = pd.DataFrame({"text": [f"kalimat nomor {n}" for n in range(90_000)]})
    many.to_csv(tmp_path / "many.csv", index=False)
    start_scoring(other, tmp_path / "many.csv")
    expect(other.locator(".job")).to_contain_text("left")
    other.reload()
    expect(other.locator(".job")).to_contain_text("left")

    app.running.close()
    (batch, *_) = batches = list(app.home.glob("uploads/owner/*/unfinished/*.parquet"))
    written = batch.stat().st_mtime_ns
    app.start()
    page.keyboard.press("1")
    expect(done).to_have_attribute("data-done", "3")
    table = downloaded(page.get_by_role("link", name="Export the labels")).set_index("id")
    assert table.label_by.value_counts().to_dict() == {"table": 45, "person": 3}
    assert list(table.label[[first, last]]) == ["neutral", "toxic"]
    (journal,) = app.home.glob("uploads/owner/*/reviews.jsonl")
    assert json.loads(journal.read_text().splitlines()[-1])["blind"]

    while len(list(batch.parent.glob("*.parquet"))) <= len(batches):
        other.wait_for_timeout(200)
    assert batch.stat().st_mtime_ns == written  # it went on from where it was
    other.get_by_role("button", name="Cancel").click()
    expect(other.locator(".job")).to_contain_text("Cancelled.")
