"""The private parts of other packages that docs/architecture.md lists."""

import asyncio
import inspect
import re
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import gradio as gr
import pytest
from conftest import ROOT
from gradio.context import LocalContext
from gradio.processing_utils import async_move_files_to_cache
from packaging.requirements import Requirement

from wvl.ui.endpoint import RawFile


def documented():
    page = (ROOT / "docs" / "architecture.md").read_text("utf-8")
    section = page.split("## Private APIs")[1].split("\n## ")[0]
    return [line.strip("| ").split(" | ") for line in section.splitlines() if line[:3] == "| `"]


def test_each_private_api_is_pinned_and_has_its_test():
    requirements = (ROOT / "requirements.txt").read_text().splitlines()
    assert documented()
    for package, _, users, test in documented():
        pin = Requirement(package.strip("`"))
        major, minor = map(int, version(pin.name).split(".")[:2])
        assert package.strip("`") in requirements
        assert f"{major}.{minor + 1}" not in pin.specifier
        assert all((ROOT / "wvl" / file).is_file() for file in re.findall(r"`(.*?)`", users))
        file, name = test.strip("`").split("::")
        assert f"def {name}(" in (ROOT / "tests" / file).read_text("utf-8")


def test_gradios_metaclass_writes_no_file_for_our_component():
    assert "pyi" in inspect.getsource(type(gr.File)), "a plain subclass would now do"
    assert RawFile().get_block_name() == "file"
    assert list((ROOT / "wvl").rglob("*.pyi")) == []


def test_gradio_asks_our_cache_hook_before_it_fetches_an_address(monkeypatch):
    async def fetch(*arguments, **options):
        pytest.fail("Gradio went to fetch the address")

    monkeypatch.setattr("gradio.processing_utils.async_ssrf_protected_download", fetch)
    sent = {"path": "https://example.invalid/a.png", "meta": {"_type": "gradio.FileData"}}
    # Playwright may have a loop running on this thread.
    with ThreadPoolExecutor() as pool, pytest.raises(gr.Error, match="not its address"):
        pool.submit(asyncio.run, async_move_files_to_cache(sent, RawFile())).result()


def test_zerogpu_looks_for_the_visitor_where_we_put_them():
    """Its source is read, since importing it with a GPU to lend would patch torch."""
    package = Path(find_spec("spaces").origin).parent
    sources = "".join(file.read_text("utf-8") for file in package.rglob("*.py"))
    for name in ("request", "blocks"):
        assert f"LocalContext.{name}" in sources
        assert callable(getattr(LocalContext, name).set)
