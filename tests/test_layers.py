"""The code keeps to the layers that docs/architecture.md gives."""

import ast
import graphlib
import re
import subprocess
import sys

import pytest
from conftest import ROOT

PACKAGE = ROOT / "wvl"
# The documented exception: they are imported only when a notebook asks for them.
NOTEBOOK_DISPLAYS = {"wvl.views.notebook.result_html", "wvl.views.notebook.explanation_html"}


def documented_layers():
    """Each part's row in the table, counted from the top."""
    page = (ROOT / "docs" / "architecture.md").read_text("utf-8")
    section = page.split("## Layers")[1].split("\n## ")[0]
    cells = re.findall(r"(?m)^\| (`.*?) \|", section)
    return {
        part: row
        for row, cell in enumerate(cells)
        for part in re.findall(r"`(\w+)(?:/|\.py)`", cell)
    }


def imported_modules(file):
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def imports_by_part():
    found = {}
    for file in PACKAGE.rglob("*.py"):
        part = file.relative_to(PACKAGE).parts[0].removesuffix(".py")
        if not part.startswith("__"):
            found.setdefault(part, set()).update(imported_modules(file))
    return found


def test_imports_point_down_the_documented_layers_and_never_loop():
    layers = documented_layers()
    imports = imports_by_part()
    imports["result"] -= NOTEBOOK_DISPLAYS
    uses = {
        part: {name.split(".")[1] for name in names if name.startswith("wvl.")} - {part}
        for part, names in imports.items()
    }
    assert set(uses) == set(layers)
    upward = [(part, used) for part in uses for used in uses[part] if layers[used] < layers[part]]
    assert upward == []
    graphlib.TopologicalSorter(uses).prepare()  # raises on a loop


def test_only_the_ui_knows_gradio():
    users = {
        part
        for part, names in imports_by_part().items()
        if any(name.split(".")[0] == "gradio" for name in names)
    }
    assert users == {"ui"}


@pytest.mark.parametrize("file", sorted(PACKAGE.rglob("__init__.py")), ids=lambda f: f.parent.name)
def test_each_package_says_what_it_is_for(file):
    assert ast.get_docstring(ast.parse(file.read_text("utf-8")))


def test_help_and_the_explorer_load_no_torch():
    code = (
        "import sys, pkgutil, importlib, wvl.cli, wvl.ui.app\n"
        "for part in ('results', 'explore', 'views', 'figures'):\n"
        "    path = importlib.import_module(f'wvl.{part}').__path__\n"
        "    for module in pkgutil.walk_packages(path, f'wvl.{part}.'):\n"
        "        importlib.import_module(module.name)\n"
        "sys.exit('torch' in sys.modules or 'wvl.training' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0
