"""The Analyse tab, in Chromium. One app serves all the tests, and the last one restarts it.

Its first model is tiny and random, so its answers are compared with those that Python gives.
"""

import json
import re
import shutil
import wave
from contextlib import ExitStack, suppress
from urllib.parse import urlparse

import av
import pillow_heif
import psutil
import pytest
from conftest import PATIENCE_MS
from gradio_client import Client, handle_file
from made import INSULT, card, write_clip
from playwright.sync_api import expect
from servers import open_tab, score
from test_classifiers import saved_bert
from transformers import pipeline

from benchmarks.server import APP, started
from wvl import Analyzer, Post
from wvl.media.video import read_audio

TEXT = "#post-text textarea"


class App:
    def __init__(self, home, *options):
        self.home = home
        self.options = options
        self.running = ExitStack()

    def start(self, **environment):
        app = started(self.home, APP, *self.options, **environment)
        self.address, self.pid = self.running.enter_context(app)

    def restart(self):
        self.running.close()
        self.options = self.options[:1]  # it starts sooner without the further models
        self.start(GRADIO_SERVER_PORT=str(urlparse(self.address).port))

    def client(self):
        return Client(self.address, verbose=False, analytics_enabled=False)

    def decoder_of(self, name):
        """The child process that has a file of this name open, if there is one."""
        for child in psutil.Process(self.pid).children():
            with suppress(psutil.Error):
                if any(file.path.endswith(name) for file in child.open_files()):
                    return child
        return None


@pytest.fixture(scope="module")
def app(tmp_path_factory, tiny_checkpoint):
    home = tmp_path_factory.mktemp("analyse")
    saved_bert(home / "tiny-bert", ["kind", "rude"])
    shutil.copytree(tiny_checkpoint, home / "twin")
    models = [f"--checkpoint={tiny_checkpoint}", "--model=tiny-bert", "--model=twin"]
    app = App(home, *models, "--label=kind=non-toxic", "--label=rude=toxic")
    app.start()
    yield app
    app.running.close()


@pytest.fixture(scope="module")
def tiny(tiny_checkpoint):
    return Analyzer.load(tiny_checkpoint, "cpu")


@pytest.fixture
def page(visitor, app):
    return visitor(app.address)


@pytest.fixture(scope="module")
def long_clip(tmp_path_factory):
    frames = [card(f"kalimat nomor {n} di sini", at=(n % 99, n % 280)) for n in range(300)]
    return write_clip(tmp_path_factory.mktemp("clip") / "long.mp4", frames, rate=1)


def give(page, slot, path):
    page.locator(f"#{slot} input[type=file]").set_input_files(path)


def analyse(page, text):
    page.locator(TEXT).fill(text)
    page.locator("#analyse").click()
    expect(page.locator("#effects .word-effects dd").first).to_have_text(text)


def open_example(page, name):
    page.get_by_role("button", name=name).click()
    expect(page.locator("#what-if")).to_be_visible()
    expect(page.locator("#clear")).to_be_visible()  # in place of Cancel


def choose_head(page, direction, head):
    heading = page.get_by_role("heading", name=direction, exact=True)
    page.locator(".direction", has=heading).locator(".head").nth(head).click()


def strengths(marks):
    script = "all => all.map(mark => Number(mark.style.getPropertyValue('--strength')))"
    return marks.evaluate_all(script)


def hold_answers(page, task):
    """The page's requests for the task wait until the test lets them go."""
    held = []
    page.route(f"**/wvl/analyse/{task}", lambda route: held.append(route))
    return held


