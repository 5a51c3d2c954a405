"""Who gets the device first, and that unwanted work stops."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from threading import Event

import pytest
import torch
from conftest import PATIENCE_MS
from made import INSULT

from wvl import Analyzer, Post
from wvl.errors import Cancelled, WvlError
from wvl.media.limits import MAX_CHARACTERS
from wvl.ui import worker as workers
from wvl.ui.device import DeviceThread, Priority

PATIENCE = PATIENCE_MS / 1000
LAYER = torch.nn.Linear(2, 2)


@pytest.fixture(scope="module")
def worker(analyzer):
    """With the models that are already loaded."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Analyzer, "load", lambda *_: analyzer)
        worker = workers.open_worker(None, "cpu")
        worker.start()
        worker.analyzer()
    return worker


@pytest.fixture
def tiny_worker(tiny_checkpoint):
    worker = workers.open_worker(str(tiny_checkpoint), "cpu")
    worker.start()
    worker.analyzer()
    return worker


@pytest.fixture
def device():
    device = DeviceThread()
    device.start()
    return device


def run_layers_until(stop, started):
    started.set()
    with torch.inference_mode():
        while not stop.is_set():
            LAYER(torch.zeros(2))


def label_in_turn(worker, other_client):
    """Returns once a short text waits for the device."""
    waiting = Event()
    analyzer = worker.analyzer(lambda step, _: step or waiting.set())
    label = other_client.submit(analyzer.analyze, Post(INSULT))
    assert waiting.wait(PATIENCE)
    return label


def test_a_label_interrupts_a_caption_and_neither_answer_changes(
    tiny_worker, tiny_checkpoint, media
):
    post = Post(image=media / "image-07.jpg")
    labels, done_by_each_word = [], []
    with ThreadPoolExecutor(1) as other_client:

        def show(captions):
            if not labels:
                labels.append(label_in_turn(tiny_worker, other_client))
            elif len(done_by_each_word) == 1:
                labels[0].result(PATIENCE)  # while the caption holds the device
            done_by_each_word.append(labels[0].done())

        captions = tiny_worker.analyzer().caption(post, show)
    assert done_by_each_word[:3] == [False, True, True]
    alone = Analyzer.load(tiny_checkpoint, "cpu")
    assert labels[0].result().probabilities == alone.analyze(INSULT).probabilities
    alone.engine.captioner._recent.clear()
    assert captions == alone.caption(post)


def test_only_a_short_text_overtakes_a_model_that_is_loading(device):
    started, queued, order = Event(), Event(), []

    def load():
        started.set()
        queued.wait()
        with torch.device("meta"):
            torch.nn.Linear(2, 2)
        order.append("built")
        torch.nn.Linear(2, 2)
        order.append("loaded")

    device.submit(Priority.SLOW, load)
    started.wait()
    picture = device.submit(Priority.QUICK, lambda: order.append("picture"))
    device.submit(Priority.SHORT_TEXT, lambda: order.append("text"))
    queued.set()
    picture.answer.result()
    assert order == ["built", "text", "loaded", "picture"]


def test_a_short_text_overtakes_the_longest_post_which_stops_once_it_is_not_wanted(worker):
    huge = Post(" ".join(f"kalimat nomor {n} ada di sini." for n in range(1700))[:MAX_CHARACTERS])
    waiting, gone = Event(), Event()

    def progress(step, done):
        if not step:  # which the worker reports while the device has the job
            waiting.set()
        if gone.is_set():
            raise Cancelled

    with ThreadPoolExecutor(1) as other_client:
        slow = other_client.submit(worker.analyzer(progress).analyze, huge)
        assert waiting.wait(PATIENCE)
        assert worker.analyzer().analyze(Post(INSULT)).label == "toxic"
        assert not slow.done()
        gone.set()
        assert isinstance(slow.exception(), Cancelled)


def test_an_urgent_job_runs_inside_a_slow_one_but_not_in_its_mode(device):
    stop, started = Event(), Event()
    slow = device.submit(Priority.SLOW, lambda: run_layers_until(stop, started))
    started.wait()
    equal = device.submit(Priority.SLOW, stop.is_set)
    assert device.run(Priority.QUICK, torch.is_inference_mode_enabled, lambda: None) is False
    assert not slow.answer.done()
    stop.set()
    assert equal.answer.result() is True


def test_a_job_that_nobody_waits_for_is_stopped_and_frees_the_device(device):
    started = Event()

    def leave():
        if started.is_set():
            raise Cancelled

    with pytest.raises(Cancelled):
        device.run(Priority.SHORT_TEXT, lambda: run_layers_until(Event(), started), leave)
    assert device.run(Priority.BACKGROUND, lambda: "free", lambda: None) == "free"


def test_when_large_posts_fill_the_app_a_short_text_is_still_taken(monkeypatch):
    monkeypatch.setattr(workers, "MAX_LARGE_POSTS", 1)
    worker, clip = workers.open_worker(None, "cpu"), Post(video="a.mp4")
    with ExitStack() as in_hand:
        in_hand.enter_context(worker.admitted(clip))
        in_hand.enter_context(worker.admitted(Post("halo")))
        with pytest.raises(WvlError, match="busy"):
            in_hand.enter_context(worker.admitted(clip))
    with worker.admitted(clip):
        pass
