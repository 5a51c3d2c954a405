"""Eight clients send 400 good and bad requests. Each must get the answer that it gets alone.

Then one client sends heavy posts, while another's short texts are timed.
"""

import random
import shutil
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError

from benchmarks.inputs import Inputs
from benchmarks.measure import Row, gigabytes, shown, timed
from benchmarks.server import started
from wvl.media.limits import MAX_CHARACTERS
from wvl.paths import home
from wvl.ui.scratch import ANSWERED_SECONDS, SWEEP_SECONDS

CLIENTS, REQUESTS = 8, 400
FLOOD_CLIPS = 30
PAUSE_SECONDS = 1  # between two short texts
Request = dict[str, Any]


def run(inputs: Inputs) -> Iterator[Row]:
    kinds, rng = _requests(inputs), random.Random(inputs.seed)
    order = rng.choices(range(len(kinds)), k=inputs.many(REQUESTS))
    # Another server gives the answers alone, so that the loaded one starts with nothing cached.
    with started(home()) as (address, _):
        alone = list(map(partial(_ask, _client(address)), kinds))

    with started(home()) as (address, pid), ThreadPoolExecutor(CLIENTS) as threads:
        clients, memory = [_client(address) for _ in range(CLIENTS)], []

        def send(number: int, share: list[int]) -> int:
            return sum(
                _ask(clients[number], kinds[at]) == alone[at] for at in share[number::CLIENTS]
            )

        start, same = time.perf_counter(), 0
        for half in (order[::2], order[1::2]):
            same += sum(threads.map(partial(send, share=half), range(CLIENTS)))
            memory.append(gigabytes(pid))
        seconds = time.perf_counter() - start
        time.sleep(ANSWERED_SECONDS + 2 * SWEEP_SECONDS)
        left = [path for path in home().glob("temporary/wvl-*/**/*") if path.is_file()]
        waits = list(_short_texts_under_load(inputs, address))

    bad = sum(isinstance(alone[at], str) for at in order)
    work = f"{CLIENTS} clients, {len(order)} requests, {bad} of them bad"
    yield Row(work, shown(seconds), "", f"{same} got exactly their answer alone")
    yield Row("Memory at the end, against half-way", f"{memory[1]:.2f} GB", f"{memory[0]:.2f} GB")
    yield Row("Temporary files half a minute later", str(len(left)))
    yield from waits


def _short_texts_under_load(inputs: Inputs, address: str) -> Iterator[Row]:
    texts = inputs.texts(2000)
    short = (text for text in reversed(texts) if len(text) < 200)
    clips = [inputs.clip(10 + number, 5) for number in range(inputs.many(FLOOD_CLIPS))]
    floods: dict[str, list[Request]] = {
        f"{len(clips)} clips": [{"video": handle_file(clip)} for clip in clips],
        f"post of {MAX_CHARACTERS:,} characters": [{"text": " ".join(texts)[:MAX_CHARACTERS]}],
    }
    heavy, light = _client(address), _client(address)
    for name, flood in floods.items():
        jobs = [heavy.submit(**request, api_name="/analyze") for request in flood]
        waits: list[float] = []
        while not all(job.done() for job in jobs):
            waits.append(timed(_ask, light, {"text": next(short)}))
            time.sleep(PAUSE_SECONDS)
        work = f"Slowest of {len(waits)} short texts, during another client's {name}"
        yield Row(work, shown(max(waits)))


def _requests(inputs: Inputs) -> list[Request]:
    texts, folder = inputs.texts(80), home()
    memes, clips = [inputs.meme(n) for n in range(1, 13)], [inputs.clip(n, 5) for n in range(4)]
    (folder / "empty.png").touch()
    (folder / "cut.jpg").write_bytes(memes[0].read_bytes()[:5000])
    (folder / "cut.mp4").write_bytes(clips[0].read_bytes()[:50_000])
    (folder / "list.mp4").write_text("ffconcat version 1.0\nfile 'cut.mp4'\n")
    shutil.copy(clips[1], folder / "clip.png")
    bad: list[Request] = [
        {"text": " "},
        {"text": "a" * 50_001},
        *({"image": folder / name} for name in ("empty.png", "cut.jpg", "clip.png")),
        *({"text": "halo", "video": folder / name} for name in ("cut.mp4", "list.mp4")),
    ]
    return [
        *({"text": text} for text in texts[:50]),
        *({"text": text, "image": meme} for text, meme in zip(texts[50:], memes, strict=False)),
        *({"image": meme} for meme in memes),
        *({"text": text, "video": clip} for text, clip in zip(texts[70:], clips * 2, strict=False)),
        *bad * 3,
    ]


def _client(address: str) -> Client:
    return Client(address, verbose=False, analytics_enabled=False, download_files=False)


def _ask(client: Client, request: Request) -> Any:
    """The answer, or the refusal's words."""
    sent = {k: handle_file(v) if isinstance(v, Path) else v for k, v in request.items()}
    try:
        return client.predict(**sent, api_name="/analyze")
    except AppError as error:
        return str(error)
