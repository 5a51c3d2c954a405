"""`wvl study`: rebuild every result in `analysis/`, passing over the steps that are up to date."""

from collections.abc import Callable, Sequence

from wvl.errors import InputError
from wvl.results.reports import SUFFIX, Report
from wvl.study import (
    attention,
    captions,
    crossmodal,
    example,
    explanations,
    ocr,
    pictures,
    probes,
    quality,
    reading,
    retraining,
    words,
)
from wvl.study.context import Study

# Each step, and the table that it writes last.
STEPS: dict[str, tuple[Callable[[Study], None], str]] = {
    "quality": (quality.run, "groups"),
    "probes": (probes.run, "probes"),
    "attention": (attention.run, "attention"),
    "pictures": (pictures.run, "pictures"),
    "words": (words.run, "words"),
    "ocr": (ocr.run, "ocr"),
    "crossmodal": (crossmodal.run, "crossmodal"),
    "explanations": (explanations.run, "explanations"),
    "captions": (captions.run, "captions"),
    "reading": (reading.run, "reading"),
    "example": (example.run, ""),  # quick, and always made anew
    "crossval": (retraining.run_crossval, "crossval/crossval"),
    "ablation": (retraining.run_ablation, "ablation/*-masked-at-test-time-multioff"),
}


def build(study: Study, only: Sequence[str] = ()) -> None:
    """Steps named in `only` are run even if they are up to date."""
    if unknown := set(only) - set(STEPS):
        raise InputError(f"There is no step {unknown.pop()}. The steps are {', '.join(STEPS)}.")
    for name in only or STEPS:
        run, last = STEPS[name]
        written = [Report.load(path).provenance for path in study.out.glob(last + SUFFIX)]
        if only or written != [study.provenance]:
            print(f"Running {name}")
            run(study)
        else:
            print(f"{name} is up to date")
