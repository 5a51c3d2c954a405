"""The app as strangers meet it: on a Space, behind a password, and with no network."""

import os
import stat
import time
import zipfile

import httpx
import pandas as pd
import pytest
from gradio_client import Client
from made import INSULT, card
from playwright.sync_api import expect
from servers import downloaded, score, serving, start_scoring

from wvl import InputError
from wvl.tables.archive import unpack
from wvl.ui import scratch

MARKUP = "<img src=x onerror=alert(1)>${1+1}{{7*7}}"
NO_NETWORK = {"HF_ENDPOINT": "http://127.0.0.1:9"}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("space")


@pytest.fixture(scope="module")
def space(home, analyzer):
    """It has no network, and the models that `analyzer` cached."""
    analyzer.engine.load_all()
    with serving(home, SPACE_ID="someone/demo", **NO_NETWORK) as address:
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
    score(page, zipped(tmp_path / "my posts.zip", content))
    expect(page.locator("#data-status")).to_contain_text("Scored 5 posts. Failed: 3.")
    predictions = downloaded(page, "#predictions")
    assert list(predictions.image_text) == ["dasar goblok", "", "", "", ""]
    assert list(predictions[f"={MARKUP}"]) == list("=abcd")

    page.locator("#data-runs").get_by_role("link", name="Confusion matrix").click()
    page.locator("#matrix td.wrong a[data-count='1']").click()
    expect(page.locator("#failures .detail .words")).to_have_text(MARKUP)
    expect(page.locator("#failures select[name=slice]")).to_contain_text(MARKUP)


def test_one_visitor_never_sees_anothers_runs_notes_or_reviews(visitor, space, home, tmp_path):
    (tmp_path / "rahasia.csv").write_text(f'text\n"{INSULT}"\nselamat pagi\n')
    one, other = visitor(space), visitor(space)
    score(one, tmp_path / "rahasia.csv")
    link = one.locator("#data-runs").get_by_role("link", name="Posts").get_attribute("href")
    one.goto(f"/{link}&search=goblok")
    expect(one.locator("#failures [data-found]")).to_have_attribute("data-found", "1")
    one.goto("/?view=coding&run=examples")
    one.locator("#coding [name=tags]").first.fill("sarcasm")
    expect(one.locator("#tags tbody tr")).to_have_count(1)
    one.get_by_role("button", name="Send to Review").first.click()
    expect(one.locator("#review [data-done]")).to_have_text("0 of 1 reviewed")

    other.goto(f"/{link}")
    expect(other.locator("#failures")).to_contain_text("There is no run named")
    other.goto("/?view=coding")
    expect(other.locator("#tags")).to_contain_text("No sampled post is tagged")
    other.get_by_role("tab", name="Review").click()
    expect(other.locator("#review")).to_contain_text("Nothing in this run waits")
    assert "rahasia" not in other.content()
    assert [path.name for path in home.iterdir()] == ["temporary"]
    (stored,) = home.glob("temporary/*/visitors/*/*/files/rahasia.csv")
    assert httpx.get(f"{space}gradio_api/file={stored}").status_code == 403

    one.get_by_role("tab", name="Your data").click()
    one.on("dialog", lambda dialog: dialog.accept())
    one.get_by_role("button", name="Delete").click()
    expect(one.locator("#data-runs")).to_contain_text("What to upload")
    assert not stored.exists()


def test_an_upload_shows_the_time_left_and_can_be_cancelled(visitor, space, home, tmp_path):
    pd.DataFrame({"text": [f"kalimat nomor {n}" for n in range(50_000)]}).to_csv(
        tmp_path / "many.csv", index=False
    )
    page = visitor(space)
    start_scoring(page, tmp_path / "many.csv")
    expect(page.locator("#data-status")).to_contain_text("left")
    page.locator("#data-cancel").click()
    expect(page.locator("#data-status")).to_contain_text("Cancelled")
    assert not list(home.glob("temporary/*/visitors/*/*/files/many.csv"))


def test_an_ambiguous_upload_names_the_option_that_settles_it(visitor, space, tmp_path):
    (tmp_path / "a.csv").write_text("tweet,label\nhalo,0\n")
    page = visitor(space)
    start_scoring(page, tmp_path / "a.csv")
    expect(page.locator("#data-status [role=alert]")).to_contain_text("--text-column")
    page.get_by_label("Text column").fill("tweet")
    page.get_by_label("What your labels mean").fill("0=non-toxic")
    page.locator("#data-score").click()
    expect(page.locator("#data-status")).to_contain_text("Scored 1")


def test_with_a_password_and_no_models(visitor, tmp_path):
    with serving(
        tmp_path, WVL_PASSWORD="kunci", HF_HOME=str(tmp_path / "empty"), **NO_NETWORK
    ) as address:
        assert httpx.get(f"{address}config").status_code == 401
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
        expect(page.locator("#matrix .matrix")).to_be_visible()
        page.goto("about:blank")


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
