"""The largest input that is read. Anything larger is refused before it is decoded."""

MAX_CHARACTERS = 50_000
MAX_MEGAPIXELS = 210
MAX_MINUTES = 15
MAX_MEGABYTES = 500
