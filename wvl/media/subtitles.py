"""The words of a clip's subtitle tracks, which a player would show on screen."""

import html
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from av.container import InputContainer
from av.subtitles.subtitle import AssSubtitle

from wvl.errors import InputError
from wvl.media.container import decoded, open_container, packets
from wvl.media.limits import MAX_CHARACTERS
from wvl.media.reading import Line, letters_of
from wvl.media.screen import Screen

# FFmpeg gives every text format as ASS: eight fields, and then the text with its markup.
ASS_FIELDS = 8
ASS_STYLE = re.compile(r"\{\\[^}]*\}")
ASS_LINE_BREAK = re.compile(r"\\[Nn]")


@dataclass(frozen=True)
class Subtitles:
    lines: list[Line]
    unreadable: bool = (
        False  # a track holds pictures of words, as a DVD's does, or cannot be decoded
    )


def read_subtitles(path: Path, printed: list[Line]) -> Subtitles:
    """Each track in turn, without the lines that are `printed` on screen or in an earlier track."""
    with open_container(path) as container:
        streams = container.streams.subtitles
        numbers = [stream.index for stream in streams if stream.codec_context]
        unreadable = len(numbers) < len(streams)
        if not numbers:
            return Subtitles([], unreadable)
        start = _start_seconds(container)
    tracks = {number: Screen() for number in numbers}
    characters: Counter[int] = Counter()
    with open_container(path) as container:
        for packet in packets(container, *numbers):
            if packet.pts is None or packet.time_base is None:
                continue
            cues, number = decoded(packet), packet.stream.index
            texts = [cue for cue in cues if isinstance(cue, AssSubtitle)]
            unreadable = unreadable or len(texts) < len(cues)
            lines = [line for cue in texts for line in _lines(cue)]
            characters[number] += sum(len(line.text) for line in lines)
            if characters[number] > MAX_CHARACTERS:
                raise InputError(
                    f"{path.name} has a subtitle track of more than {MAX_CHARACTERS:,} characters."
                )
            tracks[number].see(lines, max(0.0, float(packet.pts * packet.time_base) - start))

    shown: list[Line] = []
    for track in tracks.values():
        known = {letters_of(line.text) for line in printed + shown}
        shown += [line for line in track.lines if letters_of(line.text) not in known]
    return Subtitles(shown, unreadable)


def _start_seconds(container: InputContainer) -> float:
    """The time on the file's clock at which the picture starts, or else the sound."""
    stream = (container.streams.video or container.streams.audio)[0]
    for packet in packets(container, stream):
        if packet.pts is not None and packet.time_base:
            return float(packet.pts * packet.time_base)
    return 0.0


def _lines(cue: AssSubtitle) -> list[Line]:
    marked_up = cue.ass.decode(errors="replace").split(",", ASS_FIELDS)[-1]
    text = html.unescape(ASS_STYLE.sub("", marked_up).replace(r"\h", " "))
    return [Line(line.strip()) for line in ASS_LINE_BREAK.split(text) if line.strip()]
