from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made import card, write_clip
from PIL import Image, ImageDraw, ImageFont

from wvl import Post
from wvl.media.layout import Place, reading_order
from wvl.media.ocr import PICTURE_SEARCH_SIDE, Ocr
from wvl.media.orientation import Orientation
from wvl.media.reading import Script
from wvl.media.recognition import cut_out, detect, recognise
from wvl.media.video import read_clip
from wvl.study.ocr import error_rates

WORDS = "dasar goblok otak kamu kosong"
TWO_LINES = "dasar goblok\notak kamu kosong"
ORIENTATIONS = [Orientation(*flags) for flags in product([False, True], repeat=3)]
MIRROR = Image.Transpose.FLIP_LEFT_RIGHT


@pytest.fixture
def recognised(monkeypatch):
    """What the recogniser gave, each time that it ran."""
    texts = []

    def recording(strip):
        reading = recognise(strip)
        texts.append(reading.text)
        return reading

    monkeypatch.setattr("wvl.media.ocr.recognise", recording)
    return texts


def script_of(image):
    return Script.of_lines(Ocr(PICTURE_SEARCH_SIDE).lines(np.asarray(image)))


def small_card(text):
    image = Image.new("RGB", (416, 192), "yellow")
    ImageDraw.Draw(image).text((20, 30), text, "blue", ImageFont.load_default(40), spacing=16)
    return image


def page(size, texts):
    """`texts` are by their top left corner."""
    image = Image.new("RGB", size, "white")
    for at, text in texts.items():
        ImageDraw.Draw(image).text(at, text, "black", ImageFont.load_default(22))
    return image


def test_the_networks_that_we_run_read_as_rapidocr_does():
    """Fails if RapidOCR moves its model files or its `DBPostProcess`, or changes their settings."""
    from rapidocr import RapidOCR

    pixels = np.asarray(small_card(TWO_LINES))
    unscaled = {"Det.limit_type": "max", "Det.limit_side_len": 4096, "Global.use_cls": False}
    theirs = RapidOCR(params=unscaled)(np.ascontiguousarray(pixels[..., ::-1]))
    found = sorted(detect(pixels, 1), key=lambda corners: corners[0, 1])
    assert np.array(found) == pytest.approx(theirs.boxes, abs=1)
    ours = tuple(recognise(cut_out(pixels, corners)).text for corners in found)
    assert ours == theirs.txts == tuple(TWO_LINES.split("\n"))


@pytest.mark.parametrize("turn", Image.Transpose)
def test_turned_and_mirrored_words_are_read_in_order_and_boxed_where_they_stand(turn):
    script = script_of(small_card(TWO_LINES).transpose(turn))
    assert script.text == WORDS
    first_word = np.asarray(small_card("dasar").transpose(turn).convert("L")) < 128
    y, x = np.argwhere(first_word).mean(0) / first_word.shape
    left, top, right, bottom = script.words[0].box
    assert left < x < right
    assert top < y < bottom


@pytest.mark.parametrize("word", ["goblok", "idiot", "TOLOL"])
@pytest.mark.parametrize("turn", [MIRROR, Image.Transpose.ROTATE_180])
def test_one_turned_word_is_not_taken_for_another(word, turn):
    assert script_of(card(word, (240, 120), at=(40, 30)).transpose(turn)).text == word


def test_an_upright_caption_and_a_mirrored_sign_are_both_read():
    image = card("kamu memang malas", (560, 240), at=(30, 150)).transpose(MIRROR)
    image.paste(card("foto dari liburan kemarin", (560, 100), at=(30, 30)))
    assert script_of(image).text == "foto dari liburan kemarin kamu memang malas"


def test_upright_print_is_recognised_once_and_a_blank_picture_never(recognised):
    assert script_of(small_card("")).text == ""
    assert script_of(small_card(TWO_LINES)).text == WORDS
    assert len(recognised) == 2


def test_a_clip_that_changes_to_the_front_camera_and_back_is_read(tmp_path):
    shots = [small_card("selamat pagi"), small_card(TWO_LINES).transpose(MIRROR)]
    frames = [shot for shot in [*shots, small_card("sampai jumpa")] for _ in range(2)]
    clip = read_clip(write_clip(tmp_path / "a.mp4", frames, rate=1), True)
    assert Script.of_lines(clip.shown).text == f"selamat pagi {WORDS} sampai jumpa"
    assert not clip.unreadable


