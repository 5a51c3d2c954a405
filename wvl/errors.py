"""Errors whose message is written for the user, and shown without a traceback."""


class WvlError(Exception):
    """Something that the user can put right."""


class InputError(WvlError, ValueError):
    """A post, file or table that cannot be read."""


class ModelError(WvlError):
    """A checkpoint or a pretrained model that cannot be loaded."""


class Cancelled(WvlError):
    """The user stopped the work."""
