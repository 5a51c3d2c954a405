"""One post at a time through Python, against the baseline. The two take turns on each input."""

import os
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from statistics import mean

from benchmarks.inputs import Inputs
from benchmarks.measure import Row, shown, timed
from benchmarks.stock import Stock
from wvl import Analyzer, Post

AVX2 = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}


def label(inputs: Inputs) -> Iterator[Row]:
    ours = Analyzer.load()
    stock, texts = Stock(ours.engine.hardware.device), iter(inputs.texts(400))
    warm = Post(next(texts), inputs.meme(0), inputs.clip(0, 5))
    for side in (ours, stock):
        side.analyze(warm)
    ours.caption(Post(image=warm.image))
    stock.caption(inputs.meme(0))

    memes = [inputs.meme(n) for n in range(1, 1 + inputs.many(20))]
    work = {
        "text": [Post(next(texts)) for _ in range(inputs.many(200))],
        "text and a 1080p meme": [Post(next(texts), meme) for meme in memes],
        "a 30-second 720p clip": [Post(video=inputs.clip(n)) for n in range(inputs.many(5))],
    }
    for name, posts in work.items():
        fast, slow, edits, explained = [], [], [], []
        for post in posts:
            fast.append(timed(ours.analyze, post))
            if post.image:
                explained.append(timed(ours.explain, post))
            if post.video:
                edits.append(timed(ours.analyze, replace(post, text=next(texts))))
            slow.append(timed(stock.analyze, post))
        yield Row.faster(f"Label {name} (mean of {len(posts)})", mean(fast), mean(slow))
        if explained:
            ratio = f"{mean(explained) / mean(fast):.1f}× its label's time"
            yield Row("Then explain it", shown(mean(explained)), "", ratio)
        if edits:
            yield Row.faster("Then edit its text, against its first label", mean(edits), mean(fast))

    pairs = [(timed(ours.caption, Post(image=m)), timed(stock.caption, m)) for m in memes[::2]]
    quick, plain = map(mean, zip(*pairs, strict=True))
    yield Row.faster(f"Caption a meme (mean of {len(pairs)})", quick, plain)


def with_avx2_alone(inputs: Inputs) -> Iterator[Row]:
    """torch, oneDNN and MKL are capped. ONNX Runtime cannot be, on either side."""
    options = ["--data", inputs.data, "--drawn", inputs.folder, "--seed", str(inputs.seed), "--few"]
    command = [sys.executable, "-m", "benchmarks", "label", *map(str, options)]
    for line in subprocess.check_output(
        command, env=os.environ | AVX2, encoding="utf-8"
    ).splitlines():
        work, *cells = (cell.strip() for cell in line.split("|")[1:-1])
        if not work.startswith("Then"):
            yield Row(f"AVX2 alone: {work[0].lower()}{work[1:]}", *cells)
