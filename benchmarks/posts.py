"""One post at a time through Python, against the baseline. The two take turns on each input."""

import os
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import mean

from benchmarks.inputs import Inputs
from benchmarks.measure import Row, shown, timed
from benchmarks.stock import Stock
from wvl import Analyzer, Post
from wvl.media.sound import read_tracks
from wvl.media.voice import spoken_lines
from wvl.progress import silent
from wvl.views.analysis import About, Analysis
from wvl.views.export import export

AVX2 = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}


def label(inputs: Inputs) -> Iterator[Row]:
    ours, stock, texts = inputs.analyzer(), Stock(inputs), iter(inputs.texts(400))
    warm = Post(next(texts), inputs.meme(0), inputs.clip(0, 5))
    for side in (ours, stock):
        side.analyze(warm)

    posts = [Post(next(texts)) for _ in range(inputs.many(200))]
    times = [(timed(ours.analyze, post), timed(stock.analyze, post)) for post in posts]
    fast, slow = _means(times)
    yield Row.faster(f"Label text (mean of {len(posts)})", fast, slow)
    memes = [Post(next(texts), inputs.meme(1 + n)) for n in range(inputs.many(20))]
    yield from _memes(ours, stock, memes)
    clips = [Post(video=inputs.clip(n)) for n in range(inputs.many(10))]
    yield from _clips(ours, stock, clips, texts)

    whole = replace(memes[-1], video=clips[-1].video)
    analysis = Analysis(About("", "", ""), ours.analyze(whole), ours.explain(whole))
    yield Row("Export the analysis of text, a meme and such a clip", shown(timed(export, analysis)))


def _memes(ours: Analyzer, stock: Stock, posts: list[Post]) -> Iterator[Row]:
    jobs = ours.analyze, ours.explain, stock.analyze
    fast, explained, slow = _means([timed(job, post) for job in jobs] for post in posts)
    yield Row.faster(f"Label text and a 1080p meme (mean of {len(posts)})", fast, slow)
    yield Row("Then explain it", shown(explained), "", f"{explained / fast:.1f}× its label's time")


def _clips(ours: Analyzer, stock: Stock, posts: list[Post], texts: Iterator[str]) -> Iterator[Row]:
    """As the page does it: a label without the speech first, and then the whole."""
    first, rest, edit, slow = _means(
        (
            timed(ours.analyze, replace(post, speech="")),
            timed(ours.analyze, post),
            timed(ours.analyze, replace(post, text=next(texts))),
            timed(stock.analyze, post),
        )
        for post in posts
    )
    whole = first + rest
    yield Row.faster(f"Label a 30-second 720p clip (mean of {len(posts)})", whole, slow)
    work = "Its first label, from frames and print, against the whole"
    yield Row(work, shown(first), shown(whole), f"{first / whole:.0%} of it")
    yield Row.faster("Then edit its text, against labelling it", edit, whole)


def caption(inputs: Inputs) -> Iterator[Row]:
    ours, stock = inputs.analyzer(), Stock(inputs)
    memes = map(inputs.meme, range(1 + inputs.many(10)))
    _, *times = [(timed(ours.caption, Post(image=m)), timed(stock.caption, m)) for m in memes]
    fast, slow = _means(times)
    yield Row.faster(f"Caption a meme (mean of {len(times)})", fast, slow)


def speech(inputs: Inputs) -> Iterator[Row]:
    ours, stock = inputs.analyzer(), Stock(inputs)

    def hear(clip: Path) -> None:
        spoken_lines([read_tracks(clip)], ours.engine.transcribe, silent)

    clips = [inputs.clip(0, 5), *map(inputs.clip, range(inputs.many(10)))]
    _, *times = [(timed(hear, clip), timed(stock.speech, clip)) for clip in clips]
    fast, slow = _means(times)
    yield Row.faster(f"Transcribe 30 seconds of speech (mean of {len(times)})", fast, slow)


def _means(rows: Iterable[Sequence[float]]) -> list[float]:
    """Of each column."""
    return [mean(column) for column in zip(*rows, strict=True)]


def with_avx2_alone(inputs: Inputs) -> Iterator[Row]:
    """torch, oneDNN and MKL are capped. ONNX Runtime cannot be, on either side."""
    options = ["--data", inputs.data, "--drawn", inputs.folder, "--seed", str(inputs.seed), "--few"]
    command = [sys.executable, "-m", "benchmarks", "label", "caption", *options, *inputs.flags]
    printed = subprocess.check_output(
        list(map(str, command)), env=os.environ | AVX2, encoding="utf-8"
    )
    for line in printed.splitlines()[1:]:
        work, *cells = (cell.strip() for cell in line.split("|")[1:-1])
        if work.startswith(("Label", "Caption")):
            yield Row(f"AVX2 alone: {work[0].lower()}{work[1:]}", *cells)
