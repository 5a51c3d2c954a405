"""The eight ways in which a picture can be turned and mirrored."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Box = tuple[float, float, float, float]  # left, top, right, bottom, from 0 to 1


@dataclass(frozen=True)
class Orientation:
    """What sets a picture upright: first its axes are swapped, then each may be reversed."""

    swap_axes: bool = False
    reverse_x: bool = False
    reverse_y: bool = False

    def apply(self, pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
        if self.swap_axes:
            pixels = pixels.swapaxes(0, 1)
        if self.reverse_x:
            pixels = pixels[:, ::-1]
        if self.reverse_y:
            pixels = pixels[::-1]
        return np.ascontiguousarray(pixels)

    def apply_to_box(self, box: Box) -> Box:
        left, top, right, bottom = box
        if self.swap_axes:
            left, top, right, bottom = top, left, bottom, right
        if self.reverse_x:
            left, right = 1 - right, 1 - left
        if self.reverse_y:
            top, bottom = 1 - bottom, 1 - top
        return left, top, right, bottom

    def then(self, other: "Orientation") -> "Orientation":
        """This one followed by the other."""
        reverse_x, reverse_y = self.reverse_x, self.reverse_y
        if other.swap_axes:
            reverse_x, reverse_y = reverse_y, reverse_x
        return Orientation(
            self.swap_axes != other.swap_axes,
            reverse_x != other.reverse_x,
            reverse_y != other.reverse_y,
        )

    def inverse(self) -> "Orientation":
        return Orientation(True, self.reverse_y, self.reverse_x) if self.swap_axes else self


UPRIGHT = Orientation()
QUARTER_TURN = Orientation(swap_axes=True, reverse_y=True)  # anticlockwise
# Upside down, mirrored, and both: the changes that leave a level line level.
FLIPS = (
    Orientation(reverse_x=True, reverse_y=True),
    Orientation(reverse_x=True),
    Orientation(reverse_y=True),
)
