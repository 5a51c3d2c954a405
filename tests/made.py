"""Small things that tests are made from."""

from dataclasses import replace

import av
import numpy as np
import pandas as pd
import torch
from PIL import Image, ImageDraw, ImageFont

from wvl.labels import LABELS
from wvl.model.config import COMPACT
from wvl.model.features import Stream
from wvl.model.fusion import Fusion
from wvl.model.text import Passage
from wvl.predictions import prediction_table, with_inputs
from wvl.results.provenance import Provenance
from wvl.results.runs import Manifest, write_run

INSULT = "dasar goblok, otak kamu kosong"
WIDTH = 12
TINY = replace(
    COMPACT,
    lessons=("names", "names", "subject", "abuse"),
    pointer_width=6,
    meanings=("cat", "dog"),
    image_grid=2,
    frame_grid=2,
    text_width=WIDTH,
    vision_width=WIDTH,
    width=16,
    caption_words=("a", "cat", "dog"),
)
MANIFEST = Manifest("made", Provenance("abc", {"made.csv": "def"}, "wvl evaluate made.csv"))


def passage(words=3, verdict=None):
    verdict = torch.randn(3) if verdict is None else torch.tensor(verdict)
    vectors = torch.randn(words, WIDTH)
    return Passage(
        vectors.mean(0), verdict.log_softmax(0), vectors, torch.arange(words), (0, words)
    )


def features(modalities=("text", "image", "video"), words=3, frames=2):
    streams = {
        "text": Stream({"text": passage(words)}),
        "image": Stream({"image_text": passage(words)}, torch.randn(1, 5, WIDTH)),
        "video": Stream({"speech": passage(words)}, torch.randn(frames, 5, WIDTH), (0.5,) * frames),
    }
    return {modality: streams[modality] for modality in modalities}


def random_fusion(config=TINY):
    """With no weight left at its zero start, so that every part counts."""
    torch.manual_seed(0)
    fusion = Fusion(config).eval()
    for weight in fusion.parameters():
        weight.data += 0.3 * torch.randn_like(weight)
    if fusion.lessons:
        fusion.lessons.vocabulary.normal_()
    return fusion


def card(text, size=(640, 360), paper="white", ink="black", at=(30, 140), mode="RGB"):
    image = Image.new(mode, size, paper)
    ImageDraw.Draw(image).text(at, text, ink, ImageFont.load_default(40))
    return image


def write_clip(path, frames, rate=10, audio=None, turn=None):
    """`audio` is mono, at 16 kHz."""
    with av.open(path, "w", options={"movflags": "faststart"}) as container:
        stream = container.add_stream("libx264", rate, {"preset": "ultrafast", "crf": "18"})
        stream.width, stream.height = frames[0].size
        if turn:
            stream.set_display_rotation(turn[0], hflip=turn[1])
        sound = None if audio is None else container.add_stream("aac", 16000, layout="mono")
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_image(frame)))
        container.mux(stream.encode())
        if sound:
            chunk = av.AudioFrame.from_ndarray(audio[None].astype(np.float32), "fltp", "mono")
            chunk.sample_rate = 16000
            container.mux(sound.encode(chunk) + sound.encode())
    return path


def result_folder(folder, labels, said, confidence=0.8, manifest=MANIFEST, **columns):
    """A run in which post n, with the id `pn`, has `labels[n]` and is called `said[n]`."""
    sure = np.broadcast_to(confidence, len(said))[:, None]
    chosen = np.eye(3)[[LABELS.index(name) for name in said]]
    probabilities = chosen * sure + (1 - chosen) * (1 - sure) / 2
    ids = [f"p{n}" for n in range(len(said))]
    posts = pd.DataFrame({"id": ids, "text": ids, "label": labels} | columns)
    table = prediction_table(probabilities, np.tile([1.0, 0, 0], (len(said), 1)))
    write_run(folder, manifest, with_inputs(table, posts), None if manifest.public else posts)
    return folder
