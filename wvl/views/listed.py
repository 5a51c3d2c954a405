"""A post from a run's list, as the explorer hands it to the Analyse tab."""

from dataclasses import dataclass, field

from wvl.post import Post


@dataclass(frozen=True)
class ListedPost:
    """The post as the run scored it, and what the run made of it."""

    post: Post
    id: str
    run_title: str
    label: str
    probabilities: dict[str, float]
    model: str  # the sha256 of the run's checkpoint, or the name of another classifier
    words: dict[str, str] = field(default_factory=dict)  # that the run read, by channel
    missing: tuple[str, ...] = ()  # a sentence for each input that could not be had
    video_url: str = ""  # where this visitor's browser can play the clip
