"""Whether a device gives the CPU's answers. Its timings are worth nothing otherwise.

Each kind of work gives an array. The error is the norm of the two devices' difference over the norm
of the CPU's array, so that it means the same for random weights as for trained ones.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from benchmarks import measure
from benchmarks.inputs import Inputs
from benchmarks.measure import Row, shown
from wvl import Analyzer, Post
from wvl.labels import PROBABILITY_COLUMNS
from wvl.media.image import Pixels
from wvl.media.reading import Reading
from wvl.media.video import read_audio
from wvl.model.hardware import Hardware
from wvl.paths import home, shipped
from wvl.progress import silent
from wvl.tables.table import read_table

Floats = NDArray[np.float64]
Steps = list[tuple[list[int], Floats]]  # a decoder's input tokens and its logits, at each step
# Wide enough for bfloat16's 8 bits through a dozen layers. Effects are differences of answers, and
# training repeats each error many times, so those get more room.
TOLERANCE, WIDE_TOLERANCE = 0.1, 0.3
POSTS_OF_A_CLASS = 20


class Disagreement(Exception):
    pass


def check(inputs: Inputs) -> Iterator[Row]:
    """Raises `Disagreement` after its last row, if any work is past its tolerance."""
    ours = inputs.analyzer()
    cpu = Analyzer.on(Hardware(torch.device("cpu")), inputs.weights())
    device = ours.engine.hardware.device
    failed = []
    for work, error, tolerance, times in [*_inference(inputs, ours, cpu), *_training(inputs)]:
        agrees = error <= tolerance
        verdict = f"{'agrees' if agrees else 'DIFFERS'}: error {error:.4f}, at most {tolerance}"
        ours_time, cpu_time = map(shown, times) if times else ("", "")
        yield Row(f"{work} on {device}, against the CPU", ours_time, cpu_time, verdict)
        if not agrees:
            failed.append(work)
    if failed:
        raise Disagreement(f"{device} does not give the CPU's answers in: {', '.join(failed)}.")


Finding = tuple[str, float, float, list[float]]  # the work, its error, its tolerance, any times


def _inference(inputs: Inputs, ours: Analyzer, cpu: Analyzer) -> Iterator[Finding]:
    """Both sides get one reading, since a transcript may go another way after one close call."""
    text, meme, clip = inputs.texts(1)[0], inputs.meme(0), inputs.clip(0, 5)
    reading = cpu.read(Post(text, meme, clip))
    printed = [side.read(Post(image=meme)).image_text for side in (ours, cpu)]
    yield "OCR", float(printed[0] != printed[1]), 0, []
    works: dict[str, tuple[Callable[[Analyzer], Floats], float]] = {
        "Analyse": (partial(_analysis, reading), TOLERANCE),
        "Predict": (lambda side: _log_odds(side.predict(inputs.texts(32))), TOLERANCE),
        "Explain": (partial(_effects, reading), WIDE_TOLERANCE),
    }
    for work, (answer, tolerance) in works.items():
        yield work, relative_error(answer(ours), answer(cpu)), tolerance, []
    for work, steps in {
        "Caption": partial(_caption_steps, reading.pictures("image")[0]),
        "Speech": partial(_speech_steps, read_audio(clip)),
    }.items():
        yield work, decoding_error(steps(ours), steps(cpu)), TOLERANCE, []


def _training(inputs: Inputs) -> Iterator[Finding]:
    """Through the commands, on example posts of which some have a picture."""
    rows = read_table(shipped("examples") / "posts.csv").query("video == ''")
    rows = rows.sample(frac=1, random_state=0).groupby("label").head(POSTS_OF_A_CLASS)
    table = home() / "posts.csv"
    rows[["text", "image", "label"]].assign(image_text=rows.text[::-1].to_numpy()).to_csv(table)
    for command, options, run in [
        ("train", ["--epochs", 1], Path("results")),
        ("ablate", ["--seeds", 1], Path("variants", "full-model")),
    ]:
        answers, times = [], []
        for name, side in {"ours": inputs, "cpu": replace(inputs, device="cpu")}.items():
            out = home() / f"{command}-{name}"
            times.append(measure.command(command, table, "--out", out, *options, *side.flags)[0])
            answers.append(_log_odds(pd.read_csv(out / run / "predictions.csv")))
        yield f"`{command}` {len(rows)} posts", relative_error(*answers), WIDE_TOLERANCE, times


def relative_error(ours: Floats, cpu: Floats) -> float:
    return float(np.linalg.norm(ours - cpu) / np.linalg.norm(cpu))


def decoding_error(ours: Steps, cpu: Steps) -> float:
    """The largest of the steps for which both decoders had been given the same tokens."""
    errors = []
    for (our_tokens, our_logits), (tokens, logits) in zip(ours, cpu, strict=False):
        if our_tokens != tokens:
            break
        errors.append(relative_error(our_logits, logits))
    return float(np.max(errors)) if errors else np.inf


def _log_odds(table: pd.DataFrame) -> Floats:
    """Centred on each post's mean. Small probabilities, which files round, are raised a little."""
    logs = np.log(table[PROBABILITY_COLUMNS].to_numpy(float) + 1e-3)
    return np.asarray(logs - logs.mean(1, keepdims=True))


def _analysis(reading: Reading, analyzer: Analyzer) -> Floats:
    """The probabilities, the gate, and each direction's attention at the same norm."""
    result = analyzer.engine.analyze(reading)
    maps = [one.weights.ravel() / np.linalg.norm(one.weights) for one in result.attention.values()]
    return np.concatenate([list(result.probabilities.values()), list(result.gate.values()), *maps])


def _effects(reading: Reading, analyzer: Analyzer) -> Floats:
    return np.array(list(analyzer.engine.explain(reading, "toxic").parts.values()))


def _caption_steps(picture: Pixels, analyzer: Analyzer) -> Steps:
    captioner = analyzer.engine.captioner
    return _steps(captioner.model, partial(captioner.write, picture, silent))


def _speech_steps(voice: NDArray[np.float32], analyzer: Analyzer) -> Steps:
    return _steps(analyzer.engine.transcriber.model, partial(analyzer.engine.transcribe, [voice]))


def _steps(model: Any, write: Callable[[], object]) -> Steps:
    tokens: list[list[int]] = []
    logits: list[Floats] = []

    def given(module: Any, arguments: Any, output: Any) -> None:
        tokens.append(arguments[0].flatten().tolist())

    def answered(module: Any, arguments: Any, output: Any) -> None:
        logits.append(output[0, -1].double().cpu().numpy())

    with (
        model.get_input_embeddings().register_forward_hook(given),
        model.get_output_embeddings().register_forward_hook(answered),
    ):
        write()
    return list(zip(tokens, logits, strict=True))
