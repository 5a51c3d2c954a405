"""Explaining a post of 40 words and an image, against labelling it: python benchmarks/explain.py"""

import random
import time
from statistics import median

from wvl import Analyzer, Post
from wvl.data.written import load_written
from wvl.paths import shipped

POSTS = 8


def main() -> None:
    analyzer, rng = Analyzer.load(), random.Random(0)
    texts = [text for text in load_written().text if "{" not in text]
    times = []
    for image in rng.sample(sorted((shipped("examples") / "media").glob("*.jpg")), 1 + POSTS):
        post = Post(" ".join(" ".join(rng.sample(texts, 20)).split()[:40]), image)
        start = time.perf_counter()
        analyzer.analyze(post)
        labelled = time.perf_counter()
        analyzer.explain(post)
        times.append((labelled - start, time.perf_counter() - labelled))
    label, explain = (median(column) for column in zip(*times[1:], strict=True))  # the first loads
    print(f"label {label:.2f} s, then explain {explain:.2f} s: {explain / label:.1f} times as long")


if __name__ == "__main__":
    main()