def test_text_image_and_video_give_all_four_outputs(page, media):
    markup = "Oleh-oleh <b>dari</b> ${1+1} {{liburan}}"
    give(page, "post-image", media / "all-three.jpg")
    give(page, "post-video", media / "all-three.mp4")
    page.locator(TEXT).fill(markup)
    page.locator("#analyse").click()
    expect(page.locator("#provisional")).to_contain_text("not been heard yet")
    expect(page.locator("#reading [data-caption]")).to_have_count(2)
    expect(page.locator("#provisional")).to_be_empty()
    expect(page.locator("#verdict .device")).to_contain_text("CPU")
    for shares in ("probabilities", "gate"):
        figures = page.locator(f"#verdict .{shares} .number").all_inner_texts()
        assert sum(int(figure.removesuffix("%")) for figure in figures) == 100
    expect(page.locator("#reading [data-channel=speech]")).not_to_have_text("no words")
    expect(page.locator("#effects dd").first).to_have_text(markup)
    expect(page.locator("#effects [data-part]")).to_have_count(6)
    for direction in ("speech → frames", "frames → words on screen", "text → video"):
        choose_head(page, direction, 0)
    expect(page.locator(".side.keys .film li")).to_have_count(8)
    expect(page.locator(".side.keys .film .speech").first).to_be_visible()


def test_a_meme_alone_has_maps_and_opens_on_a_taught_head(page, tiny, media):
    give(page, "post-image", media / "meme.jpg")
    page.locator("#analyse").click()
    directions = ["printed words → picture", "picture → printed words"]
    expect(page.locator(".direction h4")).to_have_text(directions)
    tags = page.locator(".direction").last.locator(".head :is(.taught, .hint)")
    expect(tags).to_have_text(["names", "names", "untaught", "abuse"])
    expect(page.locator("#attention .lesson")).to_contain_text("Taught to")
    expect(page.locator("#attention .word.active")).to_have_count(1)
    why = tiny.explain(Post(image=media / "meme.jpg"))
    expect(page.locator("#verdict .label")).to_have_text(why.label)
    for part in ("image_text", "image"):
        shown = page.locator(f"#effects [data-part={part}] .number").first.inner_text()
        assert float(shown.replace("−", "-")) == pytest.approx(why.parts[part], abs=0.006)


def test_bad_input_gets_a_plain_message_and_stays(page, tmp_path):
    page.locator("#analyse").click()
    expect(page.locator("#verdict [role=alert]")).to_contain_text("The post is empty")
    (tmp_path / "broken.png").write_bytes(b"no picture")
    page.locator(TEXT).fill("halo semua")
    give(page, "post-image", tmp_path / "broken.png")
    page.locator("#analyse").click()
    expect(page.locator("#verdict [role=alert]")).to_contain_text("broken.png could not be read")
    expect(page.locator(TEXT)).to_have_value("halo semua")


def test_words_light_patches_and_patches_light_words(page, tiny, media):
    open_example(page, "An insult in a meme")
    expect(page.locator("#attention .word.active")).to_have_count(1)
    post = Post(page.locator(TEXT).input_value(), media / "meme.jpg")
    found = tiny.analyze(post).attention["text", "image"]
    rows = [at for at, token in enumerate(found.queries) if token.kind == "word"]
    columns = [at for at, token in enumerate(found.keys) if token.kind == "patch"]
    shown = [at for at, token in enumerate(found.keys) if token.kind != "special"]
    least = 4 / len(found.keys)
    choose_head(page, "image → text", 1)
    choose_head(page, "text → image", 1)
    words, patches = page.locator(".side.queries .word"), page.locator(".side.keys .patch")

    words.nth(2).click()
    row = found.weights[1, rows[2]]
    expected = row[columns] / max(row[shown].max(), least)
    assert strengths(patches) == pytest.approx(expected, abs=0.1)

    patches.nth(24).click()
    column = found.weights[1, rows, columns[24]]
    assert strengths(words) == pytest.approx(column / max(column.max(), least), abs=0.15)
    picture = page.locator(".side.keys img").bounding_box()
    cell = patches.nth(2 * 7 + 5).bounding_box()
    assert cell["x"] == pytest.approx(picture["x"] + picture["width"] * 5 / 7, abs=1.5)
    assert cell["y"] == pytest.approx(picture["y"] + picture["height"] * 2 / 7, abs=1.5)


