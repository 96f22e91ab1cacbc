"""Finding copies of a photo, at a cost that hardly depends on how many photos are known.

A fingerprint is a tiny thumbnail. The signs of its lowest DCT coefficients make a hash, whose bands are
looked up in tables (multi-index hashing; Norouzi, Punjani and Fleet, CVPR 2012). The few photos found
that way are then compared by their thumbnails.
"""

import base64
import heapq
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray
from PIL import Image

T = TypeVar("T")

_SIDE = 16
_BANDS, _BAND_BITS = 6, 21
_PROBES = [0, *(1 << bit for bit in range(_BAND_BITS))]
_MOST_BITS_APART = 26
_MOST_CANDIDATES = 32
"""Bounds the work for frames from a fixed camera, which all share one hash."""

_COSINES = np.cos(np.pi * np.outer(np.arange(_SIDE), np.arange(_SIDE) + 0.5) / _SIDE)
_LOWEST = np.argsort(np.hypot(*np.indices((_SIDE, _SIDE))).ravel(), kind="stable")[1:][: _BANDS * _BAND_BITS]
_NOISE = 8.0
"""A coefficient must pass this to count as positive, so that noise does not flip those that are zero."""


def fingerprint(pixels: NDArray[np.uint8]) -> str:
    """A 16x16 RGB thumbnail, as text. It finds look-alikes, and never proves two photos the same."""
    thumbnail = Image.fromarray(pixels).resize((_SIDE, _SIDE), Image.Resampling.BILINEAR)
    return base64.b64encode(thumbnail.tobytes()).decode()


def _thumbnail(fingerprint: str) -> NDArray[np.float64]:
    return np.frombuffer(base64.b64decode(fingerprint), np.uint8).reshape(_SIDE, _SIDE, 3).astype(np.float64)


def _hash(thumbnail: NDArray[np.float64]) -> int:
    spectrum = _COSINES @ (thumbnail @ (0.299, 0.587, 0.114)) @ _COSINES.T
    return int.from_bytes(np.packbits(spectrum.ravel()[_LOWEST] > _NOISE, bitorder="little"), "little")


def _bands(code: int) -> list[int]:
    return [code >> band * _BAND_BITS & (1 << _BAND_BITS) - 1 for band in range(_BANDS)]


def _alike(a: NDArray[np.float64], b: NDArray[np.float64], spots_matter: bool) -> bool:
    """Whether they differ only a little all over, once brightness and contrast are set aside."""
    if abs(a.mean() - b.mean()) > max(a.std(), 4):
        return False
    difference = np.abs((a - a.mean()) / max(a.std(), 10) - (b - b.mean()) / max(b.std(), 10))
    typical = np.sqrt(np.mean(difference**2))
    spot = difference.max() > max(0.4, 6 * typical)
    return bool(typical <= 0.25 and not (spot and spots_matter))


class DuplicateIndex(Generic[T]):
    """Maps photos to values, and finds them again from a resized, recompressed or lightly edited copy.

    With `spots_matter`, a difference in one spot makes another photo. Among a user's own photos such a spot
    may be an object that moved before a fixed camera; on the web it is more often a watermark.
    """

    def __init__(self, spots_matter: bool) -> None:
        self._spots_matter = spots_matter
        self._values: dict[str, T] = {}
        self._tables: list[dict[int, tuple[tuple[int, str], ...]]] = [{} for _ in range(_BANDS)]

    def add(self, fingerprint: str, value: T) -> None:
        """Files `value` under the fingerprint, unless that very fingerprint is already filed."""
        if fingerprint in self._values:
            return
        self._values[fingerprint] = value
        code = _hash(_thumbnail(fingerprint))
        alone = ((code, fingerprint),)
        for table, band in zip(self._tables, _bands(code), strict=True):
            table[band] = (table.get(band, ()) + alone)[:_MOST_CANDIDATES]

    def find(self, fingerprint: str) -> T | None:
        """The value of the closest photo that looks like a copy, or None."""
        if fingerprint in self._values:
            return self._values[fingerprint]
        thumbnail = _thumbnail(fingerprint)
        code = _hash(thumbnail)
        near = {
            ((code ^ other_code).bit_count(), other)
            for table, band in zip(self._tables, _bands(code), strict=True)
            for probe in _PROBES
            for other_code, other in table.get(band ^ probe, ())
        }
        for bits_apart, other in heapq.nsmallest(_MOST_CANDIDATES, near):
            if bits_apart <= _MOST_BITS_APART and _alike(thumbnail, _thumbnail(other), self._spots_matter):
                return self._values[other]
        return None
