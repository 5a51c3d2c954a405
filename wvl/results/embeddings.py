"""A run's embeddings: a short vector for each post, in the order of predictions.csv."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wvl.errors import InputError
from wvl.files import atomic_write
from wvl.results.runs import EMBEDDINGS

WIDTH = 128
Vectors = NDArray[np.float16]  # [posts, WIDTH]


def packed(vectors: "pd.Series[Any]") -> list[bytes]:
    """A model's vectors of any width, shortened by a fixed random projection that keeps angles."""
    if vectors.empty:
        return []
    long = np.stack(vectors.tolist()).astype(np.float32)
    return [row.tobytes() for row in (long @ _projection(long.shape[1])).astype(np.float16)]


def unpacked(column: "pd.Series[Any]") -> Vectors:
    return np.frombuffer(b"".join(column), np.float16).reshape(-1, WIDTH)


@contextmanager
def embeddings_writer(folder: Path, posts: int) -> Iterator[Callable[[Vectors], object]]:
    """Takes the vectors in pieces. Unless every post gets one, the folder is left with no file."""
    header = {"descr": "<f2", "fortran_order": False, "shape": (posts, WIDTH)}
    with atomic_write(folder / EMBEDDINGS) as part, part.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        end = file.tell() + posts * WIDTH * np.float16().itemsize
        yield lambda vectors: file.write(vectors.tobytes())
        is_whole = file.tell() == end
    if not is_whole:
        (folder / EMBEDDINGS).unlink()


def write_embeddings(folder: Path, vectors: Vectors) -> None:
    with embeddings_writer(folder, len(vectors)) as write:
        write(vectors)


def read_embeddings(folder: Path, posts: int) -> Vectors | None:
    path = folder / EMBEDDINGS
    if not path.exists():
        return None
    try:
        vectors: Vectors = np.load(path, allow_pickle=False)
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"{path} could not be read. Delete it to open the run.") from error
    # They are of no use once rows were added to predictions.csv or taken from it.
    return vectors if vectors.shape == (posts, WIDTH) else None


@cache
def _projection(width: int) -> NDArray[np.float32]:
    directions = np.random.default_rng(0).normal(0, WIDTH**-0.5, (width, WIDTH))
    return directions.astype(np.float32)
