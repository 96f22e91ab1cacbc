"""Finding copies of a photo, at a cost that hardly depends on how many photos are known.

A fingerprint is a tiny thumbnail. The signs of its lowest DCT coefficients make a hash, whose bands are
looked up in tables (multi-index hashing; Norouzi, Punjani and Fleet, CVPR 2012). The few photos found
that way are then compared by their thumbnails.
"""

import base64
import heapq
import sys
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

_DETAIL = 640
"""The longest side at which two photos' pixels are compared."""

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


def _distances(
    one: NDArray[np.float64], many: NDArray[np.float64], spots_matter: bool
) -> NDArray[np.float64]:
    """The RMS difference of thumbnails, brightness and contrast aside. Infinite where they are unlike."""
    rows = np.concatenate([one[None], many]).reshape(len(many) + 1, -1)
    mean, spread = rows.mean(axis=1), rows.std(axis=1)
    rows = (rows - mean[:, None]) / np.maximum(spread, 10)[:, None]
    difference = np.abs(rows[1:] - rows[0])
    typical = np.sqrt(np.mean(difference**2, axis=1))
    spot = difference.max(axis=1) > np.maximum(0.4, 6 * typical)
    alike = (np.abs(mean[1:] - mean[0]) <= max(spread[0], 4)) & (typical <= 0.25) & ~(spot & spots_matter)
    return np.where(alike, typical, np.inf)


def differ_in_a_spot(first: NDArray[np.uint8], second: NDArray[np.uint8]) -> bool:
    """Whether two look-alikes differ far more in one small place than elsewhere, as when an object moved.

    Resizing, compression and a change of brightness differ a little all over, and do not count.
    """
    height, width, _ = min(first.shape, second.shape)
    scale = min(0.25, _DETAIL / max(height, width))
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    a, b = (
        np.asarray(Image.fromarray(pixels).resize(size, Image.Resampling.BILINEAR), np.float32)
        for pixels in (first, second)
    )
    a, b = a - a.mean(), b - b.mean()
    difference = np.abs(a - b * (a.std() + 1) / (b.std() + 1)).max(axis=2)
    return bool(difference.max() > max(12, 4 * np.percentile(difference, 98)))


class DuplicateIndex(Generic[T]):
    """Maps photos to values, and finds them again from a resized, recompressed or lightly edited copy.

    With `spots_matter`, a difference in one spot makes another photo. Among a user's own photos such a spot
    may be an object that moved before a fixed camera; on the web it is more often a watermark.
    With `exhaustive`, no look-alike is left out, and the cost grows with their number.
    """

    def __init__(self, spots_matter: bool, *, exhaustive: bool = False) -> None:
        self._most = sys.maxsize if exhaustive else _MOST_CANDIDATES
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
            table[band] = (table.get(band, ()) + alone)[: self._most]

    def find(self, fingerprint: str) -> T | None:
        """The value of the closest photo that looks like a copy, or None."""
        return next(iter(self.find_all(fingerprint)), None)

    def find_all(self, fingerprint: str) -> list[T]:
        """The values of the look-alikes, the closest first: up to 32, unless `exhaustive`."""
        thumbnail = _thumbnail(fingerprint)
        code = _hash(thumbnail)
        near = {
            ((code ^ other_code).bit_count(), other)
            for table, band in zip(self._tables, _bands(code), strict=True)
            for probe in _PROBES
            for other_code, other in table.get(band ^ probe, ())
        }
        others = [
            other for bits_apart, other in heapq.nsmallest(self._most, near) if bits_apart <= _MOST_BITS_APART
        ]
        if fingerprint in self._values and fingerprint not in others:
            others.append(fingerprint)
        if not others:
            return []
        distances = _distances(
            thumbnail, np.stack([_thumbnail(other) for other in others]), self._spots_matter
        )
        return [self._values[others[row]] for row in np.argsort(distances) if np.isfinite(distances[row])]
