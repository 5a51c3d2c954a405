"""How slow work says where it is. A callback stops the work by raising `Cancelled`."""

from collections.abc import Callable

Progress = Callable[[str, float], None]  # what is being done, and how much of it, from 0 to 1


def silent(*_: object) -> None:
    """The callback that shows nothing."""
