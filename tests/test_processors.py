"""Where files are read, and when. The GPU here is a stand-in."""

import time
from contextlib import closing
from threading import Event

import onnxruntime
import pytest
from faults import process_id
from made import card

from wvl import Post
from wvl.errors import Cancelled
from wvl.media import decoders, recognition
from wvl.media.decoders import Decoders
from wvl.media.processors import CUDA, Processors
from wvl.media.reader import Reader
from wvl.progress import silent


@pytest.mark.parametrize(
    ("processors", "files", "at_once", "threads"),
    [
        (Processors(8), 1, 8, 8),
        (Processors(8), 4, 8, 2),
        (Processors(8), 100, 8, 1),
        (Processors(64), 100, 16, 4),
        (Processors(16, gpu=0), 100, 4, 4),
    ],
)
def test_decoders_share_all_cores(processors, files, at_once, threads):
    assert (processors.decoders, processors.shared_by(files).threads) == (at_once, threads)


def test_ocr_is_offered_only_the_models_own_gpu(monkeypatch):
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CPUExecutionProvider"])
    assert Processors.beside(1).gpu is None
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [CUDA])
    assert [Processors.beside(gpu).gpu for gpu in (1, 0, None)] == [1, 0, None]


@pytest.mark.parametrize("gpu_seconds", [0.5, 2])
def test_each_network_runs_on_the_gpu_only_if_it_is_faster_there(monkeypatch, gpu_seconds):
    monkeypatch.setattr(onnxruntime, "preload_dlls", silent)
    monkeypatch.setattr(onnxruntime, "InferenceSession", lambda path, options, asked: asked[0])
    monkeypatch.setattr(
        recognition, "_trial_seconds", lambda _, on: gpu_seconds if on[0] == CUDA else 1
    )
    chosen = recognition._fastest_session("any.onnx", (), Processors(2, gpu=1))
    if gpu_seconds < 1:
        assert chosen[1]["device_id"] == 1
    else:
        assert chosen == "CPUExecutionProvider"


def test_the_trial_inputs_fit_the_real_networks():
    networks = recognition.networks()
    assert recognition._trial_seconds(recognition.TRIAL_FRAME, networks.detector) > 0
    assert recognition._trial_seconds(recognition.TRIAL_LINE, networks.recogniser) > 0


def test_a_decoder_is_kept_for_the_next_batch_and_a_spare_one_ends(tmp_path, monkeypatch):
    def used():
        return Decoders(1).run(process_id, tmp_path, report=silent)

    monkeypatch.setattr(decoders, "IDLE_CHILDREN", 0)
    assert used() == used()
    child = decoders._idle[-1]
    monkeypatch.setattr(decoders, "IDLE_SECONDS", 0)
    used()
    assert child.process.wait(60) != 0


@pytest.fixture
def batches(tmp_path):
    for name in ("satu", "dua", "tiga"):
        card(f"nomor {name}").save(tmp_path / f"{name}.png")
    names = [["satu", "absent"], ["dua"], ["tiga"]]
    return [[Post(image=tmp_path / f"{name}.png") for name in batch] for batch in names]


def test_the_next_batch_is_read_while_one_is_in_use(batches, monkeypatch):
    begun, run = {name: Event() for name in ("satu", "dua", "tiga")}, Decoders.run

    def noting(self, job, path, *arguments, **options):
        assert not begun[path.stem].is_set()
        begun[path.stem].set()
        return run(self, job, path, *arguments, **options)

    monkeypatch.setattr(Decoders, "run", noting)
    reader = Reader("")
    with closing(reader.prefetch(batches, ahead=1)) as ready:
        first, refusal = reader.read_all(next(ready), silent)
        assert begun["dua"].wait(60)
        assert not begun["tiga"].is_set()
        others = [reader.read_all(batch, silent)[0] for batch in ready]
    assert [one.image_text for one in (first, *others)] == ["nomor satu", "nomor dua", "nomor tiga"]
    assert "no file" in str(refusal)


def test_reading_ahead_stops_with_the_run(batches, monkeypatch):
    begun, stopped = Event(), Event()

    def endless(self, *_, report, processors):
        begun.set()
        try:
            while True:
                report(0)
                time.sleep(0.01)
        except Cancelled:
            stopped.set()
            raise

    monkeypatch.setattr(Decoders, "run", endless)
    with closing(Reader("").prefetch([[Post("halo")], batches[1]], ahead=1)) as ready:
        next(ready)
        assert begun.wait(60)
    assert stopped.is_set()
