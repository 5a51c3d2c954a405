import os
from pathlib import Path

import pytest
from hypothesis import settings

from wvl import Analyzer

ROOT = Path(__file__).parent.parent
SHARED = Path(os.environ.get("WVL_TEST_FILES", ROOT.parent / "shared"))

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
