"""The app as strangers meet it: on a Space, behind a password, and with no network."""

import os
import stat
import time
import zipfile
from contextlib import suppress
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlparse

import httpx
import pandas as pd
import pytest
from fastapi import Request
from gradio_client import Client
from made import INSULT, card
from playwright.sync_api import expect
from servers import downloaded, open_tab, score, serving, start_scoring

from benchmarks.server import APP
from wvl import InputError
from wvl.tables.archive import unpack
from wvl.ui import scratch
from wvl.ui.visitors import visitor_of

MARKUP = "<img src=x onerror=alert(1)>${1+1}{{7*7}}"
NO_NETWORK = {"HF_ENDPOINT": "http://127.0.0.1:9"}


def temporary_files(home, pattern="*"):
    """Unlike `glob`, `os.walk` bears with a folder that the app removes meanwhile."""
    walked = os.walk(home / "temporary")
    files = [Path(folder, name) for folder, _, names in walked for name in names]
    return [file for file in files if file.match(pattern)]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("space")


@pytest.fixture(scope="module")
def space(home, tiny_checkpoint):
    arguments = APP, "--checkpoint", tiny_checkpoint
    with serving(home, *arguments, SPACE_ID="someone/demo", **NO_NETWORK) as address:
        yield address
    assert not list(home.glob("temporary/wvl-*"))


