"""A post of a run, on its way from a list to the Analyse tab."""

from dataclasses import dataclass, field

from wvl.post import Post


@dataclass(frozen=True)
class Listed:
    post: Post
    id: str
    run_title: str
    model: str  # the `identity` of the classifier that scored it; "" if that is not known
    predicted: str  # the run's label
    probability: float  # of that label
    differences: tuple[str, ...] = ()  # sentences on how `post` differs from what was scored
    words: dict[str, str] = field(default_factory=dict)  # by channel, as the run read them
