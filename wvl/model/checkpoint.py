"""A checkpoint: a folder with config.json and model.safetensors, which holds only what we trained."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import snapshot_download
from pydantic import TypeAdapter, ValidationError
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from wvl.errors import ModelError
from wvl.media.text import CLEANING_VERSION
from wvl.model.config import FORMAT_VERSION, Config
from wvl.model.fusion import Fusion
from wvl.paths import shipped

CONFIG, WEIGHTS = FILES = ("config.json", "model.safetensors")
Weights = dict[str, Tensor]


def trained_weights(model: nn.Module) -> Weights:
    return {name: w.detach() for name, w in model.named_parameters() if w.requires_grad}


@dataclass(frozen=True)
class Checkpoint:
    config: Config
    adapter: Weights  # the text encoder's trained weights
    fusion: Fusion
    sha256: str = ""  # of the files that it was loaded from

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        weights = {f"text.{name}": w.half() for name, w in self.adapter.items()}
        weights |= {f"fusion.{name}": w for name, w in self.fusion.state_dict().items()}
        save_file({name: w.cpu().contiguous() for name, w in weights.items()}, folder / WEIGHTS)
        (folder / CONFIG).write_bytes(TypeAdapter(Config).dump_json(self.config, indent=1) + b"\n")

    @classmethod
    def load(cls, name: str | Path | None = None) -> "Checkpoint":
        """From a folder or a Hub id; by default the one that ships."""
        folder = _find(name or shipped("checkpoint"))
        try:
            config = _read_config(folder / CONFIG)
            weights = load_file(folder / WEIGHTS)
        except (OSError, SafetensorError) as error:
            raise ModelError(f"{folder} is not a readable checkpoint: {error}") from error
        fusion = Fusion(config).eval()
        adapter = {k.removeprefix("text."): w for k, w in weights.items() if k.startswith("text.")}
        rest = {k.removeprefix("fusion."): w for k, w in weights.items() if not k.startswith("text.")}
        load_strictly(fusion, fusion.state_dict(), rest)
        digest = hashlib.sha256(b"".join((folder / file).read_bytes() for file in FILES))
        return cls(config, adapter, fusion, digest.hexdigest())


def load_strictly(model: nn.Module, expected: Weights, given: Weights) -> None:
    """Load `given`, which must have the names and shapes of `expected`."""
    for name in sorted(expected.keys() | given.keys()):
        if name not in given:
            raise ModelError(f"The checkpoint lacks the weight {name}.")
        if name not in expected or expected[name].shape != given[name].shape:
            raise ModelError(f"The checkpoint's weight {name} does not fit its {CONFIG}.")
    model.load_state_dict(given, strict=False)


def _find(name: str | Path) -> Path:
    if Path(name).is_dir():
        return Path(name)
    try:
        return Path(snapshot_download(str(name), allow_patterns=list(FILES)))
    except (OSError, ValueError) as error:
        raise ModelError(
            f"The checkpoint {name} is neither a folder nor a Hub repository that can be reached."
        ) from error


def _read_config(file: Path) -> Config:
    try:
        config = TypeAdapter(Config).validate_json(file.read_bytes())
    except ValidationError as error:
        first = error.errors()[0]
        raise ModelError(f"{file}: {'.'.join(map(str, first['loc']))}: {first['msg']}") from error
    if (config.format_version, config.cleaning_version) != (FORMAT_VERSION, CLEANING_VERSION):
        raise ModelError(
            f"{file} has format version {config.format_version} and cleaning version "
            f"{config.cleaning_version}; this release reads {FORMAT_VERSION} and "
            f"{CLEANING_VERSION}. Upgrade wvl."
        )
    return config
