"""The one decoder, safe to call from many threads. Every photo comes out upright, as 8-bit RGB."""

import hashlib
import io
import math
import os
import re
import stat
import time
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from partloop.errors import PartloopError

MAX_PIXELS = 250_000_000
MAX_BYTES = 1 << 30
PHOTO_SUFFIXES = frozenset(
    f".{suffix}"
    for suffix in "jpg jpeg jpe jfif png webp tif tiff heic heif hif avif bmp gif".split()  # noqa: SIM905
)
_OUTLIERS = (0.1, 99.9)
_OTHER_BYTE_ORDER = {"RGB;16B": "RGB;16L", "RGB;16L": "RGB;16B", "RGB;16N": "RGB;16B"}
_COARSEST_TICK_SECONDS = 2  # FAT's.

Source = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes]
"""An encoded photo: its path, its bytes, or a file open for binary reading."""
AnyPhoto = Source | Image.Image | NDArray[np.uint8]

# Naming the decoders keeps Pillow's other parsers unused, loads only the one that is needed, and
# lets MAX_PIXELS apply without changing the limit of a program that embeds us.
_WEB_DECODERS = (
    (rb"\xff\xd8\xff", "PIL.JpegImagePlugin", "JpegImageFile"),
    (rb"\x89PNG", "PIL.PngImagePlugin", "PngImageFile"),
    (rb"RIFF....WEBP", "PIL.WebPImagePlugin", "WebPImageFile"),
    (rb"GIF8", "PIL.GifImagePlugin", "GifImageFile"),
)
_DECODERS = (
    *_WEB_DECODERS,
    (rb"II[*+]\0|MM\0[*+]", "PIL.TiffImagePlugin", "TiffImageFile"),
    (rb"....ftyp(avi[fs]|mif1.{4,16}avif)", "PIL.AvifImagePlugin", "AvifImageFile"),
    (rb"....ftyp(he[iv][cxms]|mif1|msf1)", "pillow_heif", "HeifImageFile"),
    (rb"BM", "PIL.BmpImagePlugin", "BmpImageFile"),
)
_TO_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


# Cameras often write faulty EXIF, of which only the orientation matters here.
warnings.filterwarnings("ignore", "Tag data larger|(Possibly c|C)orrupt EXIF|Metadata Warning", module="PIL")


class PhotoError(PartloopError):
    """A photo that cannot be read. The message names it."""


class Header(NamedTuple):
    """A photo's upright size, its EXIF orientation (1 to 8) and Pillow's name for its format."""

    width: int
    height: int
    orientation: int
    format: str


def read_photo(source: AnyPhoto, *, at_least: int | None = None) -> NDArray[np.uint8]:
    """A photo's upright (height, width, 3) RGB pixels. What is transparent becomes white.

    Args:
        source: A path, a file's bytes, an open binary file or a PIL image, which all give the same pixels;
            or an array that already holds such pixels.
        at_least: Lets a JPEG be decoded at 1/2, 1/4 or 1/8 of its size, with a long side of at least this.

    Raises:
        PhotoError: It is missing, damaged, over the limits, or none of those kinds.
    """
    if isinstance(source, np.ndarray):
        if source.dtype != np.uint8 or source.ndim != 3 or source.shape[2] != 3 or not source.size:
            raise PhotoError(f"pixels must be (height, width, 3) uint8, not {source.shape} {source.dtype}")
        return source
    if isinstance(source, Image.Image):
        with _errors_naming(getattr(source, "filename", None)):
            return _upright_pixels(_within_limit(source))
    if not isinstance(source, str | os.PathLike):
        with _errors_naming(getattr(source, "name", None)):
            source = _content(source)  # A pipe can be read only once.
    with _opened(source) as stored:
        if at_least and stored.format == "JPEG":
            scale = at_least / max(stored.size)
            stored.draft("RGB", (math.ceil(stored.width * scale), math.ceil(stored.height * scale)))
        is_deep = stored.mode == "RGB" and _deep_colour_mode(stored) is not None
        pixels = _upright_pixels(stored)
    if is_deep and _is_narrow(pixels, 255):
        return _stretched(pixels * np.float32(256) + _low_bytes(source), 65535)
    return pixels


def encoded_bytes(source: Any) -> bytes:
    """The content of an open file or a buffer, to be decoded more than once. Raises PhotoError."""
    with _errors_naming(getattr(source, "name", None)):
        return _content(source)


