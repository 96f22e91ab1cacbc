"""Pictures of detections."""

import colorsys
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import NDArray

from partloop.detector.fonts import legible_name, open_font

if TYPE_CHECKING:
    from PIL.Image import Image
    from PIL.ImageFont import FreeTypeFont

Area = tuple[int, int, int, int]
Colour = tuple[int, ...]
_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2
_SMALLEST_FONT = 10


class Drawable(Protocol):
    """What `draw` needs of `Detections`."""

    @property
    def class_ids(self) -> NDArray[np.int64]: ...
    @property
    def parts(self) -> Sequence[NDArray[np.float32]]: ...
    def __iter__(self) -> Iterator[tuple[str, float, float, tuple[float, ...]]]: ...


def draw(pixels: NDArray[np.uint8], detections: Drawable) -> "Image":
    """A new image of RGB `pixels` with each detection's box, parts, label and probability."""
    from PIL import Image, ImageDraw

    picture = Image.fromarray(pixels)
    pen = ImageDraw.Draw(picture, "RGBA")
    line = max(2, round(max(picture.size) / 250))
    rows = list(zip(detections, detections.class_ids.tolist(), strict=True))
    for parts in detections.parts:
        for part in parts:
            pen.rectangle(part.tolist(), outline="#ffffff70", width=line // 2)
    for (*_, box), class_id in reversed(rows):
        pen.rectangle(box, outline=colour_of(class_id), width=line)
    # Captions come last, so that no box crosses one, and the best detection has the first choice of place.
    taken: list[Area] = []
    for (label, score, probability, box), class_id in rows:
        value = f"score {score:.2f}" if math.isnan(probability) else f"{probability:.0%}"
        text, font = _fit(*legible_name(label, class_id), value, 6 * line, picture.width)
        size = math.ceil(font.getlength(text)), sum(font.getmetrics())
        if area := _free_area(box, size, picture.size, taken):
            taken.append(area)
            colour = colour_of(class_id)
            pen.rectangle((*area[:2], area[2] - 1, area[3] - 1), fill=colour)
            pen.text(area[:2], text, _text_colour(colour), font)
    return picture


def colour_of(class_id: int) -> Colour:
    """A category's RGB colour. Steps of the golden ratio keep hues apart, and brightness varies too."""
    brightness = (0.95, 0.6, 0.8)[class_id // 5 % 3]
    return tuple(
        round(255 * part) for part in colorsys.hsv_to_rgb(class_id * _GOLDEN_RATIO % 1, 0.9, brightness)
    )


def _text_colour(background: Colour) -> str:
    """Black or white, whichever has the higher contrast ratio by WCAG's formula."""
    luminance = np.dot((np.array(background) / 255) ** 2.2, (0.2126, 0.7152, 0.0722))
    return "black" if luminance > 0.179 else "white"


def _fit(name: str, file: Path, value: str, size: int, width: int) -> tuple[str, "FreeTypeFont"]:
    """A caption no wider than `width`: in a smaller font if need be, and then with the name cut short."""
    text = f" {name} {value} "
    if (length := open_font(file, size).getlength(text)) > width:
        size = max(_SMALLEST_FONT, int(size * width / length) - 1)
    font = open_font(file, size)
    while name and font.getlength(text) > width:
        name = name[:-1]
        text = f" {name}... {value} "
    return text, font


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
