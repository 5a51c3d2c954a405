"""How a result and an explanation show in a notebook.

Each is a page of its own in a frame, so its styles and scripts cannot touch the notebook's.
"""

from html import escape

from wvl.result import Explanation, Result
from wvl.views.export import explanation_page, result_page

# In pixels. The reader can drag a frame taller.
LABEL_HEIGHT, EFFECTS_HEIGHT, ATTENTION_HEIGHT = 460, 640, 1400


def result_html(result: Result) -> str:
    height = ATTENTION_HEIGHT if result.attention else LABEL_HEIGHT
    return _frame(result_page(result), "Label and attention", height)


def explanation_html(why: Explanation) -> str:
    return _frame(explanation_page(why), "Measured effects", EFFECTS_HEIGHT)


def _frame(page: str, title: str, height: int) -> str:
    style = f"width: 100%; height: {height}px; border: 0; background: white; resize: vertical"
    return (
        f'<iframe title="{title}" sandbox="allow-scripts" style="{style}" srcdoc="{escape(page)}">'
        "</iframe>"
    )
