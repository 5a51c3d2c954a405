"""Who gets the device first, and that unwanted work stops."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
import torch
from made import INSULT

from wvl import Analyzer, Post
from wvl.errors import Cancelled, WvlError
from wvl.ui import worker as workers
from wvl.ui.device import DeviceThread, Priority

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
def device():
    device = DeviceThread()
    device.start()
    return device


def run_layers_until(stop, started):
    started.set()
    with torch.inference_mode():
        while not stop.is_set():
            LAYER(torch.zeros(2))


def test_a_label_interrupts_a_caption_and_neither_answer_changes(worker, analyzer, media):
    post = Post(image=media / "image-07.jpg")
    drafts, labelled = [], []
    with ThreadPoolExecutor(1) as other_client:

        def label_meanwhile():
            return worker.analyzer().analyze(Post(INSULT)), len(drafts)

        def show(captions):
            drafts.append(captions["image"])
            if not labelled:
                labelled.append(other_client.submit(label_meanwhile))

        caption = worker.analyzer().caption(post, show)["image"]
    result, words_by_then = labelled[0].result()
    assert 0 < words_by_then < len(drafts)
    assert result.probabilities == analyzer.analyze(Post(INSULT)).probabilities
    analyzer.engine.captioner._recent.clear()
    assert caption == analyzer.caption(post)["image"]


def test_a_short_text_overtakes_the_longest_post_which_stops_once_it_is_not_wanted(worker):
    huge = Post(" ".join(f"kalimat nomor {n} ada di sini." for n in range(1600)))
    waiting, gone = Event(), Event()

    def progress(step, done):
        waiting.set()
        if gone.is_set():
            raise Cancelled

    with ThreadPoolExecutor(1) as other_client:
        slow = other_client.submit(worker.analyzer(progress).analyze, huge)
        waiting.wait()
        assert worker.analyzer().analyze(Post("dasar bodoh kamu")).label == "toxic"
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
    with worker.admitted(clip), worker.admitted(Post("halo")):
        refused = pytest.raises(WvlError, worker.admitted(clip).__enter__)
    assert "busy" in str(refused.value)
    with worker.admitted(clip):
        pass