def is_web_photo(content: bytes) -> bool:
    """Whether the bytes start as a JPEG, PNG, WebP or GIF. No decoder is run."""
    return any(re.match(signature, content, re.DOTALL) for signature, _, _ in _WEB_DECODERS)


def photo_header(source: Source) -> Header:
    """Reads the header alone. Raises PhotoError as `read_photo` does."""
    with _opened(source) as image:
        orientation = _orientation(image)
        # Pillow turns a TIFF by itself.
        sideways = orientation >= 5 and image.format != "TIFF"
        width, height = image.size[::-1] if sideways else image.size
        return Header(width, height, orientation, image.format or "")


def photo_size(source: Source) -> tuple[int, int]:
    """The upright (width, height), without decoding the pixels."""
    return photo_header(source)[:2]


def content_hash(path: str | os.PathLike[str]) -> str:
    """The SHA-256 of a file, in hexadecimal. A file that has not changed is read once in a process.

    Raises:
        OSError: The file cannot be read.
    """
    status = Path(path).stat()
    # A second write within one tick of the file system's clock would leave the times as they are.
    if time.time() - status.st_ctime < _COARSEST_TICK_SECONDS or not stat.S_ISREG(status.st_mode):
        return _sha256(path)
    version = (status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return _memoised_sha256(os.fspath(path), version)


def _sha256(path: str | os.PathLike[str]) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@lru_cache(maxsize=1 << 17)
def _memoised_sha256(path: str, version: tuple[int, ...]) -> str:
    return _sha256(path)


def is_photo_name(name: str) -> bool:
    return not name.startswith(".") and name[name.rfind(".") :].lower() in PHOTO_SUFFIXES


def find_photos(paths: Iterable[str | os.PathLike[str]] | str | os.PathLike[str]) -> list[Path]:
    """The files among `paths`, and the photos at any depth in the folders, sorted within each folder.

    A path that is not a folder is returned as it is, so that reading it reports what is wrong.
    """
    found: list[Path] = []
    for path in map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths):
        if path.is_dir():
            found += (folder / name for folder, names in walk(path) for name in names if is_photo_name(name))
        elif not is_stray(path.name):
            found.append(path)
    return list(dict.fromkeys(found))


def is_stray(name: str) -> bool:
    """Whether an operating system or a file server left this file or folder behind."""
    litter = (".ds_store", "thumbs.db", "desktop.ini", "__macosx", "@eadir", "$recycle.bin")
    return name.startswith("._") or name.lower() in litter


def walk(root: Path) -> Iterator[tuple[Path, list[str]]]:
    """Each folder with its files' names, sorted, without what is hidden or stray. Links are followed once."""

    def visible(names: list[str]) -> list[str]:
        return sorted(name for name in names if not name.startswith(".") and not is_stray(name))

    seen = set()
    for folder, folders, names in os.walk(root, followlinks=True):
        real = os.path.realpath(folder)
        if real in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = visible(folders)
        yield Path(folder), visible(names)


