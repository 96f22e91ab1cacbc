"""Pictures of detections."""

import math
import zlib
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from partloop.detector.detections import Detection, Detections

if TYPE_CHECKING:
    from PIL.Image import Image

_COLOURS = ("#e6194b", "#2e8b57", "#4363d8", "#d2691e", "#911eb4", "#008080", "#c71585", "#6b6b00")
Area = tuple[int, int, int, int]


def _font_file() -> Path:
    """Matplotlib's DejaVu Sans, found without importing it. Pillow's own font has only ASCII."""
    spec = find_spec("matplotlib")
    assert spec and spec.origin
    return Path(spec.origin).parent / "mpl-data" / "fonts" / "ttf" / "DejaVuSans.ttf"


def draw(pixels: NDArray[np.uint8], detections: Detections) -> "Image":
    """The photo with each detection's box, parts, label and probability."""
    from PIL import Image, ImageDraw, ImageFont

    picture = Image.fromarray(pixels)
    pen = ImageDraw.Draw(picture, "RGBA")
    line = max(2, round(max(picture.size) / 250))
    font = ImageFont.truetype(_font_file(), 6 * line)
    rows = list(detections)
    for parts in detections.parts:
        for part in parts:
            pen.rectangle(part.tolist(), outline="#ffffff70", width=line // 2)
    for found in reversed(rows):
        pen.rectangle(found.box, outline=_colour(found.label), width=line)
    # Captions come last, so that no box crosses one, and the best detection has the first choice of place.
    taken: list[Area] = []
    for found in rows:
        text = f" {_caption(found)} "
        size = math.ceil(font.getlength(text)), sum(font.getmetrics())
        if area := _free_area(found.box, size, picture.size, taken):
            taken.append(area)
            pen.rectangle((*area[:2], area[2] - 1, area[3] - 1), fill=_colour(found.label))
            pen.text(area[:2], text, "white", font)
    return picture


def _colour(label: str) -> str:
    return _COLOURS[zlib.crc32(label.encode()) % len(_COLOURS)]


def _caption(found: Detection) -> str:
    if math.isnan(found.probability):
        return f"{found.label} score {found.score:.2f}"
    return f"{found.label} {found.probability:.0%}"


def _free_area(
    box: tuple[float, ...], size: tuple[int, int], frame: tuple[int, int], taken: list[Area]
) -> Area | None:
    """A place in the frame, on the box's edge, that no other caption has. A crowded box may have none."""
    (x1, y1, x2, y2), (width, height) = map(round, box), size
    for top in (y1, y1 - height, *range(y1 + height, y2 + 1, height)):
        for left in (x1, x2 - width):
            x, y = max(0, min(left, frame[0] - width)), max(0, min(top, frame[1] - height))
            if not any(x < c and a < x + width and y < d and b < y + height for a, b, c, d in taken):
                return x, y, x + width, y + height
    return None
