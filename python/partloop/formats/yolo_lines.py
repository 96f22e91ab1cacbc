"""The lines of YOLO label files: a class id, then a box, a box with keypoints, or a polygon."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from partloop.data.boxes import Box
from partloop.formats import geometry
from partloop.formats.class_lists import MAX_CLASSES
from partloop.formats.parsing import number


class Line(NamedTuple):
    class_id: int
    values: list[float]
    ends_whole: bool
    """Whether the last value has no decimal point, as a track id has none."""


class Shape(NamedTuple):
    box: Box
    probability: float | None
    outlined: bool


def parse_line(text: str) -> Line:
    words = text.replace(", ", " ").replace(";", " ").split()
    words = words if len(words) > 1 else text.split(",")
    class_id, *values = map(number, words)
    if len(values) < 4:
        raise ValueError("expected a class id, then the box's centre x, centre y, width and height")
    if not (class_id.is_integer() and 0 <= class_id < MAX_CLASSES):
        raise ValueError(f"{class_id:g} is not a class id")
    return Line(int(class_id), values, words[-1].isdecimal())


def keypoint_values(lines: Sequence[Line], has_settings: bool) -> int | None:
    """How many values follow the box as keypoints, in a set with no `kpt_shape`. None: they are polygons.

    Raises ValueError if they could be either. Ultralytics takes them for polygons if there is a data.yaml.
    """
    long = [line.values for line in lines if len(line.values) > 5]
    if len({len(values) for values in long}) != 1:
        return None  # Every object has the same number of keypoints.
    count = len(long[0]) - 4
    if count % 3 == 0 and all(flag in (0, 1, 2) for values in long for flag in values[6::3]):
        return count
    if has_settings or any(map(_cannot_start_with_box, long)):
        return None
    if all(map(_is_parallelogram, long)) if count == 4 else not any(map(_has_point_in_box, long)):
        return None
    raise ValueError(
        f"a line of {count + 5} numbers is ambiguous: it could be a box with keypoints, or a polygon. Put a "
        "data.yaml beside the labels, with `names`, and for keypoints `kpt_shape: [how many, 2 or 3]`"
    )


def _cannot_start_with_box(values: list[float]) -> bool:
    x1, y1, x2, y2 = geometry.from_centre(*values[:4])
    return min(values[2:4]) <= 0 or min(x1, y1) < -0.1 or max(x2, y2) > 1.1


def _is_parallelogram(values: list[float]) -> bool:
    """As a rotated box is, in fractions of the photo's sides."""
    x1, y1, x2, y2, x3, y3, x4, y4 = values
    return math.hypot(x1 + x3 - x2 - x4, y1 + y3 - y2 - y4) < 0.005


def _has_point_in_box(values: list[float]) -> bool:
    """A keypoint that is not visible lies at 0, 0."""
    x1, y1, x2, y2 = geometry.from_centre(*values[:4])
    points = zip(values[4::2], values[5::2], strict=False)
    return any(
        x == y == 0 or (x1 - 0.01 <= x <= x2 + 0.01 and y1 - 0.01 <= y <= y2 + 0.01) for x, y in points
    )


def shape_of(line: Line, keypoints: int | None) -> Shape:
    """A value left over at the end is a probability, or if it is a whole number a track id."""
    count = len(line.values)
    outlined = count > 5 and keypoints is None
    used = count - count % 2 if outlined else 4 if count <= 5 else 4 + (keypoints or 0)
    if count - used not in (0, 1):
        raise ValueError(f"`kpt_shape` calls for {used + 1} numbers in a line, not {count + 1}")
    corners = line.values[: used if outlined else 4]
    if max(corners) > 2:
        raise ValueError(
            "YOLO boxes are fractions of the photo's size, from 0 to 1, but these look like pixels"
        )
    box = geometry.around(corners) if outlined else geometry.from_centre(*corners)
    return Shape(box, line.values[-1] if count > used and not line.ends_whole else None, outlined)
