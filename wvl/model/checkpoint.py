"""A checkpoint: a folder with config.json, and model.safetensors holding only what we trained."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn

from wvl.errors import ModelError
from wvl.files import atomic_write
from wvl.model.config import (
    CONFIG,
    WEIGHTS,
    Config,
    checkpoint_digest,
    find_checkpoint,
    read_config,
)
from wvl.model.fusion import Fusion

Weights = dict[str, Tensor]


@dataclass(frozen=True)
class Checkpoint:
    config: Config
    adapter: Weights  # the text encoder's trained weights
    fusion: Fusion
    sha256: str = ""  # of the files that it was loaded from

    def save(self, folder: Path) -> None:
        weights = {f"text.{name}": w.half() for name, w in self.adapter.items()}
        weights |= {f"fusion.{name}": w for name, w in self.fusion.state_dict().items()}
        stored = save({name: w.cpu().contiguous() for name, w in weights.items()})
        with atomic_write(folder / WEIGHTS) as part:
            part.write_bytes(stored)  # `save_file` would let only its owner read it
        (folder / CONFIG).write_bytes(TypeAdapter(Config).dump_json(self.config, indent=1) + b"\n")

    @classmethod
    def load(cls, name: str | Path | None = None) -> "Checkpoint":
        """From a folder or a Hub id; by default the one that ships."""
        folder = find_checkpoint(name)
        config = read_config(folder)
        try:
            weights = load_file(folder / WEIGHTS)
        except (OSError, SafetensorError) as error:
            raise ModelError(f"{folder} is not a readable checkpoint: {error}") from error
        fusion = Fusion(config).eval()
        adapter = {k.removeprefix("text."): w for k, w in weights.items() if k.startswith("text.")}
        rest = {
            k.removeprefix("fusion."): w for k, w in weights.items() if not k.startswith("text.")
        }
        load_strictly(fusion, fusion.state_dict(), rest)
        return cls(config, adapter, fusion, checkpoint_digest(folder))


def load_strictly(model: nn.Module, expected: Weights, given: Weights) -> None:
    """Load `given`, which must have the names and shapes of `expected`."""
    for name in sorted(expected.keys() | given.keys()):
        if name not in given:
            raise ModelError(f"The checkpoint lacks the weight {name}.")
        if name not in expected or expected[name].shape != given[name].shape:
            raise ModelError(f"The checkpoint's weight {name} does not fit its {CONFIG}.")
    model.load_state_dict(given, strict=False)
