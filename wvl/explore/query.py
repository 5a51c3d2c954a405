"""What the researcher is looking at. It is also the query string of the page's address."""

from dataclasses import asdict, replace
from typing import Annotated, Any, Literal
from urllib.parse import parse_qs, urlencode

from pydantic import Field, ValidationError
from pydantic.dataclasses import dataclass

from wvl.errors import InputError
from wvl.results.metrics import Task

Share = Annotated[float, Field(ge=0, le=1)]
View = Literal[
    "analyse",
    "data",
    "matrix",
    "groups",
    "compare",
    "failures",
    "map",
    "coding",
    "review",
    "probes",
    "drivers",
    "ablations",
    "tables",
]
Show = Literal[
    "wrong", "false alarms", "misses", "right", "all", "unlabelled", "fixes", "breaks", "flipped"
]
SCOPE = ("run", "source", "slice", "task", "threshold")
# The fields that pick posts by what they hold or by the model's answer. A named slice stores these.
FILTERS = (
    "true",
    "predicted",
    "modalities",
    "gate",
    "kind",
    "least",
    "most",
    "search",
    "word",
    "pattern",
    "column",
    "differs",
    "tag",
    "area",
    "cluster",
)
LISTS = ("ticked", "runs")
MAX_SAMPLE = 200


@dataclass(frozen=True)
class Query:
    view: View = "analyse"

    # Which posts, and on which classes. All tabs share these.
    run: str = ""
    source: str = ""
    slice: str = ""  # column=value
    task: Task | Literal[""] = ""  # by default, the run's own
    threshold: Share | None = None  # by default, the model's own answers stand
    against: str = ""  # the run to compare with

    # Failures
    show: Show = "wrong"
    true: str = ""
    predicted: str = ""
    modalities: str = ""
    gate: str = ""
    kind: str = ""
    least: Share = 0.0  # confidence
    most: Share = 1.0
    search: str = ""
    word: str = ""  # a whole word
    pattern: str = ""  # a regular expression
    column: str = ""
    differs: str = ""  # a second column, whose value is not that of `column`
    tag: str = ""
    area: str = ""  # a polygon on the map: x,y,x,y,...
    cluster: str = ""
    grid: bool = False  # thumbnails, not a list
    p: Annotated[int, Field(ge=1)] = 1  # the list's page. Gradio reserves the name `page`.
    post: str = ""
    training: bool = False  # the post's card shows the nearest training posts
    ticked: tuple[str, ...] = ()
    drawn: bool = False  # the ticked posts are shown as one figure

    # One tab each
    rates: bool = False  # in the matrix
    by: str = ""  # the column whose values are the groups
    sort: str = ""  # the groups' order: the name of a column of their table
    colour: str = ""  # of the map's points
    size: Annotated[int, Field(ge=1, le=MAX_SAMPLE)] | None = None  # of the sample to code
    seed: Annotated[int, Field(ge=0, lt=2**32)] | None = None
    item: str = ""  # the post under review
    blind: bool = False  # in review, the proposal is hidden
    head: str = ""  # the attention head whose posts are listed: direction,number
    table: str = ""  # the ablation shown
    runs: tuple[str, ...] = ()  # the rows of the user's results table

    @classmethod
    def parse(cls, text: str) -> "Query":
        found = _upgraded(parse_qs(text.removeprefix("?")))
        values: dict[str, Any] = {
            name: given if name in LISTS else given[-1] for name, given in found.items()
        }
        try:
            return cls(**values)
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(f"{str(first['loc'][0]).capitalize()}: {first['msg']}.") from error

    def fields(self) -> dict[str, Any]:
        """Those that differ from the default."""
        return {name: value for name, value in vars(self).items() if value != _DEFAULTS[name]}

    def link(self, **changes: Any) -> str:
        query = replace(self, **changes)
        return "?" + urlencode({"view": query.view} | query.fields(), doseq=True)

    def only(self, *names: str) -> "Query":
        return Query(**{name: getattr(self, name) for name in names})

    def unfiltered(self, **changes: Any) -> "Query":
        """The same run, slice and classes, with the list of failures as it starts."""
        names = (*FILTERS, "show", "p", "post")
        return replace(self, **{name: _DEFAULTS[name] for name in names} | changes)

    def posts_link(self, **changes: Any) -> str:
        """To the posts behind a figure. Its only filters are `changes`, so the counts agree."""
        return self.unfiltered(view="failures", **changes).link()


_DEFAULTS = asdict(Query())


def _upgraded(found: dict[str, list[str]]) -> dict[str, list[str]]:
    """A link from release 0.2.0, in today's words."""
    if "page" in found:
        found["p"] = found.pop("page")
    if "figure" in found:
        found |= {"ticked": found.pop("figure"), "drawn": ["True"]}
    if found.get("kind") == ["likely label error"]:
        found["kind"] = ["confident error"]
    if found.get("view") == ["review"] and "post" in found and "item" not in found:
        found["item"] = found["post"]
    return found
