"""From an address to the HTML of its tab."""

from collections.abc import Callable

from wvl.errors import InputError
from wvl.explore.query import Query
from wvl.explore.workspace import Workspace
from wvl.views.html import render
from wvl.views.tabs import causes, inspecting, mapping, measuring, reporting, scoring
from wvl.views.tabs.page import Page

TABS: dict[str, Callable[[Workspace, Query], Page]] = {
    "data": scoring.your_data,
    "matrix": measuring.matrix,
    "groups": measuring.groups,
    "compare": measuring.compare,
    "failures": inspecting.failures,
    "map": mapping.post_map,
    "coding": inspecting.coding,
    "review": inspecting.review,
    "probes": causes.probes,
    "drivers": causes.drivers,
    "ablations": reporting.ablations,
    "tables": reporting.tables,
}


def draw(workspace: Workspace, address: str) -> Page:
    """An address that leads nowhere gets the reason, and a way on."""
    try:
        query = Query.parse(address)
    except InputError as error:
        return Page(render("tabs/lost", text=str(error), view="matrix"), address)
    if query.view not in TABS:  # Analyse draws itself
        return Page("", address)
    try:
        return TABS[query.view](workspace, query)
    except InputError as error:
        return Page(render("tabs/lost", text=str(error), view=query.view), address)