def test_on_a_phone_nothing_moves_under_a_tap_and_outlines_let_it_through(page):
    page.set_viewport_size({"width": 390, "height": 800})
    open_example(page, "An insult in a meme")
    choose_head(page, "text → image", 0)
    offset = "node => node.getBoundingClientRect().top + window.scrollY"
    tops = set()
    for mark in page.locator("#attention .word").all():
        mark.click()
        tops.add(page.locator(".side.keys img").evaluate(offset))
    assert len(tops) == 1
    page.locator(".outline[data-word=GOBLOK]").click(force=True)
    expect(page.locator(".patch.active")).to_have_count(1)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_what_if_reads_a_swapped_picture_even_after_a_correction(page, tiny, tmp_path):
    open_example(page, "An insult in a meme")
    printed, compare = page.locator("#edit-image_text textarea"), page.locator("#what-if .main")
    expect(printed).to_have_value(re.compile("GOBLOK"))
    printed.fill("dasar tolol, otak kamu kosong")
    compare.click()
    expect(page.locator("#comparison .after")).to_contain_text("dasar tolol")

    card("selamat ulang tahun").save(tmp_path / "birthday.png")
    give(page, "swap-image", tmp_path / "birthday.png")
    compare.click()
    expect(page.locator("#comparison .after")).to_contain_text("selamat ulang tahun")
    swapped = tiny.analyze(Post(page.locator(TEXT).input_value(), tmp_path / "birthday.png"))
    shown = page.locator("#comparison .after .number").all_inner_texts()
    expected = list(swapped.probabilities.values())
    assert [int(figure[:-1]) / 100 for figure in shown] == pytest.approx(expected, abs=0.01)

    page.locator("#swap-image button").click()
    page.locator("#what-if").get_by_label("picture", exact=True).uncheck()
    compare.click()
    expect(page.locator("#comparison .after")).to_contain_text("GOBLOK")
    expect(page.locator("#comparison .after img")).to_have_count(0)


def test_an_export_opens_offline(page, tmp_path):
    open_example(page, "An insult in a meme")
    page.locator("#export-analysis").click()
    for name in ("analysis.json", "analysis.html", "attention-text-to-image.svg"):
        with page.expect_download() as download:
            page.locator(f"#export a[download='{name}']").click()
        download.value.save_as(tmp_path / name)
    record = json.loads((tmp_path / "analysis.json").read_text("utf-8"))
    expect(page.locator("#verdict .label")).to_have_text(record["explanation"]["label"])
    assert record["attention"]["text→image"]["lessons"][0] == "names"
    assert "GOBLOK" in (tmp_path / "attention-text-to-image.svg").read_text("utf-8")
    page.context.set_offline(True)
    page.goto((tmp_path / "analysis.html").as_uri())
    expect(page.locator("wvl-attention .patch")).to_have_count(49)


@pytest.mark.parametrize(
    ("task", "button"), [("export", "#export-analysis"), ("compare", "#what-if .main")]
)
def test_a_late_answer_never_lands_under_the_next_post(page, task, button):
    analyse(page, INSULT)
    held = hold_answers(page, task)
    page.locator(button).click()
    expect(page.locator("#bench .working")).to_be_visible()
    with page.expect_event("requestfailed") as dropped:
        analyse(page, "selamat pagi semua")
    assert dropped.value.url.endswith(task)
    for route in held:
        route.continue_()
    expect(page.locator("#export > *, #comparison > *")).to_have_count(0)


def test_back_and_reload_bring_back_each_post_and_what_was_typed(page, tmp_path):
    card("dasar goblok").save(tmp_path / "card.png")
    give(page, "post-image", tmp_path / "card.png")
    analyse(page, "lihat ini")
    open_example(page, "A friendly post")
    expect(page).to_have_url(re.compile("example=friendly"))
    page.go_back()
    expect(page.locator(TEXT)).to_have_value("lihat ini")
    page.locator(TEXT).fill("belum dikirim")
    page.reload()
    expect(page.locator("#reading [data-channel=image_text]")).to_have_text("dasar goblok")
    expect(page.locator("#effects dd").first).to_have_text("lihat ini")
    expect(page.locator(TEXT)).to_have_value("belum dikirim")
    expect(page.locator("#outdated")).to_be_visible()
    expect(page.locator("#post-image img")).to_have_js_property("naturalWidth", 640)

    other = page.context.new_page()
    other.goto(page.url)
    expect(other.locator("#verdict")).to_contain_text("given in another window")


