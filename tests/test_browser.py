"""The real app, in Chromium."""

import json
import re
import wave

import pytest
from gradio_client import Client, handle_file
from made import INSULT, card, write_clip
from playwright.sync_api import expect
from servers import downloaded, score, serving

from wvl.media.video import read_audio


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("app")


@pytest.fixture(scope="module")
def address(home):
    with serving(home) as address:
        yield address


@pytest.fixture
def page(visitor, address):
    return visitor(address)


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
    expect(page.locator("#reading [data-caption]")).to_be_visible()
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


def test_the_one_public_endpoint(address, media):
    client = Client(address, verbose=False, analytics_enabled=False)
    assert list(client.view_api(return_format="dict")["named_endpoints"]) == ["/analyze"]
    answer = client.predict(image=handle_file(media / "meme.jpg"), api_name="/analyze")
    assert (answer["label"], answer["gate"]["image"]) == ("toxic", 1)
    with pytest.raises(Exception, match="The post is empty"):
        client.predict(text="", api_name="/analyze")
    with pytest.raises(Exception, match="not its address"):
        client.predict(image=handle_file(f"{address}favicon.ico"), api_name="/analyze")


def test_the_page_opens_on_a_finished_example_with_empty_inputs(page):
    expect(page.locator("#verdict .example")).to_contain_text("An example")
    expect(page.locator("#attention .patch")).to_have_count(49)
    expect(page.locator("#post-text textarea")).to_have_value("")


def test_a_long_clip_shows_progress_holds_nobody_up_and_can_be_cancelled(page, address, tmp_path):
    frames = [card(f"kalimat nomor {n} di sini", at=(n % 99, n % 280)) for n in range(850)]
    upload(page, "post-video", write_clip(tmp_path / "long.mp4", frames, rate=1))
    page.locator("#analyse").click()
    expect(page.locator("#verdict")).to_contain_text("Reading the video")
    client = Client(address, verbose=False, analytics_enabled=False)
    assert client.predict(text=INSULT, api_name="/analyze")["label"] == "toxic"
    page.locator("#cancel").click()
    expect(page.locator("#verdict [role=status]")).to_have_text("Cancelled.")


def test_a_phones_picture_and_a_voice_note_are_taken(page, media, tmp_path):
    card("dasar goblok").save(tmp_path / "photo.HEIC", "HEIF")
    with wave.open(str(tmp_path / "voice.wav"), "wb") as sound:
        sound.setparams((1, 2, 16000, 0, "NONE", ""))
        sound.writeframes((read_audio(media / "all-three.mp4") * 30000).astype("<i2").tobytes())
    upload(page, "post-image", tmp_path / "photo.HEIC")
    upload(page, "post-video", tmp_path / "voice.wav")
    page.locator("#analyse").click()
    expect(page.locator("#reading [data-channel=image_text]")).to_have_text("dasar goblok")
    expect(page.locator("#reading [data-channel=speech]")).to_contain_text("pagi")


def test_the_review_is_done_from_the_keyboard(page, home, labelled):
    score(page, labelled, propose=True)
    page.locator("#data-runs").get_by_role("link", name="Review").click()
    done, post = page.locator("#review [data-done]"), page.locator("#review .review [name=post]")
    expect(done).to_have_text("0 of 15 reviewed")
    first = post.input_value()
    for count, key in enumerate(["2", "Enter", "3"], 1):
        last = post.input_value()
        page.keyboard.press(key)
        expect(done).to_have_attribute("data-done", str(count))
    page.keyboard.press("u")
    expect(done).to_have_attribute("data-done", "2")
    expect(post).to_have_value(last)
    page.keyboard.press("h")
    expect(page.locator("#review :is(.proposal, .chip, [data-key=Enter])")).to_have_count(0)
    page.keyboard.press("1")
    expect(done).to_have_attribute("data-done", "3")

    (journal,) = home.glob("uploads/*/*/reviews.jsonl")
    assert json.loads(journal.read_text().splitlines()[-1])["blind"]
    page.reload()
    page.get_by_role("tab", name="Review").click()
    expect(done).to_have_attribute("data-done", "3")
    page.locator("#export-labels").click()
    table = downloaded(page, "#labels").set_index("id")
    assert table.label_by.value_counts().to_dict() == {"table": 45, "person": 3}
    assert list(table.label[[first, last]]) == ["neutral", "toxic"]


def test_a_doubted_label_goes_from_failures_to_review(page):
    page.goto("/?view=failures&run=examples&show=all&post=meme")
    page.get_by_role("button", name="Send to Review").click()
    expect(page.locator("#review .review [name=post]")).to_have_value("meme")
    page.keyboard.press("c")
    page.keyboard.press("Control+a")
    page.keyboard.type("3 words, hush")
    page.keyboard.press("Escape")
    page.keyboard.press("1")
    expect(page.locator("#review")).to_contain_text("Every queued post is reviewed")
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#review textarea")).to_have_value("3 words, hush")
