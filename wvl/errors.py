"""Errors whose message is written for the user, and shown without a traceback."""


class WvlError(Exception):
    """Something that the user can put right."""


class InputError(WvlError, ValueError):
    """A post, file or table that cannot be read."""


class OptionError(InputError):
    """A table that can be read once an option is given or corrected. The message names it."""


class ModelError(WvlError):
    """A checkpoint or a pretrained model that cannot be loaded."""


class Cancelled(WvlError):
    """The user stopped the work."""
