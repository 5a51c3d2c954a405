"""What a Space holds. Every file is chosen by name, so that nothing else can slip in."""

import re
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from wvl.errors import InputError
from wvl.explore.library import run_folders
from wvl.model.config import COMPACT, FILES, Config, checkpoint_digest, find_checkpoint, read_config
from wvl.paths import PACKAGE, shipped
from wvl.results.heads import EFFECTS
from wvl.results.provenance import Provenance
from wvl.results.reports import SUFFIX, Report
from wvl.results.runs import EMBEDDINGS, read_beside, read_manifest, read_predictions, write_run
from wvl.tables.table import read_table

CODE = [
    "**/*.py",
    "views/templates/**/*.html",
    "views/static/*.*s",
    "corpus/*.json",
    "corpus/**/*.tsv",
    f"results/paper/*{SUFFIX}",
]
# What the app shows of a run beside its posts and predictions: the baseline and the map.
DERIVED = ["baselines.csv", EMBEDDINGS]
STUDY = [
    "run.json",
    "predictions.csv",
    "posts.csv",
    "signals.csv",
    "metrics.json",
    *DERIVED,
    EFFECTS,
    "example.json",
    f"*{SUFFIX}",
]
_DEFAULT, _WEIGHTS = COMPACT, "config.json,model.safetensors"
# Without the files' names, a Space would download every format that a repository has.
PRELOADED = {
    _DEFAULT.text_backbone: f"{_WEIGHTS},"
    "config_sentence_transformers.json,modules.json,sentence_bert_config.json,"
    "sentencepiece.bpe.model,special_tokens_map.json,tokenizer.json,tokenizer_config.json",
    _DEFAULT.vision_backbone: f"{_WEIGHTS},preprocessor_config.json",
    _DEFAULT.speech_model: f"{_WEIGHTS},"
    "added_tokens.json,generation_config.json,merges.txt,normalizer.json,"
    "preprocessor_config.json,special_tokens_map.json,tokenizer.json,tokenizer_config.json,"
    "vocab.json",
    _DEFAULT.captioner: f"{_WEIGHTS},"
    "added_tokens.json,chat_template.json,generation_config.json,merges.txt,"
    "preprocessor_config.json,processor_config.json,special_tokens_map.json,tokenizer.json,"
    "tokenizer_config.json,vocab.json",
}
FRONT_MATTER = """\
---
title: WVisionBERT-VL
emoji: 🔎
sdk: gradio
sdk_version: 6.34.0
python_version: "3.12"
app_file: app.py
short_description: See why a multimodal toxicity classifier is right or wrong
preload_from_hub:
{preloaded}---
"""
ABOUT = """
See why a multimodal toxicity classifier is right or wrong. A research tool, not a basis for
automatic moderation. The code is Apache-2.0, and the weights are CC BY-NC-SA 4.0.
"""


def front_matter(config: Config) -> str:
    used = [config.text_backbone, config.vision_backbone, config.speech_model, config.captioner]
    pinned = [config.pinned(name) for name in used if name in PRELOADED]
    lines = [f"  - {name} {PRELOADED[name]} {revision or 'main'}\n" for name, revision in pinned]
    return FRONT_MATTER.format(preloaded="".join(lines))


def stage_space(checkpoint: str | None, results: Sequence[Path], folder: Path) -> None:
    weights, examples = find_checkpoint(checkpoint), shipped("examples")
    readme = front_matter(read_config(weights)) + ABOUT
    checkpoint_digest(weights)  # which refuses one without weights
    _copy(weights, FILES, folder / "checkpoint")
    _copy(PACKAGE, CODE, folder / "wvl")
    shutil.rmtree(folder / "wvl" / "examples", ignore_errors=True)  # a wheel has them inside
    _copy(shipped("analysis"), [f"**/{name}" for name in STUDY], folder / "analysis")
    posts = read_table(examples / "posts.csv")
    media = {f"media/{Path(file).name}" for file in [*posts.image, *posts.video] if file}
    _copy(examples, ["posts.csv", *media], folder / "examples")
    for name in ("requirements.txt", "LICENSE"):
        shutil.copyfile(shipped(name), folder / name)

    arguments = ["app"]
    for source in results:
        name = "results/" + re.sub(r"[^\w-]", "-", source.resolve().name)
        while name in arguments:
            name += "-again"
        _stage_results(source, folder / name)
        arguments += ["--results", name]
    (folder / "app.py").write_text(f"from wvl.cli import main\n\nmain({arguments!r})\n", "utf-8")
    (folder / "README.md").write_text(readme, "utf-8")


def _copy(source: Path, patterns: Iterable[str], target: Path) -> None:
    for file in (file for pattern in patterns for file in source.glob(pattern)):
        copy = target / file.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)


def _stage_results(source: Path, target: Path) -> None:
    """The posts' words and predictions. Media, notes, reviews and local paths stay behind."""
    if not (runs := run_folders(source)):
        raise InputError(f"{source} is not a result folder: it has no predictions.csv.")
    for run in runs:
        manifest, table = read_manifest(run), read_predictions(run)
        posts, signals = (read_beside(run, name, table.id) for name in ("posts", "signals"))
        table["error"] = table.error.where(table.error == "", "It could not be read.")
        write_run(
            target / run.relative_to(source),
            replace(manifest, provenance=_without_command(manifest.provenance), review_share=0),
            table.drop(columns=["image", "video"], errors="ignore"),
            posts.assign(image="", video="") if (run / "posts.csv").exists() else None,
            signals,
        )
        _copy(run, DERIVED, target / run.relative_to(source))
    for file in source.rglob(f"*{SUFFIX}"):
        report = Report.load(file)
        report = replace(
            report, provenance=report.provenance and _without_command(report.provenance)
        )
        report.save(target / file.parent.relative_to(source), file.name.removesuffix(SUFFIX))


def _without_command(provenance: Provenance) -> Provenance:
    return replace(provenance, command="")
