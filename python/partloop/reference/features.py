"""Resizing, HOG, the pyramid, and the pooling of a backbone's grid. Arrays are (rows, columns, channels)."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from partloop.data.boxes import Box, Floats

Cells = NDArray[np.float32]
CHANNELS = 32
CELL = 8
_ANGLES = np.radians(20 * np.arange(9))
_COSINES, _SINES = np.cos(_ANGLES).round(4), np.sin(_ANGLES).round(4)


def _nearest(value: float) -> int:
    return math.floor(value + 0.5)


def resize(image: ArrayLike, scale: float) -> Floats:
    """Shrinks by area averaging. The sums run in the original's order, to match it bit for bit."""
    result = np.asarray(image, np.float64)
    for _ in range(2):
        result = _shrink_rows(result, _nearest(len(result) * scale)).swapaxes(0, 1)
    return result


def _shrink_rows(image: Floats, count: int) -> Floats:
    ratio, share = len(image) / count, count / len(image)
    low = np.arange(count) * ratio
    high = low + ratio
    result = np.zeros((count, *image.shape[1:]))
    for step in range(-1, math.ceil(ratio) + 1):
        row = np.ceil(low) + step
        overlap = np.minimum(high, row + 1) - np.maximum(low, row)
        if (overlap > 1e-3).any():
            weight = np.where(overlap > 1e-3, overlap * share, 0)
            result += weight[:, None, None] * image.take(row.astype(int), axis=0, mode="clip")
    return result


def hog(image: ArrayLike, cell: int) -> Cells:
    """Felzenszwalb's 31 channels and the truncation channel, without the outer ring of cells."""
    pixels = np.asarray(image, np.float64)
    rows, cols = (_nearest(side / cell) for side in pixels.shape[:2])
    if min(rows, cols) < 3:
        return np.zeros((max(rows - 2, 0), max(cols - 2, 0), CHANNELS), np.float32)
    return _normalise(_histograms(pixels, rows, cols, cell))


def _histograms(pixels: Floats, rows: int, cols: int, cell: int) -> Floats:
    dx, dy = pixels[1:-1, 2:] - pixels[1:-1, :-2], pixels[2:, 1:-1] - pixels[:-2, 1:-1]
    strongest = (dx * dx + dy * dy).argmax(axis=2)[..., None]
    dx, dy = np.take_along_axis(dx, strongest, 2), np.take_along_axis(dy, strongest, 2)
    along = dx * _COSINES + dy * _SINES
    line = np.abs(along).argmax(axis=2)[..., None]
    bins = line + 9 * (np.take_along_axis(along, line, 2) < 0)

    y, x = np.arange(1, rows * cell - 1), np.arange(1, cols * cell - 1)
    voters = np.ix_(np.minimum(y, len(dx)) - 1, np.minimum(x, dx.shape[1]) - 1)
    bins, magnitudes = bins[..., 0][voters], np.sqrt(dx * dx + dy * dy)[..., 0][voters]
    # One more cell on every side takes the votes that fall outside.
    (top, down), (left, right) = (np.divmod((at + 0.5) / cell + 0.5, 1) for at in (y, x))
    first = (top.astype(int)[:, None] * (cols + 2) + left.astype(int)) * 18 + bins
    votes = np.zeros((rows + 2) * (cols + 2) * 18)
    for below, row_share in enumerate((1 - down, down)):
        for beside, col_share in enumerate((1 - right, right)):
            where = first + (below * (cols + 2) + beside) * 18
            shares = magnitudes * row_share[:, None] * col_share
            votes += np.bincount(where.ravel(), shares.ravel(), len(votes))
    return votes.reshape(rows + 2, cols + 2, 18)[1:-1, 1:-1]


def _normalise(signed: Floats) -> Cells:
    unsigned = signed[..., :9] + signed[..., 9:]
    energy = (unsigned**2).sum(axis=2)
    blocks = 1 / np.sqrt(energy[:-1, :-1] + energy[1:, :-1] + energy[:-1, 1:] + energy[1:, 1:] + 1e-4)
    inner = np.concatenate([signed, unsigned], axis=2)[1:-1, 1:-1]
    features = np.zeros((*inner.shape[:2], CHANNELS), np.float32)
    for index, norm in enumerate((blocks[1:, 1:], blocks[:-1, 1:], blocks[1:, :-1], blocks[:-1, :-1])):
        clipped = np.minimum(inner * norm[..., None], 0.2)
        features[..., :27] += 0.5 * clipped
        features[..., 27 + index] = 0.2357 * clipped[..., :18].sum(axis=2)
    return features


def pyramid(image: ArrayLike, interval: int = 10) -> list[Cells]:
    """Unpadded levels. Level l has the scale 2^(1 - l / interval); the first octave has half-size cells."""
    pixels = np.asarray(image, np.float64)
    step = 2 ** (1 / interval)
    count = interval + 1 + math.floor(interval * math.log2(min(pixels.shape[:2]) / (5 * CELL)))
    levels = {}
    for first in range(min(interval, count)):
        scaled = resize(pixels, 1 / step**first)
        levels[first] = hog(scaled, CELL // 2)
        for level in range(first + interval, count, interval):
            levels[level] = hog(scaled, CELL)
            scaled = resize(scaled, 0.5)
    return [levels[level] for level in range(count)]


def pool(grid: Cells, area: Box, rows: int, cols: int) -> Cells:
    """The mean features in equal cells of `area`, which is in patches. Outside the grid is zero."""
    down = _coverage(area[1], area[3], rows, grid.shape[0])
    across = _coverage(area[0], area[2], cols, grid.shape[1])
    return across @ np.tensordot(down, grid, 1)


def _coverage(start: float, end: float, cells: int, patches: int) -> Cells:
    edges, patch = np.linspace(start, end, cells + 1)[:, None], np.arange(patches)
    overlaps = np.minimum(edges[1:], patch + 1) - np.maximum(edges[:-1], patch)
    return np.asarray(overlaps.clip(0) * cells / (end - start), np.float32)