def zipped(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


def test_an_upload_becomes_a_run_that_reaches_only_its_own_files(visitor, space, tmp_path):
    card("dasar goblok").save(outside := tmp_path / "outside.png")
    files = ["img\\a.png", "", str(outside), "../" * 9 + str(outside), f"{space}favicon.ico"]
    table = pd.DataFrame({"Teks": ["lihat ini", MARKUP, "", "", ""], "Gambar": files})
    table = table.assign(
        label=["Toksik", "toxic", "toxic", "toxic", "toxic"], **{f"={MARKUP}": list("=abcd")}
    )
    content = {
        "data/posts.csv": table.to_csv(index=False, sep=";"),
        "data/img/a.png": outside.read_bytes(),
    }
    page = visitor(space)
    page.on("dialog", lambda dialog: pytest.fail("markup ran"))
    run = score(page, zipped(tmp_path / "my posts.zip", content))
    expect(run).to_contain_text("Scored 2 of 5 posts")
    expect(run.locator(".failed li")).to_have_count(3)
    predictions = downloaded(run.get_by_role("link", name="Predictions"))
    assert list(predictions.image_text) == ["dasar goblok", "", "", "", ""]
    assert list(predictions[f"={MARKUP}"]) == list("=abcd")

    run.get_by_role("link", name="Confusion matrix").click()
    page.locator(".matrix a:not([data-count='0'])").first.click()
    page.get_by_label("Said").select_option("")
    page.locator(".listing li a", has_text="onerror").click()
    expect(page.locator(".detail .words")).to_have_text(MARKUP)
    expect(page.locator("select[name=slice]")).to_contain_text(MARKUP)


def test_one_visitor_never_gets_anothers_runs_files_notes_or_reviews(
    visitor, space, home, tmp_path
):
    card("rahasia").save(tmp_path / "a.png")
    content = {
        "posts.csv": f'text,image\n"{INSULT}",a.png\n',
        "a.png": (tmp_path / "a.png").read_bytes(),
    }
    one, other = visitor(space), visitor(space)
    run = score(one, zipped(tmp_path / "rahasia.zip", content))
    link = run.get_by_role("link", name="Posts").get_attribute("href")
    predictions = run.get_by_role("link", name="Predictions").get_attribute("href")
    one.goto(f"/{link}")
    picture = one.locator(".detail .post img").get_attribute("src")
    one.get_by_role("link", name="Open in Analyse").click()
    expect(one.locator("#reading")).to_contain_text("rahasia")
    (copy,) = home.glob("temporary/*/served/*/a.png")
    files = [predictions, picture, f"gradio_api/file={copy}"]
    assert [one.request.get(file).ok for file in files] == [True] * 3
    assert [other.request.get(file).ok for file in files] == [False] * 3
    assert [httpx.get(space + file).is_success for file in files] == [False] * 3

    one.goto("/?view=coding&run=examples")
    one.locator("[name=tags]").first.fill("sarcasm")
    expect(one.locator("#tags tbody tr")).to_have_count(1)
    one.get_by_role("button", name="Send to Review").first.click()
    expect(one.locator("[data-done]")).to_have_text("0 of 1 reviewed")
    other.goto(f"/{link}")
    expect(other.locator("#explorer")).to_contain_text("There is no run named")
    other.goto("/?view=coding")
    expect(other.locator("#tags")).to_contain_text("No sampled post is tagged")
    open_tab(other, "Review")
    expect(other.locator("#explorer")).to_contain_text("Nothing in this run waits")
    assert "rahasia" not in other.content()
    assert {path.name for path in home.iterdir()} <= {"temporary", "data"}  # the public data sets

    open_tab(one, "Your data")
    one.on("dialog", lambda dialog: "“rahasia.zip”" in dialog.message and dialog.accept())
    one.get_by_role("button", name="Delete").click()
    expect(one.locator("#data-runs")).to_contain_text("What to upload")
    assert [one.request.get(file).ok for file in files] == [False] * 3
    assert not temporary_files(home, "rahasia*")


def test_a_file_given_in_analyse_is_served_to_its_visitor_alone(space):
    def ask(method, path, token, **options):
        return httpx.request(method, space + path, headers={"X-Visitor": token}, **options)

    (path,) = ask("POST", "gradio_api/upload", "one", files={"files": ("b.png", b"mine")}).json()
    statuses = [ask("GET", f"gradio_api/file={path}", t).status_code for t in ("one", "two", "")]
    assert statuses == [200, 403, 403]


@pytest.mark.parametrize("route", ["gradio_api/upload", "wvl/upload?name=a.csv"])
def test_an_upload_that_is_broken_off_leaves_nothing(space, home, route):
    def partial_files():
        found = []
        for path in temporary_files(home):
            with suppress(FileNotFoundError):  # the app may be removing it just now
                if b"broken off" in path.read_bytes()[:200]:
                    found.append(path)
        return found

    def until(condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.1)

    connection = HTTPConnection(urlparse(space).netloc)
    headers = {"Content-Type": "multipart/form-data; boundary=b", "Content-Length": str(10**7)}
    start = b'--b\r\nContent-Disposition: form-data; name="files"; filename="a.csv"\r\n\r\n'
    connection.request(
        "POST", f"/{route}", start + b"broken off" * 50_000, headers | {"X-Visitor": "a"}
    )
    until(partial_files)
    connection.close()
    until(lambda: not partial_files())


def test_a_job_can_be_cancelled_resumed_and_deleted(visitor, space, home, tmp_path):
    many = pd.DataFrame({"text": [f"kalimat nomor {n}" for n in range(20_000)]})
    many.to_csv(tmp_path / "many.csv", index=False)
    page = visitor(space)
    page.on("dialog", lambda dialog: dialog.accept())
    start_scoring(page, tmp_path / "many.csv")
    job = page.locator(".job")
    for then in ("Resume", "Delete"):
        expect(job).to_contain_text("of 20,000 posts")
        job.get_by_role("button", name="Cancel").click()
        expect(job).to_contain_text("Cancelled")
        job.get_by_role("button", name=then).click()
    expect(job).to_have_count(0)
    assert not temporary_files(home, "many.csv")


def test_with_a_password_and_no_models(visitor, tmp_path):
    with serving(
        tmp_path, WVL_PASSWORD="kunci", HF_HOME=str(tmp_path / "empty"), **NO_NETWORK
    ) as address:
        for route in ("config", "wvl/page?view=matrix", "wvl/download?file=labels"):
            assert httpx.get(address + route).status_code == 401
        client = Client(address, auth=("anyone", "kunci"), verbose=False, analytics_enabled=False)
        with pytest.raises(
            Exception, match=r"mpnet-base-v2 could not be loaded.*check the connection"
        ):
            client.predict(text="halo", api_name="/analyze")
        page = visitor(address)
        page.locator("input[type=text]").fill("anyone")
        page.locator("input[type=password]").fill("kunci")
        page.keyboard.press("Enter")
        page.get_by_role("tab", name="Confusion matrix").click()
        expect(page.locator(".matrix")).to_be_visible()
        page.goto("about:blank")


@pytest.mark.parametrize(
    ("headers", "is_owner"),
    [
        ({"host": "127.0.0.1:7860"}, True),
        ({"host": "localhost:9000"}, True),
        ({"host": "lab.example:7860"}, False),
        ({"host": "127.0.0.1:7860", "x-forwarded-for": "192.0.2.1"}, False),
    ],
)
def test_only_a_browser_on_loopback_is_the_owner(tmp_path, headers, is_owner):
    raw = [(name.encode(), value.encode()) for name, value in headers.items()]
    request = Request({"type": "http", "path": "/", "headers": raw})
    assert visitor_of(request, None).is_owner == is_owner
    assert not visitor_of(request, tmp_path).is_owner


def link_entry():
    entry = zipfile.ZipInfo("link.png")
    entry.external_attr = (stat.S_IFLNK | 0o777) << 16
    return entry


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({"../a.csv": "text"}, "leads out"),
        ({"C:\\a.csv": "text"}, "leads out"),
        ({link_entry(): "../outside.png"}, "a link"),
        ({"a.csv": "0" * 2_000_000}, "more than 1 MB"),
        ({f"{n}.png": "" for n in range(6)}, "limit is 5"),
        ({"a.csv": "text", "b.xlsx": ""}, "damaged"),
        ({"a.csv": "text", "b.tsv": "text"}, "several tables"),
    ],
)
def test_a_zip_is_refused_with_the_reason(tmp_path, monkeypatch, files, reason):
    monkeypatch.setattr("wvl.tables.archive.MAX_ZIP_MEGABYTES", 1)
    monkeypatch.setattr("wvl.tables.archive.MAX_ZIP_FILES", 5)
    with pytest.raises(InputError, match=reason):
        unpack(zipped(tmp_path / "a.zip", files), tmp_path / "in")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.zip", "in"]


def test_old_and_answered_uploads_are_swept_but_not_one_in_use(tmp_path, monkeypatch):
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path))
    monkeypatch.setattr(scratch, "ANSWERED_SECONDS", -1)
    folder = scratch.Scratch()
    files = {name: folder.served / name / "a.png" for name in ("new", "old", "answered")}
    for file in files.values():
        file.parent.mkdir(parents=True)
        file.touch()
    os.utime(files["old"], (time.time() - 2 * scratch.HOUR,) * 2)
    with folder.needed_once(str(files["answered"])):
        with folder.needed_once(str(files["answered"])):
            pass
        folder.sweep()
        assert [file.exists() for file in files.values()] == [True, False, True]
    folder.sweep()
    assert [path.name for path in folder.served.iterdir()] == ["new"]
