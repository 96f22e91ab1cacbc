"""The mean of a grid of features under boxes, which are given as shares of the photo."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Float32s = NDArray[np.float32]


def as_shares(boxes: ArrayLike, size: tuple[int, int]) -> Float32s:
    shares: Float32s = np.clip(
        np.array(boxes, np.float32).reshape(-1, 4) / np.array(size * 2, np.float32), 0, 1
    )
    return shares


def cell_weights(grid: Float32s, boxes: Float32s) -> Float32s:
    """For each box, the share of it that lies in each cell: (boxes, rows * cols)."""
    rows, cols = grid.shape[:2]

    def coverage(low: Float32s, high: Float32s, cells: int) -> Float32s:
        edges = np.arange(cells, dtype=np.float32)
        shares = np.maximum(np.minimum(high * cells, edges + 1) - np.maximum(low * cells, edges), 0)
        normalised: Float32s = shares / np.maximum(shares.sum(axis=1, keepdims=True), 1e-9)
        return normalised

    x1, y1, x2, y2 = boxes.T[..., None]
    cells = coverage(y1, y2, rows)[:, :, None] * coverage(x1, x2, cols)[:, None]
    return cells.reshape(-1, rows * cols)


def means_under(grid: Float32s, boxes: Float32s) -> Float32s:
    return cell_weights(grid, boxes) @ grid.reshape(-1, grid.shape[2])
