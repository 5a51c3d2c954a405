"""A block of our own HTML, whose links and forms become Gradio events (see panel.js)."""

from html import escape
from typing import Any

import gradio as gr

from wvl.ui.html import static

# Event options. Calls to the model take turns in the worker; the rest never wait behind them.
MODEL: dict[str, Any] = {
    "concurrency_id": "model",
    "concurrency_limit": 8,
    "api_visibility": "private",
}
BROWSE: dict[str, Any] = {
    "api_visibility": "private",
    "concurrency_id": "browse",
    "concurrency_limit": 8,
    "show_progress": "minimal",
    "trigger_mode": "always_last",
}
INSTANT: dict[str, Any] = {"queue": False, "api_visibility": "private", "show_progress": "hidden"}


def panel(name: str, value: str = "") -> gr.HTML:
    """The value is set as HTML by our script, so Gradio's templating never sees users' text."""
    return gr.HTML(
        value,
        html_template='<div class="wvl"></div>',
        js_on_load=static("panel.js"),
        apply_default_css=False,
        elem_id=name,
    )


def toast(error: Exception) -> gr.Error:
    """Gradio shows an error's message as HTML, and ours can hold a user's file name."""
    return gr.Error(escape(str(error), quote=False), print_exception=False)