def test_over_moving_footage_a_line_is_read_again_only_if_a_letter_changed(recognised):
    ocr = Ocr(640)
    for shade, text in enumerate(["kamu bagus sekali", "kamu bagus sekali", "kamu bagas sekali"]):
        frame = card(text, paper=(45 * shade,) * 3, ink="white")
        assert [line.text for line in ocr.lines(np.asarray(frame))] == [text]
    assert recognised == ["kamu bagus sekali", "kamu bagas sekali"]


@pytest.mark.parametrize("text", [WORDS, WORDS.upper()])
def test_tightly_set_words_are_kept_apart(text):
    image, font = Image.new("RGB", (760, 120), "grey"), ImageFont.load_default(40)
    left = 20
    for word in text.split():
        ImageDraw.Draw(image).text(
            (left, 30), word, "white", font, stroke_width=3, stroke_fill="black"
        )
        left += font.getlength(word) + 7.5  # the font's own space is 9 wide
    assert script_of(image.resize((380, 60), Image.Resampling.LANCZOS)).text == text


PANELS = {
    "two columns": {(10, 10): "satu\ndua\ntiga", (200, 22): "empat\nlima\nenam"},
    "top and bottom captions": {
        (10, 10): "satu dua",
        (10, 200): "tiga",
        (200, 10): "empat lima",
        (200, 200): "enam",
    },
    "under a title": {
        (110, 10): "satu dua",
        (80, 80): "tiga\nempat",
        (200, 80): "lima\nenam",
    },
    "a chat": {
        (10, 10): "satu",
        (260, 10): "dua",
        (260, 70): "tiga",
        (10, 130): "empat\nlima",
        (260, 210): "enam",
    },
}


@pytest.mark.parametrize("layout", PANELS)
def test_each_panel_is_read_in_turn(layout):
    assert script_of(page((340, 250), PANELS[layout])).text == "satu dua tiga empat lima enam"


def test_a_comic_is_read_row_by_row():
    texts = {(10, 10): "satu\ndua", (200, 10): "tiga\nempat", (10, 150): "lima", (200, 150): "enam"}
    comic = page((340, 250), texts)
    ImageDraw.Draw(comic).line([(0, 125), (340, 125)], "black", 3)
    assert script_of(comic).text == "satu dua tiga empat lima enam"


@given(st.lists(st.tuples(*[st.integers(0, 300)] * 2, *[st.integers(1, 60)] * 2), max_size=30))
def test_every_line_is_read_once_whatever_the_layout(boxes):
    places = [Place(x, y, x + w, y + h, number) for number, (x, y, w, h) in enumerate(boxes)]
    assert sorted(reading_order(places, [150])) == list(range(len(boxes)))


@pytest.mark.parametrize("first", ORIENTATIONS)
def test_orientations_compose_and_invert_as_their_pixels_do(first):
    pixels = np.arange(6, dtype=np.uint8).reshape(2, 3)
    assert np.array_equal(first.inverse().apply(first.apply(pixels)), pixels)
    for second in ORIENTATIONS:
        assert np.array_equal(first.then(second).apply(pixels), second.apply(first.apply(pixels)))


def test_print_that_cannot_be_read_is_noted(analyzer, tmp_path):
    pixels = np.array(card(WORDS))
    for row in (164, 172):  # each sign is made of slices of three letters
        pixels[:row] = np.roll(pixels[:row], 11, axis=1)
    unknown_script = Image.fromarray(pixels)
    unknown_script.save(tmp_path / "unknown.png")
    card(WORDS).save(tmp_path / "sharp.png")
    clip = write_clip(tmp_path / "unknown.mp4", [unknown_script] * 3, rate=1)
    assert analyzer.read(Post(image=tmp_path / "unknown.png", video=clip)).notes == [
        f"The {modality} has print that could not be read, so words may be missing."
        for modality in ("image", "video")
    ]
    assert analyzer.read(Post(image=tmp_path / "sharp.png")).notes == []
    assert analyzer.read(Post(image=tmp_path / "unknown.png", image_text=WORDS)).notes == []


def test_word_errors_are_counted_over_all_the_references_words():
    references = ["Do n't do it , my friend !", "one two three four five"]
    readings = ["DON'T DOIT MY FRIEND", "four five one two three six"]
    wrong, missed, joined = (rate.value for rate in error_rates(references, readings))
    assert (wrong, missed, joined) == pytest.approx(((2 + 4) / 10, 2 / 10, 2 / 10))
