import os
import shutil
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import settings
from playwright.sync_api import expect, sync_playwright
from servers import serving_hub

from wvl import Analyzer
from wvl.cli import main
from wvl.media.reader import Reader

ROOT = Path(__file__).parent.parent
SHARED = Path(os.environ.get("WVL_TEST_FILES", ROOT.parent / "shared"))
PATIENCE_MS = int(os.environ.get("WVL_TEST_SECONDS", 240)) * 1000  # a first run downloads models

expect.set_options(timeout=PATIENCE_MS)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    """No test touches the user's downloads or notes, and none downloads a data set."""
    monkeypatch.setenv("WVL_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("WVL_DATA_URL", "http://127.0.0.1:9")


@pytest.fixture(scope="session")
def analyzer():
    return Analyzer.load(device="cpu")


@pytest.fixture(scope="session")
def tiny_checkpoint(tmp_path_factory):
    from tiny import save_tiny_checkpoint  # whose models are slow to import

    return save_tiny_checkpoint(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="session")
def media():
    return ROOT / "examples" / "media"


@pytest.fixture(scope="session")
def public_data():
    if not (SHARED / "data").is_dir():
        pytest.skip("no local copy of the public data")
    return SHARED / "data"


@pytest.fixture(scope="session")
def formats():
    if not (SHARED / "formats").is_dir():
        pytest.skip("no local copy of the sample files")
    return SHARED / "formats"


@pytest.fixture
def wvl(analyzer, monkeypatch, capsys):
    """Runs a command in this process, with the shipped models that are already loaded."""
    on = Analyzer.on

    def reusing(hardware, checkpoint, cache=None):
        if checkpoint.sha256 != analyzer.engine.checkpoint.sha256:
            return on(hardware, checkpoint, cache)
        return Analyzer(analyzer.engine, Reader(checkpoint.config.speech_model, cache))

    monkeypatch.setattr(Analyzer, "on", reusing)

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main(list(map(str, arguments)))
        return stop.value.code or capsys.readouterr().out

    return run


@pytest.fixture
def labelled(media, tmp_path):
    table = pd.read_csv(media.parent / "behaviour.csv").groupby("label").head(16)
    table.drop(columns="target").to_csv(tmp_path / "posts.csv", index=False)
    return tmp_path / "posts.csv"


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with serving_hub() as stand_in:
        address = f"http://127.0.0.1:{stand_in.server_port}"
        for name, value in {
            "ENDPOINT": address,
            "HUGGINGFACE_CO_URL_TEMPLATE": address + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "hub-cache"),
            "HF_HUB_DISABLE_XET": True,
        }.items():
            monkeypatch.setattr(f"huggingface_hub.constants.{name}", value)
        monkeypatch.setenv("HF_TOKEN", "hf_not_a_real_token")
        yield stand_in.repositories


@pytest.fixture(scope="session")
def browser():
    path = next(
        filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
    )
    if not path and not os.environ.get("CI"):
        pytest.skip("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def visitor(browser):
    """Opens an address in a new browser profile. No page may fail, or ask another host."""
    contexts, faults = [], []
    local = ("http://127.0.0.1", "blob:", "data:", "file:")

    def visit(address):
        contexts.append(
            browser.new_context(viewport={"width": 1440, "height": 1000}, base_url=address)
        )
        contexts[-1].set_default_timeout(PATIENCE_MS)
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda asked: asked.url.startswith(local) or faults.append(asked.url))
        page.goto("/")
        return page

    yield visit
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def released(tmp_path, monkeypatch):
    """A copy of what a user of release 0.2.0 may have, with its `home` as WVL_HOME."""
    root = shutil.copytree(ROOT / "tests" / "released" / "0.2.0", tmp_path / "released")
    for table in root.rglob("*.csv"):
        table.write_bytes(table.read_bytes().replace(b"{ROOT}", root.as_posix().encode()))
    monkeypatch.setenv("WVL_HOME", str(root / "home"))
    return root
