import base64
import csv
import itertools
import random
import subprocess
import sys

import av
import numpy as np
import pillow_heif
import pytest
from faults import crash, hang, hoard
from hypothesis import given
from hypothesis import strategies as st
from made import card, write_clip
from PIL import Image

from wvl import InputError, Post
from wvl.figures.style import picture_url
from wvl.media.decoders import Decoders
from wvl.media.image import image_frames, is_picture, shrink
from wvl.media.picture import read_picture
from wvl.media.previews import picture
from wvl.media.sampling import LOOK_SECONDS, Sampler, Search
from wvl.media.video import read_audio, read_clip
from wvl.progress import silent
from wvl.study.scenes import music


@pytest.fixture
def read(analyzer):
    return lambda **parts: analyzer.read(Post(**parts))


def frames_of(path):
    return read_clip(path, False, lambda done: None)


def test_printed_words_are_read_where_they_stand(read, tmp_path):
    card("selamat pagi semua", at=(200, 280)).save(tmp_path / "wrong extension.gif", "JPEG")
    script = read(image=tmp_path / "wrong extension.gif").scripts["image_text"]
    assert script.text == "selamat pagi semua"
    left, top, _, bottom = script.words[0].box
    assert left == pytest.approx(200 / 640, abs=0.03)
    assert top < 305 / 360 < bottom


@pytest.mark.parametrize("ink", ["black", "white"])
def test_words_on_a_transparent_picture_are_read(read, tmp_path, ink):
    card("dasar pemalas", paper=(0, 0, 0, 0), ink=ink, mode="RGBA").save(tmp_path / "a.png")
    assert read(image=tmp_path / "a.png").image_text == "dasar pemalas"


def test_later_frames_of_a_gif_are_read(read, tmp_path):
    card("pertama").save(
        tmp_path / "a.gif", save_all=True, append_images=[card("kedua")], duration=500
    )
    assert read(image=tmp_path / "a.gif").image_text == "pertama kedua"


def test_a_tall_screenshot_is_read_to_its_end_and_once(read, tmp_path):
    tall = Image.new("RGB", (500, 3000), "white")
    lines = [f"pesan nomor {number}" for number in range(10, 20)]
    for number, line in enumerate(lines):
        tall.paste(card(line, (500, 300)), (0, 300 * number))
    tall.save(tmp_path / "a.png")
    assert read(image=tmp_path / "a.png").image_text == " ".join(lines)


@pytest.mark.parametrize("start", [1, 44, 70])
def test_a_one_second_cue_is_found(read, tmp_path, start):
    frames = [card("")] * 80
    frames[start : start + 10] = [card("dasar tidak berguna")] * 10
    reading = read(video=write_clip(tmp_path / "a.mp4", frames))
    assert reading.video_text == reading.brief == "dasar tidak berguna"
    assert start / 10 <= reading.scripts["video_text"].words[0].seconds <= start / 10 + 1


@pytest.mark.parametrize(
    "lines",
    [
        ["kamu", "memang", "sangat", "malas"],
        ["kamu", "kamu memang", "kamu memang sangat", "kamu memang sangat malas"],
    ],
)
def test_subtitles_that_appear_word_by_word_are_one_sentence(read, tmp_path, lines):
    frames = [card(line) for line in ["", *lines] for _ in range(4)]
    assert (
        read(video=write_clip(tmp_path / "a.mp4", frames)).video_text == "kamu memang sangat malas"
    )


@pytest.mark.parametrize("count", [1, 5, 49, 333])
def test_frames_are_evenly_spaced_and_are_those_of_their_times(tmp_path, count):
    shades = np.linspace(0, 255, count).astype(int)
    clip = frames_of(
        write_clip(tmp_path / "a.mp4", [Image.new("RGB", (32, 32), (s,) * 3) for s in shades])
    )
    assert len(clip.frames) == min(count, 8)
    for frame, seconds in zip(clip.frames, clip.times, strict=True):
        assert frame.mean() == pytest.approx(shades[round(seconds * 10)], abs=3)
    if count > 8:
        assert clip.times == pytest.approx((np.arange(8) + 0.5) * (count - 1) / 80, abs=count / 300)


def test_music_and_silence_give_no_transcript(read, tmp_path):
    time = np.arange(48000) / 16000
    chord = sum(np.sin(2 * np.pi * pitch * time) for pitch in (262, 330, 392)) / 4
    sound = np.concatenate([chord, 0 * chord])
    assert read(video=write_clip(tmp_path / "a.mp4", [card("")] * 60, audio=sound)).speech == ""


def test_speech_after_the_first_half_minute_is_heard(read, media, tmp_path):
    sound = np.concatenate([np.zeros(35 * 16000), read_audio(media / "all-three.mp4")])
    script = read(video=write_clip(tmp_path / "a.mp4", [card("")] * 42, 1, sound)).scripts["speech"]
    assert "hari ini kita pergi" in script.text.lower()
    assert 34 < script.words[0].seconds < 37


