"""Turning any photo into a file that every browser and decoder shows alike, and that has no metadata."""

import hashlib
import io
import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from partloop.photos import photo_header, read_photo

_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")
_END, _COMMENT = 0xD9, 0xFE
_APPLICATION = range(0xE0, 0xF0)
_ABOUT_COLOUR = (b"JFIF\0", b"ICC_PROFILE\0", b"Adobe")
_PNG_PICTURE = b"IHDR PLTE IDAT IEND tRNS pHYs gAMA sRGB cHRM iCCP sBIT bKGD".split()
_PNG_DEPTH = 24
_BARE_WEBP = (b"WEBPVP8 ", b"WEBPVP8L")


@dataclass(frozen=True, slots=True)
class Cleaned:
    content: bytes
    suffix: str
    pixels: NDArray[np.uint8]

    @property
    def file(self) -> str:
        """The photo's identity, and its name on disk."""
        return hashlib.sha256(self.content).hexdigest()[:32] + self.suffix


def clean(content: bytes, longest: int | None = None) -> Cleaned:
    """Upright, without metadata and no longer than `longest`. Encodes only if it must. Raises PhotoError."""
    header = photo_header(content)
    # One more pixel than the limit, so that a photo that was decoded smaller is never taken for the original.
    pixels = read_photo(content, at_least=None if longest is None else longest + 1)
    if longest is not None and max(pixels.shape) > longest:
        smaller = Image.fromarray(pixels)
        smaller.thumbnail((longest, longest), Image.Resampling.LANCZOS)
        pixels = np.asarray(smaller)
    elif header.orientation == 1:
        if header.format == "JPEG":
            return Cleaned(_bare_jpeg(content), ".jpg", pixels)
        if header.format == "PNG" and content[_PNG_DEPTH] <= 8:  # Browsers do not stretch 16 bits as we do.
            return Cleaned(_bare_png(content), ".png", pixels)
        if header.format == "BMP" or content.startswith(_BARE_WEBP, 8):
            return Cleaned(content, f".{header.format.lower()}", pixels)
    encoded = io.BytesIO()
    if header.format == "PNG" or max(pixels.shape) > 65_500:  # JPEG's longest side
        Image.fromarray(pixels).save(encoded, "PNG")
        return Cleaned(encoded.getvalue(), ".png", pixels)
    Image.fromarray(pixels).save(encoded, "JPEG", quality=95, subsampling=0)
    return Cleaned(encoded.getvalue(), ".jpg", pixels)


def _bare_jpeg(jpeg: bytes) -> bytes:
    """The same compressed pixels, less EXIF, XMP, comments and whatever follows the picture."""
    kept: list[bytes] = []
    position = 0
    while marker := _MARKER.search(jpeg, position):
        kind, body = marker[0][1], marker.end()
        if kind == _END:
            return b"".join([*kept, jpeg[position:body]])
        end = body + int.from_bytes(jpeg[body : body + 2])
        private = (kind in _APPLICATION or kind == _COMMENT) and not jpeg.startswith(_ABOUT_COLOUR, body + 2)
        kept.append(jpeg[position : marker.start() if private else end])
        position = end
    return b"".join([*kept, jpeg[position:]])


def _bare_png(png: bytes) -> bytes:
    kept, position, kind = [png[:8]], 8, b""
    while position < len(png) and kind != b"IEND":
        end = position + 12 + int.from_bytes(png[position : position + 4])
        kind = png[position + 4 : position + 8]
        if kind in _PNG_PICTURE:
            kept.append(png[position:end])
        position = end
    return b"".join(kept)
