"""Loading other people's models."""

from typing import Any

import transformers

from wvl.errors import ModelError

# We load single towers and leave out layers on purpose, which transformers reports at length.
transformers.logging.set_verbosity_error()


def pretrained(kind: Any, name: str, **options: Any) -> Any:
    """`kind.from_pretrained`, with a failure that names the model and what to do."""
    try:
        return kind.from_pretrained(name, **options)
    except OSError as error:
        raise ModelError(
            f"The model {name} could not be loaded. Its first use downloads it from "
            "huggingface.co: check the connection and the free disk space, then try again."
        ) from error
