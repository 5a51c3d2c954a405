"""What the researcher is looking at. It is also the query string of a link to that view."""

from dataclasses import asdict, replace
from typing import Annotated, Any, Literal
from urllib.parse import parse_qs, urlencode

from pydantic import Field, ValidationError
from pydantic.dataclasses import dataclass

from wvl.errors import InputError
from wvl.results.metrics import Task

Share = Annotated[float, Field(ge=0, le=1)]


@dataclass(frozen=True)
class Query:
    view: Literal["analyse", "matrix", "failures", "coding", "review", "ablations", "tables"] = (
        "analyse"
    )
    run: str = ""
    source: str = ""
    slice: str = ""  # column=value
    task: Task | Literal[""] = ""  # by default, what the labels can tell apart
    threshold: Share = 0.5
    rates: bool = False
    show: Literal["wrong", "right", "all", "unlabelled", "fixes", "breaks"] = "wrong"
    against: str = ""  # the run that `fixes` and `breaks` compare with
    true: str = ""
    predicted: str = ""
    modalities: str = ""
    gate: str = ""
    kind: str = ""
    least: Share = 0.0  # confidence
    most: Share = 1.0
    search: str = ""
    page: Annotated[int, Field(ge=1)] = 1
    post: str = ""
    figure: tuple[str, ...] = ()  # the posts to draw as one figure
    size: Annotated[int, Field(ge=1, le=200)] = 20  # of the sample to code
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    table: str = ""
    blind: bool = False  # in review, the proposal is hidden

    @classmethod
    def parse(cls, text: str) -> "Query":
        found = parse_qs(text.removeprefix("?"))
        values: dict[str, Any] = {k: v if k == "figure" else v[-1] for k, v in found.items()}
        try:
            return cls(**values)
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(f"{str(first['loc'][0]).capitalize()}: {first['msg']}.") from error

    def fields(self) -> dict[str, Any]:
        """Those that differ from the default."""
        default = asdict(Query())
        return {name: value for name, value in asdict(self).items() if value != default[name]}

    def link(self, **changes: Any) -> str:
        return "?" + urlencode(
            replace(self, **changes).fields() | {"view": changes.get("view", self.view)}, doseq=True
        )

    def scope(self, **changes: Any) -> "Query":
        """The same posts and classes, with no filter."""
        kept = ("view", "run", "source", "slice", "task", "threshold", "blind")
        return Query(**{name: getattr(self, name) for name in kept} | changes)
