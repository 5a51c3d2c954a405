"""Loading other people's models."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import RLock
from typing import Any

import transformers
from cachetools.func import ttl_cache
from huggingface_hub import get_hf_file_metadata, hf_hub_url, try_to_load_from_cache

from wvl.errors import ModelError
from wvl.memory import release_memory
from wvl.model.config import Backbone

# While it loads, transformers changes torch's default dtype for the whole process.
LOADING = RLock()
PATIENCE_SECONDS = 8


def pretrained(kind: Any, backbone: Backbone | str, **options: Any) -> Any:
    """`kind.from_pretrained`, with a failure that names the model and what to do."""
    name, revision = Backbone(backbone) if isinstance(backbone, str) else backbone
    offline = Path(name).is_dir() or not _reachable(name)
    if offline and kind.__name__.startswith("AutoModel"):  # which would look for an adapter online
        options["adapter_kwargs"] = {"local_files_only": True}
    release_memory()
    try:
        with LOADING, _quiet():
            loaded = kind.from_pretrained(
                name, revision=revision, local_files_only=offline, **options
            )
    except (OSError, ValueError) as error:
        raise _missing(name) from error
    tokenizer = getattr(loaded, "tokenizer", loaded)
    # With its files missing, a tokenizer loads without complaint and knows no word.
    if isinstance(tokenizer, transformers.PreTrainedTokenizerBase) and tokenizer.vocab_size < 16:
        raise _missing(name)
    return loaded


def loaded_revision(backbone: Backbone) -> str | None:
    """The commit that loading it gives; None for a folder."""
    if backbone.revision or Path(backbone.name).is_dir():
        return backbone.revision
    pretrained(transformers.AutoConfig, backbone)
    return Path(str(try_to_load_from_cache(backbone.name, "config.json"))).parent.name


@contextmanager
def _quiet() -> Iterator[None]:
    """transformers reports at length on the towers and layers that we leave out on purpose."""
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    try:
        yield
    finally:
        transformers.logging.set_verbosity(verbosity)


def _missing(name: str) -> ModelError:
    return ModelError(
        f"The model {name} could not be loaded. Its first use downloads it from "
        "huggingface.co: check the connection and the free disk space, then try again."
    )


@ttl_cache(ttl=20)
def _reachable(name: str) -> bool:
    """Asked once. Left to itself, transformers would retry a dead network for every file."""
    try:
        get_hf_file_metadata(hf_hub_url(name, "config.json"), timeout=PATIENCE_SECONDS)
    except Exception:  # each HTTP library has errors of its own
        return False
    return True