def test_a_truncated_clip_is_read_as_far_as_it_decodes(tmp_path):
    rng = np.random.default_rng(0)
    noise = [Image.fromarray(rng.integers(0, 255, (64, 64, 3), np.uint8)) for _ in range(100)]
    path = write_clip(tmp_path / "a.mp4", noise)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    clip = frames_of(path)
    assert 4 < clip.seconds < 6
    assert "of 10.0 s" in clip.cut_short


@pytest.mark.parametrize(
    "content", [b"", b"not media at all", b"ffconcat version 1.0\nfile 'real.mp4'\n"]
)
@pytest.mark.parametrize("modality", ["image", "video"])
def test_a_file_that_is_not_media_is_refused_by_name(read, tmp_path, modality, content):
    write_clip(tmp_path / "real.mp4", [card("")] * 2)
    (tmp_path / "bad.mp4").write_bytes(content)
    with pytest.raises(InputError, match=r"bad\.mp4"):
        read(**{modality: tmp_path / "bad.mp4"})


def test_input_past_a_limit_is_refused(read, tmp_path):
    Image.new("1", (15000, 15000)).save(tmp_path / "a.png")
    write_clip(tmp_path / "a.mp4", [Image.new("RGB", (16, 16))] * 910, rate=1)
    for parts, reason in [
        ({"text": "a" * 50_001}, "50,000"),
        ({"image": tmp_path / "a.png"}, "210 megapixels"),
        ({"video": tmp_path / "a.mp4"}, "15 minutes"),
        ({"text": " \n"}, "empty"),
        ({"image": tmp_path / "absent.png"}, "no file"),
    ]:
        with pytest.raises(InputError, match=reason):
            read(**parts)


def test_every_sample_file_opens(formats):
    with (formats / "MANIFEST.csv").open(encoding="utf-8") as file:
        paths = [formats / row["file"] for row in csv.DictReader(file)]
    for path in paths:
        if path.suffix.lower() in (".mp4", ".mov", ".webm", ".mkv", ".3gp", ".m4a"):
            assert frames_of(path).frames or len(read_audio(path)), path
        else:
            assert shrink(next(image_frames(path)), 64).std() > 1, path


def test_all_eight_exif_orientations_come_out_upright(formats):
    files = sorted(formats.glob("exif-orientation/Landscape_*"))
    first, *others = (shrink(next(image_frames(path)), 60).astype(float) for path in files)
    assert len(others) == 7
    assert all(abs(first - other).mean() < 3 for other in others)


@pytest.mark.parametrize(
    ("degrees", "mirrored"), [(90, False), (180, False), (270, False), (0, True), (90, True)]
)
def test_phone_video_is_turned_and_mirrored(tmp_path, degrees, mirrored):
    stored = card("F", (96, 64), at=(5, 5))
    shown = stored.rotate(degrees, expand=True)
    shown = shown.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if mirrored else shown
    (frame,) = frames_of(write_clip(tmp_path / "a.mp4", [stored], turn=(degrees, mirrored))).frames
    assert abs(frame.astype(float) - np.asarray(shown)).mean() < 2


def test_labels_on_bottles_are_not_read_as_words(read, public_data):
    assert read(video=public_data / "clips" / "bottle-detection.mp4").video_text == ""


def test_sampled_frames_are_decords(formats):
    decord = pytest.importorskip("decord")
    compared = 0
    for path in (path for path in formats.glob("*/*") if not is_picture(path)):
        try:
            theirs = decord.VideoReader(str(path))
        except (RuntimeError, decord.DECORDError):
            continue
        clip, times = frames_of(path), theirs.get_frame_timestamp(range(len(theirs)))[:, 0]
        # decord lists the times of frames that an edit list hides, and ignores mirroring.
        times = times[times >= 0] - times[times >= 0][0]
        wanted = {
            int(abs(times - t).argmin()): f for t, f in zip(clip.times, clip.frames, strict=True)
        }
        for at in range(max(wanted) + 1):
            pixels = theirs.next().asnumpy()  # its seeking goes astray in an edit list
            if (frame := wanted.get(at)) is None:
                continue
            image = Image.fromarray(pixels).resize(frame.shape[1::-1], Image.BOX)
            flips = [np.fliplr, np.flipud] if "reflect" in path.name else [np.asarray]
            assert min(abs(flip(image) - frame.astype(float)).mean() for flip in flips) < 3, path
            compared += 1
    assert compared > 100


GAPS = st.lists(st.sampled_from([0.01, 0.04, 0.3, 1.0, 7.0]), min_size=1, max_size=200)


