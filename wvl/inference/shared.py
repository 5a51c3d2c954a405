"""Frozen backbones, loaded once however many engines use them."""

from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from wvl.model.config import Backbone
from wvl.model.hardware import Hardware
from wvl.model.pretrained import LOADING

Loaded = TypeVar("Loaded")
_in_use: WeakValueDictionary[Hashable, Any] = WeakValueDictionary()


def shared(
    kind: Hashable, backbone: Backbone, hardware: Hardware, load: Callable[[], Loaded]
) -> Loaded:
    """What `load` gave for this kind of use of the backbone, while any engine still holds it."""
    folder = Path(backbone.name).resolve()
    key = kind, folder if folder.is_dir() else backbone, hardware
    with LOADING:
        loaded: Loaded | None = _in_use.get(key)
        if loaded is None:
            loaded = _in_use[key] = load()
    return loaded