def test_a_listed_post_says_what_its_run_said(page):
    page.goto("/?view=analyse&run=examples&post=meme")
    expect(page.locator("#verdict .listed")).to_contain_text(re.compile("meme.*The run said"))
    expect(page.locator("#post-image img")).to_have_js_property("complete", True)
    expect(page.locator("#reading [data-channel=image_text]")).to_contain_text("GOBLOK")
    page.goto("/?view=analyse&run=examples&post=nothing")
    expect(page.locator("#verdict [role=alert]")).to_contain_text("nothing")


def test_another_model_answers_beside_ours_and_says_what_it_lacks(page, app):
    classify = pipeline("text-classification", str(app.home / "tiny-bert"), top_k=None)
    rude = next(one["score"] for one in classify([INSULT])[0] if one["label"] == "rude")
    analyse(page, INSULT)
    page.get_by_label("Side by side with").select_option("tiny-bert")
    expect(page.locator("#beside h3")).to_have_text(["WVisionBERT-VL", "tiny-bert"])
    theirs = page.locator("#beside .card").last
    expect(theirs.locator(".bar.c-toxic .number")).to_have_text(f"{rude:.0%}")
    expect(theirs.locator(".effect")).to_have_count(len(INSULT.split()))
    page.locator("#edit-text textarea").fill("halo")
    page.locator("#what-if .main").click()
    expect(page.locator("#comparison .after")).to_have_count(2)

    page.goto("/?view=analyse&run=examples&post=meme&model=tiny-bert")
    expect(page.locator("#attention")).to_contain_text("need our network")
    expect(page.locator("#effects")).to_contain_text("GOBLOK")
    expect(page.locator("#verdict .listed")).to_contain_text("another model than tiny-bert")
    page.goto("/?view=analyse&example=friendly&model=someone/else")
    expect(page.locator("#verdict [role=alert]")).to_contain_text("not started with")


def test_a_second_checkpoint_can_be_chosen_and_the_choice_survives_a_reload(page):
    analyse(page, INSULT)
    page.locator("select[name=model]").select_option("twin")
    expect(page.locator("#verdict .device")).to_contain_text("twin on CPU")
    page.reload()
    expect(page.locator("#verdict .device")).to_contain_text("twin on CPU")
    page.go_back()
    expect(page.locator("#verdict .device")).to_contain_text("WVisionBERT-VL on CPU")


def test_a_listed_post_opens_with_the_model_that_scored_it(page, tmp_path):
    (tmp_path / "a.csv").write_text(f'id,text,label\nmine,"{INSULT}",toxic\n')
    open_tab(page, "Your data")
    page.locator("#explorer select[name=model]").select_option("tiny-bert")
    run = score(page, tmp_path / "a.csv").get_attribute("data-id")
    page.goto(f"/?view=analyse&run={run}&post=mine")
    expect(page.locator("#verdict .device")).to_contain_text("tiny-bert")
    expect(page.locator("#verdict .listed")).to_contain_text("with the run's input and model")


def test_the_one_public_endpoint(app, tiny, media):
    client = app.client()
    assert list(client.view_api(return_format="dict")["named_endpoints"]) == ["/analyze"]
    answer = client.predict(image=handle_file(media / "meme.jpg"), api_name="/analyze")
    expected = tiny.analyze(Post(image=media / "meme.jpg")).to_json()
    assert answer.pop("probabilities") == pytest.approx(expected.pop("probabilities"), abs=1e-4)
    assert answer == expected
    with pytest.raises(Exception, match="The post is empty"):
        client.predict(text="", api_name="/analyze")
    with pytest.raises(Exception, match="not its address"):
        client.predict(image=handle_file(f"{app.address}favicon.ico"), api_name="/analyze")


def test_a_request_can_name_no_file_but_an_upload(page, app, tmp_path):
    card("rahasia").save(tmp_path / "private.png")
    draft = {"image": {"name": "private.png", "upload": str(tmp_path / "private.png")}}
    answer = page.request.post("/wvl/analyse/analyse", data={"draft": draft}).text()
    assert "no longer on the server" in answer
    assert "rahasia" not in answer


def test_the_page_does_not_open_on_another_checkpoints_example(page):
    expect(page.locator("#verdict")).to_contain_text("Give a text")
    expect(page.locator(TEXT)).to_have_value("")


