"""ZeroGPU's rules: the real `spaces` package forks a process and pickles what goes in and out."""

import sys
from urllib.parse import parse_qs, urlparse

import psutil
import pytest
from conftest import ROOT
from playwright.sync_api import expect
from servers import Handler, score, serving_http

from benchmarks.server import started

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Spaces run on Linux")
DAILY_CALLS = 8
TOKEN = "header.e30.signature"


class Scheduler(Handler):
    """Stands in for the platform's, on a free account."""

    def do_POST(self):
        address = urlparse(self.path)
        asked = self.server.asked.setdefault(address.path, [])
        asked.append(parse_qs(address.query))
        if address.path == "/schedule" and len(asked) > DAILY_CALLS:
            return self.answer({"left": 100, "wait": 0}, 429, Content_Type="application/json")
        lent = {"idle": True, "nvidiaIndex": 0, "nvidiaUUID": "none", "allowToken": "yes"}
        return self.answer(lent, Content_Type="application/json")


def analyse(page, text):
    page.locator("#post-text textarea").fill(text)
    page.locator("#analyse").click()
    expect(page.locator("#effects dd").first).to_have_text(text)
    expect(page.locator("#clear")).to_be_visible()


def test_eight_calls_serve_twenty_analyses_and_an_upload_and_no_worker_is_left(
    visitor, media, tiny_checkpoint, tmp_path
):
    (tmp_path / "cgroup").write_text("0::/a\n1:devices:/a\n")
    (tmp_path / "a.csv").write_text("text\n" + "".join(f"halo {n % 50}\n" for n in range(2000)))
    with serving_http(Scheduler) as scheduler:
        scheduler.asked = {"/schedule": []}
        calls = scheduler.asked["/schedule"]
        with started(
            tmp_path,
            ROOT / "tests" / "on_zerogpu.py",
            f"--checkpoint={tiny_checkpoint}",
            SPACE_ID="someone/demo",
            SPACES_ZERO_GPU="true",
            SPACES_ZERO_DEVICE_API_URL=f"http://127.0.0.1:{scheduler.server_port}",
            ZEROGPU_PROC_SELF_CGROUP_PATH=str(tmp_path / "cgroup"),
            PYTHONPATH=str(ROOT),
        ) as (address, pid):
            page = visitor(address)
            page.set_extra_http_headers({"X-IP-Token": TOKEN})
            for number in range(20 - DAILY_CALLS - 1):
                analyse(page, f"halo {number}")
            assert calls == []

            page.locator("#post-image input").set_input_files(media / "likeness.jpg")
            for number in range(DAILY_CALLS + 1):
                analyse(page, f"lihat {number}")
                assert len(calls) == number + 1
                where = "on ZeroGPU" if number < DAILY_CALLS else "quota is used up"
                expect(page.locator("#verdict .device")).to_contain_text(where)
                expect(page.locator("#reading [data-caption]")).not_to_be_empty()
            page.locator("#export-analysis").click()
            expect(page.locator("#export a").first).to_be_visible()
            score(page, tmp_path / "a.csv")

            assert len(calls) == DAILY_CALLS + 1
            assert {call["token"][0] for call in calls} == {TOKEN}
            assert max(int(call["durationSeconds"][0]) for call in calls) <= 30
            forked = [psutil.Process(int(call["pid"][0])) for call in scheduler.asked["/allow"]]
            assert [process.ppid() for process in forked] == [pid]
            page.goto("about:blank")
    _, alive = psutil.wait_procs(forked, timeout=20)
    left = [process for process in alive if process.status() != psutil.STATUS_ZOMBIE]
    for process in left:
        process.kill()
    assert left == []
