"""Templates, with everything that goes into them escaped."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from wvl.figures.style import COLOURS, data_url, picture_url
from wvl.labels import MEANINGS
from wvl.media.reading import clock
from wvl.post import CHANNELS
from wvl.results.reports import file_name, show, show_p

HERE = Path(__file__).parent
STATIC = HERE / "static"
CHANNEL_NAMES = {
    "text": "Typed",
    "image_text": "Printed in the image",
    "video_text": "Shown in the video",
    "speech": "Spoken",
}

_templates = Environment(
    loader=FileSystemLoader(HERE / "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals |= {"MEANINGS": MEANINGS, "CHANNELS": CHANNELS, "CHANNEL_NAMES": CHANNEL_NAMES}
_templates.filters |= {
    "show": show,
    "p_value": show_p,
    "file_name": file_name,
    "date": lambda moment: f"{moment.day} {moment:%b %Y, %H:%M %Z}",
    "clock": clock,
    "picture": picture_url,
    "percent": lambda share: "<1%" if 0 < share < 0.005 else f"{share:.0%}",
    "signed": lambda value: f"{value:+.2f}".replace("-0.00", "+0.00").replace("-", "−"),
    "count": lambda number: f"{number:,}",
    "file": lambda text: data_url(text.encode(), "text/plain;charset=utf-8"),
}


def render(template: str, **values: Any) -> str:
    return _templates.get_template(f"{template}.html").render(values)


def message(text: str, error: bool = False) -> str:
    return render("message", text=text, error=error)


def static(name: str) -> str:
    return (STATIC / name).read_text(encoding="utf-8")


def stylesheet() -> str:
    colours = "".join(
        f".wvl .c-{name.replace(' ', '-')} {{ --colour: {colour}; }}\n"
        for name, colour in COLOURS.items()
    )
    return "".join(map(static, ["base.css", "analysis.css", "explorer.css"])) + colours