def wait_until(page, condition):
    for _ in range(PATIENCE_MS // 100):
        if found := condition():
            return found
        page.wait_for_timeout(100)
    pytest.fail("It never came about.")


@pytest.mark.parametrize(
    ("button", "outcome"),
    [
        ("#cancel", "Cancelled."),
        ("#post-video button", "Cancelled, as the video was changed."),
        ("[data-example=friendly]", re.compile("toxic|neutral")),
    ],
)
def test_a_long_clip_holds_nobody_up_and_stops_once_it_is_not_wanted(
    page, app, long_clip, button, outcome
):
    give(page, "post-video", long_clip)
    page.locator("#analyse").click()
    expect(page.locator("#verdict")).to_contain_text("Reading the video")
    decoder = wait_until(page, lambda: app.decoder_of("long.mp4"))
    other = page.request.post("/wvl/analyse/analyse", data={"draft": {"text": "selamat pagi"}})
    assert "Gate weights" in other.text()
    assert decoder.is_running()
    page.locator(button).click()
    wait_until(page, lambda: not decoder.is_running())
    expect(page.locator("#verdict :is(.label, [role=status])")).to_have_text(outcome)


def test_a_call_to_the_endpoint_stops_when_its_caller_has_gone(page, app, long_clip):
    files = {"files": {"name": "a.mp4", "mimeType": "video/mp4", "buffer": long_clip.read_bytes()}}
    (path,) = page.request.post("/gradio_api/upload", multipart=files).json()
    data = [None, None, {"path": path, "meta": {"_type": "gradio.FileData"}}]
    event = page.request.post("/gradio_api/call/analyze", data={"data": data}).json()["event_id"]
    page.evaluate("event => fetch(`/gradio_api/call/analyze/${event}`)", event)
    decoder = wait_until(page, lambda: app.decoder_of("a.mp4"))
    page.goto("about:blank")
    wait_until(page, lambda: not decoder.is_running())


def test_a_phones_picture_and_a_voice_note_are_taken(page, media, tmp_path):
    pillow_heif.from_pillow(card("dasar goblok")).save(tmp_path / "photo.HEIC")
    with wave.open(str(tmp_path / "voice.wav"), "wb") as sound:
        sound.setparams((1, 2, 16000, 0, "NONE", ""))
        sound.writeframes((read_audio(media / "all-three.mp4") * 30000).astype("<i2").tobytes())
    give(page, "post-video", tmp_path / "voice.wav")
    page.locator("#analyse").click()
    expect(page.locator("#post-video audio")).to_be_visible()
    expect(page.locator("#reading [data-channel=speech]")).not_to_have_text("no words")
    give(page, "post-image", tmp_path / "photo.HEIC")
    page.locator("#analyse").click()
    expect(page.locator("#post-image img")).to_have_js_property("naturalWidth", 640)
    expect(page.locator("#reading [data-channel=image_text]")).to_have_text("dasar goblok")


def test_a_clip_that_the_browser_cannot_play_is_shown_as_its_frames(page, tmp_path):
    with av.open(tmp_path / "phone.mov", "w") as container:
        stream = container.add_stream("libx265", 4, {"x265-params": "log-level=none"})
        stream.width, stream.height = 320, 180
        for number in range(8):
            frame = av.VideoFrame.from_image(card(str(number), (320, 180), at=(20, 60)))
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    give(page, "post-video", tmp_path / "phone.mov")
    expect(page.locator("#post-video img")).to_have_js_property("naturalWidth", 320)


def test_a_file_on_screen_outlives_the_sweep_and_a_restart(page, app, tmp_path):
    card("dasar goblok").save(tmp_path / "kept.png")
    give(page, "post-image", tmp_path / "kept.png")
    analyse(page, "pertama")
    (upload,) = app.home.glob("temporary/**/kept.png")
    shutil.rmtree(upload.parent)
    analyse(page, "kedua")
    app.restart()
    page.locator("#edit-text textarea").fill("ketiga")
    page.locator("#what-if .main").click()
    expect(page.locator("#comparison .before")).to_contain_text("kedua")
    expect(page.locator("#comparison .after")).to_contain_text(re.compile("ketiga.*goblok", re.S))
