"""ZeroGPU's rules: the real `spaces` package forks a process and pickles what goes in and out."""

import sys
from urllib.parse import parse_qs, urlparse

import pytest
from conftest import ROOT
from playwright.sync_api import expect
from servers import Handler, score, serving, serving_http

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Spaces run on Linux")


class AnalyzerSource(Handler):
    """Stands in for the platform's scheduler."""

    def do_POST(self):
        address = urlparse(self.path)
        self.server.asked.append((address.path, parse_qs(address.query)))
        lent = {"idle": True, "nvidiaIndex": 0, "nvidiaUUID": "none", "allowToken": "yes"}
        spent = self.server.spent and address.path == "/schedule"
        answer = {"left": 3, "wait": 3600} if spent else lent
        self.answer(answer, 429 if spent else 200, Content_Type="application/json")


def test_the_app_keeps_zerogpus_rules(visitor, tmp_path):
    (tmp_path / "cgroup").write_text("0::/a\n1:devices:/a\n")
    with serving_http(AnalyzerSource) as lender:
        lender.asked, lender.spent = [], False
        with serving(
            tmp_path,
            ROOT / "tests" / "on_zerogpu.py",
            SPACE_ID="someone/demo",
            SPACES_ZERO_GPU="true",
            SPACES_ZERO_DEVICE_API_URL=f"http://127.0.0.1:{lender.server_port}",
            ZEROGPU_PROC_SELF_CGROUP_PATH=str(tmp_path / "cgroup"),
            PYTHONPATH=str(ROOT),
        ) as address:
            page = visitor(address)
            expect(page.locator("#attention .patch")).to_have_count(49)
            assert [path for path, _ in lender.asked] == ["/startup-report"]

            page.get_by_role("button", name="Text, image and video").click()
            expect(page.locator("#reading [data-caption]")).to_have_count(2)
            expect(page.locator("#reading [data-channel=speech]")).to_contain_text("pagi")
            expect(page.locator("#attention .direction")).to_have_count(6)
            (tmp_path / "a.csv").write_text("text\nhalo\n")
            score(page, tmp_path / "a.csv")
            calls = [query for path, query in lender.asked if path == "/schedule"]
            assert max(int(query["durationSeconds"][0]) for query in calls) <= 30
            assert "/allow" in dict(lender.asked)  # which only the forked process asks for

            lender.spent = True
            page.get_by_role("tab", name="Analyse").click()
            page.get_by_role("button", name="A friendly post").click()
            expect(page.locator("#verdict [role=alert]")).to_contain_text("GPU time")
            page.goto("about:blank")