@contextmanager
def _errors_naming(path: object) -> Iterator[None]:
    """Turns a decoder's errors into a PhotoError that names `path`, if it is one."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # Decoders meet damaged files with errors of every type.
        name = os.fspath(path) if path and isinstance(path, str | os.PathLike) else "the photo"
        reason = getattr(error, "strerror", None) or str(error).strip() or "it is damaged"
        raise PhotoError(f"cannot read {name}: {reason}") from error


@contextmanager
def _opened(source: Source) -> Iterator[Image.Image]:
    if isinstance(source, str | os.PathLike):
        with _errors_naming(source), Path(source).open("rb") as file:
            yield _parse_header(file)
    else:
        with _errors_naming(getattr(source, "name", None)):
            yield _parse_header(io.BytesIO(_content(source)))


def _content(source: bytes | bytearray | memoryview | IO[bytes]) -> bytes:
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source)
    if isinstance(source, io.TextIOBase):
        raise TypeError('it is open as text; open it with mode "rb"')
    if not hasattr(source, "read"):
        raise TypeError(
            f"give a path, bytes, an open file, a PIL image or an array, not {type(source).__name__}"
        )
    with suppress(AttributeError, OSError):  # A pipe or a download cannot be rewound.
        source.seek(0)
    content = bytearray()
    while len(content) <= MAX_BYTES and (chunk := source.read(1 << 20)):
        content += chunk
    return bytes(content)


def _parse_header(file: IO[bytes]) -> Image.Image:
    if file.seek(0, os.SEEK_END) > MAX_BYTES:
        raise ValueError(f"it is larger than the limit of {MAX_BYTES >> 30} GB")
    file.seek(0)
    start = file.read(32)
    file.seek(0)
    for signature, module, decoder in _DECODERS:
        if re.match(signature, start, re.DOTALL):
            try:
                image_class = getattr(import_module(module), decoder)
            except ModuleNotFoundError:  # Users may remove pillow-heif for its licence.
                raise ValueError(f"its decoder is not installed: pip install {module}") from None
            return _within_limit(image_class(file))
    raise ValueError("it is not a JPEG, PNG, WebP, TIFF, HEIC, AVIF, BMP or GIF" if start else "it is empty")


def _within_limit(image: Image.Image) -> Image.Image:
    if not image.width * image.height:
        raise ValueError("it has no pixels")
    if image.width * image.height > MAX_PIXELS:
        raise ValueError(
            f"{image.width}x{image.height} is over the limit of {MAX_PIXELS // 10**6} million pixels"
        )
    return image


def _upright_pixels(stored: Image.Image) -> NDArray[np.uint8]:
    # Pillow turns a TIFF by itself.
    turn = None if stored.format == "TIFF" else _TO_UPRIGHT.get(_orientation(stored))
    image = _as_rgb(stored)
    return np.array(image if turn is None else image.transpose(turn))


def _orientation(image: Image.Image) -> int:
    try:
        # The base method, because PNG's own decodes the whole photo.
        orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
    except Exception:  # Viewers show a photo with damaged EXIF as it is stored.
        return 1
    return int(orientation) if orientation in _TO_UPRIGHT else 1


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        image = _as_8_bits(image)
    if image.has_transparency_data:
        front = image.convert("RGBA")
        image = Image.new("RGB", image.size, "white")
        image.paste(front, mask=front)
    return image if image.mode == "RGB" else image.convert("RGB")


def _as_8_bits(image: Image.Image) -> Image.Image:
    """Scales deep grey, which Pillow's own conversion clips to white."""
    values = np.nan_to_num(np.asarray(image)).astype(np.float32)
    peak = float(values.max())
    ranges = {"F": (1, 255, 65535), "I": (255, 65535)}.get(image.mode, (65535,))
    return Image.fromarray(_stretched(values, next((top for top in ranges if peak <= top), peak)))


def _is_narrow(values: NDArray[Any], white: float) -> bool:
    low, high = np.percentile(values, _OUTLIERS)
    return bool(high - low < white / 4)


def _stretched(values: NDArray[Any], white: float) -> NDArray[np.uint8]:
    """Thermal, depth and microscope cameras use a narrow band of the range, so such a band is stretched."""
    black = 0.0
    if white != 255 and _is_narrow(values, white):
        low, high = np.percentile(values, _OUTLIERS)
        margin = max(8 * (high - low), white / 256)  # Dead and hot pixels lie beyond it.
        band = values[(values >= low - margin) & (values <= high + margin)]
        if np.ptp(band) > 0:
            black, white = float(band.min()), float(band.max())
    scaled: NDArray[np.float32] = (values - black) * np.float32(255 / (white - black))
    return scaled.clip(0, 255).round().astype(np.uint8)


def _deep_colour_mode(image: Any) -> str | None:
    """The raw mode of an unread 48-bit PNG or TIFF, of which Pillow keeps only each sample's high byte."""
    arguments = image.tile[0].args if image.format in ("PNG", "TIFF") and image.tile else None
    mode = arguments[0] if isinstance(arguments, tuple) else arguments
    return str(mode) if mode in _OTHER_BYTE_ORDER else None


def _low_bytes(source: Source) -> NDArray[np.uint8]:
    """Decoded in the other byte order, a 48-bit photo gives the bytes that Pillow drops."""
    with _opened(source) as stored:
        image: Any = stored
        mode = _OTHER_BYTE_ORDER[str(_deep_colour_mode(image))]
        image.tile = [
            tile._replace(args=(mode, *tile.args[1:]) if isinstance(tile.args, tuple) else mode)
            for tile in image.tile
        ]
        return _upright_pixels(image)
