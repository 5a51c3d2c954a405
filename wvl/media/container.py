"""Opening a video or sound file with PyAV, and decoding as much of a stream as can be."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.packet import Packet

from wvl.errors import InputError
from wvl.media.limits import MAX_MINUTES

# Containers that hold their own media. A playlist would make the decoder open other files.
CONTAINERS = "mov,matroska,avi,flv,asf,mpeg,mpegts,ogg,gif,mp3,wav,flac,aac,amr"
ENCODER_PADDING_SECONDS = 0.5


@contextmanager
def open_container(path: Path) -> Iterator[InputContainer]:
    unreadable = InputError(
        f"{path.name} could not be read as a video. It is damaged, or is not a video or sound "
        "file such as MP4, MOV, WebM, MKV or MP3."
    )
    try:
        # Given as an open file, its name can never be taken for an address.
        with (
            path.open("rb") as file,
            av.open(
                file,
                "r",
                container_options={"format_whitelist": CONTAINERS},
                metadata_errors="ignore",
            ) as container,
        ):
            if not (container.streams.video or container.streams.audio):
                raise unreadable
            check_length(path, (container.duration or 0) / av.time_base)
            yield container
    except (av.FFmpegError, OSError) as error:
        raise unreadable from error


def packets(container: InputContainer, *streams: Any) -> Iterator["Packet[Any]"]:
    """Of these streams, or of all, until the file ends or breaks off."""
    with suppress(av.InvalidDataError, av.EOFError):
        yield from container.demux(*streams)


def decoded(packet: "Packet[Any]") -> list[Any]:
    """What it holds; nothing if it is damaged."""
    try:
        return list(packet.decode())
    except av.InvalidDataError:
        return []


def frames_of(container: InputContainer, stream: Any) -> Iterator[Any]:
    for packet in packets(container, stream):
        yield from decoded(packet)


def check_length(path: Path, seconds: float) -> None:
    if seconds > MAX_MINUTES * 60 + ENCODER_PADDING_SECONDS:
        raise InputError(f"{path.name} is longer than {MAX_MINUTES} minutes.")
