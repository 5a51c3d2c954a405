"""The largest input that is read. Anything larger is refused before it is decoded."""

import os


def _limit(name: str, default: int) -> int:
    return int(os.environ.get(f"WVL_MAX_{name}") or default)


MAX_CHARACTERS = _limit("CHARACTERS", 50_000)
MAX_MEGAPIXELS = _limit("MEGAPIXELS", 210)
MAX_MINUTES = _limit("MINUTES", 15)
MAX_MEGABYTES = _limit("MEGABYTES", 500)
MAX_ZIP_FILES = _limit("ZIP_FILES", 10_000)
MAX_ZIP_MEGABYTES = _limit("ZIP_MEGABYTES", 2_000)  # unpacked
MAX_UPLOAD_ROWS = _limit("UPLOAD_ROWS", 100_000)
