"""Turning any photo into a file that every browser and decoder shows alike, and that gives nothing away."""

import io
import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from partloop.photos import read_photo

_JPEG, _PNG = b"\xff\xd8", b"\x89PNG"
_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")
_END, _COMMENT = 0xD9, 0xFE
_APPLICATION = range(0xE0, 0xF0)
_ABOUT_COLOUR = (b"JFIF\0", b"ICC_PROFILE\0", b"Adobe")
_HARMLESS_IN_PNG = {"dpi", "aspect", "gamma", "srgb", "chromaticity", "interlace"}


@dataclass(frozen=True, slots=True)
class Cleaned:
    content: bytes
    suffix: str
    pixels: NDArray[np.uint8]


def clean(content: bytes) -> Cleaned:
    """Upright, at full size and without metadata. Encodes again only if it must. Raises PhotoError."""
    pixels = read_photo(content)
    if content.startswith((_JPEG, _PNG)):
        with Image.open(io.BytesIO(content)) as image:
            upright = image.getexif().get(ExifTags.Base.Orientation, 1) == 1
            plain = upright and image.mode in ("RGB", "L")
            if plain and content.startswith(_JPEG):
                return Cleaned(_without_metadata(content), ".jpg", pixels)
            if plain and image.info.keys() <= _HARMLESS_IN_PNG:
                return Cleaned(content, ".png", pixels)
    encoded = io.BytesIO()
    if content.startswith(_PNG) or max(pixels.shape) > 65_500:  # JPEG's longest side
        Image.fromarray(pixels).save(encoded, "PNG")
        return Cleaned(encoded.getvalue(), ".png", pixels)
    Image.fromarray(pixels).save(encoded, "JPEG", quality=95, subsampling=0)
    return Cleaned(encoded.getvalue(), ".jpg", pixels)


def _without_metadata(jpeg: bytes) -> bytes:
    """The same compressed pixels, less EXIF, XMP, comments and whatever follows the picture."""
    kept, position = [], 0
    while marker := _MARKER.search(jpeg, position):
        kind, body = marker[0][1], marker.end()
        if kind == _END:
            return b"".join([*kept, jpeg[position:body]])
        end = body + int.from_bytes(jpeg[body : body + 2])
        private = (kind in _APPLICATION or kind == _COMMENT) and not jpeg.startswith(_ABOUT_COLOUR, body + 2)
        kept.append(jpeg[position : marker.start() if private else end])
        position = end
    return b"".join([*kept, jpeg[position:]])
