"""Where a command may write, so that it overwrites nobody's work."""

from pathlib import Path

from wvl.errors import InputError
from wvl.results.runs import FILES, NOTES, REVIEWS, WORK, read_manifest


def check_free(folder: Path, table: Path, digest: str) -> None:
    """Refuse to write over the input, files not an earlier run's, or what a person annotated."""
    earlier = read_manifest(folder) if (folder / "run.json").exists() else None
    ours = earlier or (folder / WORK).is_dir()
    for path in (folder / name for name in FILES):
        if path.resolve() == table.resolve() or (path.exists() and not ours):
            raise InputError(f"The results would overwrite {path}. Choose another --out.")
    annotated = any((folder / name).exists() for name in (REVIEWS, NOTES))
    if earlier and annotated and digest not in earlier.provenance.data_sha256.values():
        raise InputError(f"{folder} holds reviews or notes on another table. Choose another --out.")
    folder.mkdir(parents=True, exist_ok=True)
