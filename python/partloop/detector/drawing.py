"""Pictures of detections."""

import zlib
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from partloop.detector.detections import Detections

if TYPE_CHECKING:
    from PIL.Image import Image

_COLOURS = ("#e6194b", "#2e8b57", "#4363d8", "#d2691e", "#911eb4", "#008080", "#c71585", "#6b6b00")


def _font_file() -> Path:
    """Matplotlib's DejaVu Sans, found without importing it. Pillow's own font has only ASCII."""
    spec = find_spec("matplotlib")
    assert spec and spec.origin
    return Path(spec.origin).parent / "mpl-data" / "fonts" / "ttf" / "DejaVuSans.ttf"


def draw(pixels: NDArray[np.uint8], detections: Detections) -> "Image":
    """The photo with each detection's box, parts, label and score."""
    from PIL import Image, ImageDraw, ImageFont

    picture = Image.fromarray(pixels)
    pen = ImageDraw.Draw(picture, "RGBA")
    line = max(2, round(max(picture.size) / 250))
    font = ImageFont.truetype(_font_file(), 6 * line)
    for row in reversed(range(len(detections))):
        label, box = detections.labels[row], detections.boxes[row].tolist()
        colour = _COLOURS[zlib.crc32(label.encode()) % len(_COLOURS)]
        for part in detections.parts[row] if detections.parts else ():
            pen.rectangle(part.tolist(), outline="#ffffff70", width=line // 2)
        pen.rectangle(box, outline=colour, width=line)
        text, corner = f" {label} {detections.scores[row]:.2f} ", (box[0], box[1] + line)
        _, _, right, bottom = pen.textbbox(corner, text, font)
        pen.rectangle((box[0], box[1], right, bottom + line), fill=colour)
        pen.text(corner, text, "white", font)
    return picture
