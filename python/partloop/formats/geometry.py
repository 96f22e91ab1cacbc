"""Other tools' shapes as boxes."""

import math
from collections.abc import Sequence

from partloop.data.boxes import Box


def from_corner(left: float, top: float, width: float, height: float) -> Box:
    return left, top, round(left + width, 9), round(top + height, 9)


def from_centre(x: float, y: float, width: float, height: float) -> Box:
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2


def around(points: Sequence[float]) -> Box:
    """The box around x, y, x, y, ..."""
    xs, ys = points[::2], points[1::2]
    return min(xs), min(ys), max(xs), max(ys)


def rotated(box: Box, degrees: float, pivot: tuple[float, float] | None = None) -> Box:
    """The upright box around `box` once it is turned clockwise about `pivot`, by default its centre."""
    x1, y1, x2, y2 = box
    px, py = pivot or ((x1 + x2) / 2, (y1 + y2) / 2)
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    points: list[float] = []
    for x in (x1 - px, x2 - px):
        for y in (y1 - py, y2 - py):
            points += round(px + x * cos - y * sin, 6), round(py + x * sin + y * cos, 6)
    return around(points)


def ellipse(x: float, y: float, across: float, down: float, degrees: float = 0) -> Box:
    """The upright box around an ellipse with this centre and these radii, turned by `degrees`."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    width, height = math.hypot(across * cos, down * sin), math.hypot(across * sin, down * cos)
    return from_centre(x, y, round(2 * width, 6), round(2 * height, 6))


def scaled(box: Box, across: float, down: float) -> Box:
    """To a hundredth of a pixel, which undoes the rounding of fractions in a file."""
    x1, y1, x2, y2 = box
    return round(x1 * across, 2), round(y1 * down, 2), round(x2 * across, 2), round(y2 * down, 2)


def upright(box: Box, orientation: int, width: int, height: int) -> Box:
    """A box on a photo that is stored sideways (orientation 5 to 8), and is `width` by `height` upright."""
    y1, x1, y2, x2 = box
    if orientation in (6, 7):
        x1, x2 = width - x2, width - x1
    if orientation in (7, 8):
        y1, y2 = height - y2, height - y1
    return x1, y1, x2, y2


def are_fractions(boxes: Sequence[Box]) -> bool:
    """Whether a file's boxes are shares of the photo's size. One that hangs over the edge passes 1."""
    return all(max(box) <= 2 for box in boxes) and any(edge % 1 for box in boxes for edge in box)
