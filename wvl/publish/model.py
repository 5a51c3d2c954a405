"""What a checkpoint's repository holds: its two files and a model card. No post goes with them."""

import shutil
from pathlib import Path

from huggingface_hub import ModelCardData

from wvl.labels import MEANINGS
from wvl.model.config import FILES, checkpoint_digest, read_config
from wvl.results.summary import overview, read_metrics

CARD = """\
---
{metadata}
---

# {repository}

A checkpoint of WVisionBERT-VL, which labels a post's text, image and video. It is a research tool,
not a basis for automatic moderation.

```python
from wvl import Analyzer, Post

Analyzer.load("{repository}").analyze(Post(text="Selamat pagi")).label
```

| Label | Meaning |
|---|---|
{classes}

It holds a text adapter and a fusion. Its backbones download apart: {backbones}.

## Quality

{quality}

## Licence

A checkpoint adapted from the one that ships with WVisionBERT-VL inherits its licence, CC BY-NC-SA
4.0. The terms of the data that it was trained on apply too.
"""


def stage_model(checkpoint: Path, repository: str, folder: Path) -> None:
    config = read_config(checkpoint)
    checkpoint_digest(checkpoint)  # which refuses one without weights
    for name in FILES:
        shutil.copyfile(checkpoint / name, folder / name)
    quality = "It has not been measured."
    if (checkpoint / "results" / "metrics.json").exists():
        report = overview(read_metrics(checkpoint / "results"))
        quality = (
            f"On the test split of its own table ({report.title.lower()}), with 95% intervals. "
            f"TF-IDF is cross-validated within that split.\n\n{report.to_markdown()}"
        )
    backbones = list(
        filter(None, [config.text_backbone, config.vision_backbone, config.video_backbone])
    )
    card = CARD.format(
        metadata=ModelCardData(
            license="cc-by-nc-sa-4.0", tags=["wvisionbert-vl", "toxicity"]
        ).to_yaml(),
        repository=repository,
        classes="\n".join(f"| `{label}` | {meaning} |" for label, meaning in MEANINGS.items()),
        backbones=", ".join(f"`{name}`" for name in backbones),
        quality=quality,
    )
    (folder / "README.md").write_text(card, encoding="utf-8")
