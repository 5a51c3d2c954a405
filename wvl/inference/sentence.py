"""One sentence that names the part of a post that decided its label."""

from collections.abc import Sequence

from wvl.labels import NON_TOXIC
from wvl.media.reading import clock
from wvl.post import CHANNELS
from wvl.result import Effect

NAMES = {
    "text": "the words typed",
    "image_text": "the words printed in the image",
    "image": "the picture",
    "video_text": "the words shown",
    "speech": "the words spoken",
    "video": "the video's frames",
}
TELLING = 0.1  # of probability; a word that adds less is not quoted
MAX_QUOTED = 3


def sentence(
    label: str,
    by_parts: dict[tuple[str, ...], dict[str, float]],
    shares: dict[str, float],
    words: Sequence[Effect],
) -> str:
    """`by_parts` has the probabilities given each subset of the parts, the smallest first."""
    said = {group: max(found, key=found.__getitem__) for group, found in by_parts.items()}
    whole, name = max(said, key=len), label.capitalize()
    if said[whole] != label:
        return f"Not {label}: the post is labelled {said[whole]}."
    if label == NON_TOXIC:
        flagged = [part for part in whole if said[part,] != label]
        if flagged:
            alone = said[flagged[0],]
            return f"{name} as a whole, though {NAMES[flagged[0]]} alone would be {alone}."
        return f"{name}: nothing in {' or '.join(NAMES[part] for part in whole)} is flagged."

    sufficient = [group for group in said if said[group] == label]
    smallest = [group for group in sufficient if len(group) == len(sufficient[0])]
    deciding = max(smallest, key=lambda group: sum(shares[part] for part in group))
    if len(deciding) > 1:
        together = " and ".join(NAMES[part] for part in deciding)
        return f"{name} only because {together} stand together: no part is {label} alone."
    (part,) = deciding
    if part not in CHANNELS:
        return f"{name} mainly because of {NAMES[part]}, which would be {label} with no words."
    ranked = sorted((word for word in words if word.channel == part), key=lambda w: -w.score)
    if not ranked or ranked[0].score < TELLING:
        return f"{name} mainly because of {NAMES[part]} as a whole; no one word decides it."
    top = ranked[0]
    strong = [word for word in ranked[:MAX_QUOTED] if word.score > top.score / 2]
    quoted = ", ".join(f"“{word.text}”" for word in sorted(strong, key=words.index))
    when = "" if top.seconds is None else f" at {clock(top.seconds)}"
    return f"{name} mainly because of {NAMES[part]}{when}: {quoted}."
