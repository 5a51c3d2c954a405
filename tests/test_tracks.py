"""Clips with more than one picture and one sound: subtitles, several tracks, stretched pixels."""

import random
from fractions import Fraction

import av
import numpy as np
import pytest
from made import card, write_clip

from wvl import InputError, Post
from wvl.media.reading import SAMPLE_RATE, Script
from wvl.media.sound import Track, read_tracks
from wvl.media.video import first_frame, read_audio, read_clip
from wvl.media.voice import spoken_lines
from wvl.progress import silent
from wvl.study.scenes import music

SRT = """1
00:00:00,500 --> 00:00:01,500
<i>dasar goblok,</i>
otak kamu

2
00:00:02,000 --> 00:00:02,800
{\\an8}kosong
"""
VTT = """WEBVTT

00:00.500 --> 00:01.500
<v Budi>dasar goblok, otak kamu

00:02.000 --> 00:02.800
dasar goblok, otak kamu
<b>kosong</b>
"""


@pytest.fixture(scope="module")
def voice(media):
    return read_audio(media / "all-three.mp4")


@pytest.fixture(scope="module")
def tune(voice):
    return music(len(voice) / SAMPLE_RATE + 1, random.Random(0))[: len(voice)] * voice.std() / 2


def write_tracks(path, *tracks):
    """Each track is [channel, sample]."""
    layouts = {1: "mono", 2: "stereo", 6: "5.1"}
    with av.open(path, "w") as container:
        streams = [container.add_stream("aac", SAMPLE_RATE, layout=layouts[len(t)]) for t in tracks]
        for stream, track in zip(streams, tracks, strict=True):
            frame = av.AudioFrame.from_ndarray(np.float32(track), "fltp", stream.layout.name)
            frame.sample_rate = SAMPLE_RATE
            container.mux(stream.encode(frame) + stream.encode())
    return path


def with_subtitles(folder, printed, *subtitles):
    """A Matroska clip of three seconds that shows `printed`, with a track for each text."""
    parts = [write_clip(folder / "picture.mp4", [card(printed)] * 3, rate=1)]
    for number, text in enumerate(subtitles):
        parts.append(folder / f"{number}.{'vtt' if text.startswith('WEBVTT') else 'srt'}")
        parts[-1].write_text(text, encoding="utf-8")
    sources = [av.open(part) for part in parts]
    with av.open(folder / "a.mkv", "w") as container:
        copies = [container.add_stream_from_template(source.streams[0]) for source in sources]
        for source, copy in zip(sources, copies, strict=True):
            with source:
                for packet in source.demux():
                    if packet.size:
                        packet.stream = copy
                        container.mux(packet)
    return folder / "a.mkv"


@pytest.mark.parametrize("subtitles", [SRT, VTT], ids=["srt", "rolling vtt"])
def test_a_subtitle_track_is_read_without_its_markup_and_at_its_time(tmp_path, subtitles):
    script = Script.of_lines(read_clip(with_subtitles(tmp_path, "", subtitles), True).shown)
    assert script.text == "dasar goblok, otak kamu kosong"
    assert [word.seconds for word in script.words] == [0.5, 0.5, 0.5, 0.5, 2]


def test_every_subtitle_track_is_read_and_no_line_twice(tmp_path):
    english = "1\n00:00:00,500 --> 00:00:01,500\nyour head is empty\n"
    clip = read_clip(with_subtitles(tmp_path, "otak kamu", SRT, english, SRT), True)
    assert Script.of_lines(clip.shown).text == "otak kamu dasar goblok, kosong your head is empty"


def test_a_subtitle_track_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("wvl.media.subtitles.MAX_CHARACTERS", 20)
    with pytest.raises(InputError, match="subtitle track of more than 20"):
        read_clip(with_subtitles(tmp_path, "", SRT), True)


@pytest.mark.parametrize("stored", [(240, 360), (640, 180)])
def test_pixels_that_are_not_square_are_shown_and_read_as_played(tmp_path, stored):
    words = "dasar goblok otak kamu kosong"
    with av.open(tmp_path / "a.mp4", "w") as container:
        stream = container.add_stream("libx264", 1, width=stored[0], height=stored[1])
        stream.codec_context.sample_aspect_ratio = Fraction(640, 360) / Fraction(*stored)
        frame = av.VideoFrame.from_image(card(words).resize(stored))
        container.mux(stream.encode(frame) + stream.encode())
    clip = read_clip(tmp_path / "a.mp4", True)
    assert clip.frames[0].shape == first_frame(tmp_path / "a.mp4").shape == (252, 448, 3)
    assert [line.text for line in clip.shown] == [words]


def test_a_voice_out_of_phase_on_the_second_track_is_transcribed(analyzer, tmp_path, voice, tune):
    path = write_tracks(tmp_path / "a.mp4", [tune], [voice, -voice])
    assert "hari ini kita pergi" in analyzer.read(Post(video=path)).speech.lower()


@pytest.mark.parametrize(
    "kind", ["cancels", "nearly cancels", "cancels under music", "left only", "centre of 5.1"]
)
def test_whisper_is_given_the_voice_once_however_the_channels_hold_it(tmp_path, voice, tune, kind):
    channels = {
        "cancels": [voice, -voice],
        "nearly cancels": [voice, -0.95 * voice],
        "cancels under music": [3 * tune + voice, 3 * tune - voice],
        "left only": [voice, 0 * voice],
        "centre of 5.1": [0 * voice, 0 * voice, voice, 0 * voice, 0 * voice, 0 * voice],
    }[kind]
    given = []

    def transcribe(voices):
        given.extend(voices)
        return ["halo"] * len(voices)

    spoken_lines([[Track(voice)]], transcribe, silent)
    spoken_lines([read_tracks(write_tracks(tmp_path / "a.mp4", channels))], transcribe, silent)
    alone, found = given
    assert len(found) == pytest.approx(len(alone), rel=0.1)
    assert found.std() > alone.std() / 2
    spectra = [abs(np.fft.rfft(sound, 2**18)) for sound in given]
    assert np.corrcoef(spectra)[0, 1] > 0.9


def test_tracks_are_heard_in_turn_and_a_copy_is_left_out(voice):
    def transcribe(voices):
        return ["Selamat pagi.", "selamat pagi", "Good morning."]

    (lines,) = spoken_lines([[Track(voice)] * 3], transcribe, silent)
    assert Script.of_lines(lines).text == "Selamat pagi. Good morning."