@given(gaps=GAPS, cue=st.floats(0, 1))
def test_whatever_is_on_screen_for_a_second_is_looked_at(gaps, cue):
    times, looked = np.cumsum([0, *gaps]), []
    search = Search(lambda frame: looked.append(frame) or np.zeros((1, 1, 3), np.uint8))
    for frame, seconds in enumerate(times):
        search.offer(seconds, frame)
    search.finish()
    first = int(cue * len(gaps))
    after = np.searchsorted(times, times[first] + 1)
    assert set(range(first, after)) & set(looked)
    assert len(looked) <= times[-1] / LOOK_SECONDS + 2


@given(count=st.integers(1, 5000))
def test_the_sampler_holds_few_frames_and_spaces_eight_evenly(count):
    sampler = Sampler()
    for frame in range(count):
        if sampler.wants(frame / 30):
            sampler.keep(frame / 30, frame)
    assert len(sampler.kept) <= 48
    frames = [frame for _, frame in sampler.chosen((count - 1) / 30)]
    assert frames == sorted(set(frames))
    if count > 16:
        assert frames == pytest.approx((np.arange(8) + 0.5) * (count - 1) / 8, abs=0.6 + count / 40)


def test_speech_over_music_is_heard_in_its_own_language(read, media, tmp_path):
    voice = read_audio(media / "all-three.mp4")
    sound = voice + music(len(voice) / 16000, random.Random(0)) * voice.std() / 4
    clip = write_clip(tmp_path / "a.mp4", [card("")] * 8, 1, sound)
    assert "pagi" in read(video=clip).speech.lower()


@pytest.mark.parametrize(("job", "reason"), [(crash, "crashed"), (hang, "stopped responding")])
def test_a_decoder_that_crashes_or_hangs_costs_one_request(tmp_path, monkeypatch, job, reason):
    card("masih jalan").save(tmp_path / f"{reason}.png")
    with monkeypatch.context() as patch, pytest.raises(InputError, match=reason):
        patch.setattr("wvl.media.decoders.STALL_SECONDS", 30 if job is crash else 2)
        Decoders(1).run(job, tmp_path / "a.mp4", report=silent)
    assert picture(tmp_path / f"{reason}.png", 64).shape == (36, 64, 3)


def test_time_spent_suspended_is_no_stall(tmp_path, monkeypatch):
    card("masih jalan").save(tmp_path / "a.png")
    hours = itertools.count(step=3600)
    monkeypatch.setattr("wvl.media.decoders.monotonic", lambda: next(hours))
    monkeypatch.setattr("wvl.media.decoders.POLL_SECONDS", 0.01)
    read = Decoders(1).run(read_picture, tmp_path / "a.png", True, report=silent)
    assert [line.text for line in read.printed] == ["masih jalan"]


@pytest.mark.skipif(sys.platform != "linux", reason="the cap is enforced on Linux")
def test_a_decoder_cannot_take_all_memory(tmp_path):
    with pytest.raises(InputError, match="more than 4 GB"):
        Decoders(1).run(hoard, tmp_path / "a.png", report=silent)


def test_a_recording_with_no_duration_is_refused_before_it_is_decoded(tmp_path, monkeypatch):
    with av.open(tmp_path / "a.webm", "w", options={"live": "1"}) as container:
        stream = container.add_stream("libvpx", 1, width=16, height=16)
        for _ in range(910):
            container.mux(stream.encode(av.VideoFrame(16, 16, "yuv420p")))
    monkeypatch.delattr("wvl.media.video._frames")
    with pytest.raises(InputError, match="15 minutes"):
        frames_of(tmp_path / "a.webm")


def test_a_preview_keeps_no_exif(tmp_path):
    exif = Image.Exif()
    exif[0x010F] = "secret camera"
    card("halo").save(tmp_path / "a.jpg", exif=exif)
    assert b"secret" in (tmp_path / "a.jpg").read_bytes()
    assert b"secret" not in base64.b64decode(
        picture_url(picture(tmp_path / "a.jpg", 99)).split(",")[1]
    )


HOST_PROGRAM = """
import sys, warnings
from pathlib import Path
import torch, transformers
from PIL import Image

def settings():
    about_pillow = [rule for rule in warnings.filters if rule[2].__module__.startswith("PIL")]
    pillow = Image.MAX_IMAGE_PIXELS, dict(Image.registered_extensions()), about_pillow
    logging = transformers.logging.get_verbosity(), transformers.logging.is_progress_bar_enabled()
    return pillow, logging, torch.get_num_threads(), torch.is_grad_enabled()

before = settings()
from wvl import *
from wvl.media.image import image_frames, is_picture

heic = Path(sys.argv[1])
assert is_picture(heic) and next(image_frames(heic)).size == (640, 360)
assert settings() == before
"""


def test_importing_wvl_and_opening_a_heic_change_no_global_setting(tmp_path):
    pillow_heif.from_pillow(card("halo")).save(tmp_path / "a.heic")
    subprocess.run([sys.executable, "-c", HOST_PROGRAM, tmp_path / "a.heic"], check=True)
