"""Which parts of a photo the backbone sees, and at which resolutions, as in detect/views.cpp."""

import numpy as np

from partloop import _core
from partloop._core import GRID_CONSTANTS
from partloop.export.tracing import (
    FLOAT,
    Operand,
    Tensor,
    arange,
    concat,
    constant,
    nonzero,
    op,
    stack,
    where,
)

# A view's row starts with its x1, y1, x2 and y2, and those of its core.
CORE, PATCHES, GROUP = 4, 8, 9
_LEVELS = 16  # Of tiles, each at half the scale of the last: enough for any photo.
_TOLERANCE = GRID_CONSTANTS["scale_tolerance"]


def plan_views(
    neck: _core.Neck, tiling: tuple[float, float, float], group: int, width: Tensor, height: Tensor
) -> Tensor:
    """A row for each view of a group of categories: the whole photo, it again if it is small, and tiles."""
    side, across = op("Sqrt", width * height), np.sqrt(np.float32(neck.patches))

    def whole(patches: Operand) -> Tensor:
        box: list[Operand] = [0, 0, width, height]
        return stack([constant(value, FLOAT) for value in (*box, *box, patches, group)])

    small = _patches_of(width, height, constant(np.float32(neck.min_photo_pixels) / across))
    is_small = stack([constant(True), side * _TOLERANCE < neck.min_photo_pixels])
    wholes = stack([whole(neck.patches), whole(small)])[is_small]

    learnt_patch, tile_patches, overlap_patches = tiling
    finest = max(learnt_patch, GRID_CONSTANTS["max_patches_per_pixel"] ** -0.5)
    patches = constant(finest * 2.0 ** np.arange(_LEVELS))
    overlaps = patches * overlap_patches
    needed = (patches * _TOLERANCE < side / across).to(FLOAT)
    rows, cols = (
        op("Ceil", (length - overlaps) / (patches * tile_patches - overlaps)).at_least(1)
        for length in (height, width)
    )
    has_row, has_col = (arange(counts.reduce("Max")) < (counts * needed)[:, None] for counts in (rows, cols))
    tiles = nonzero(has_row[:, :, None] & has_col[:, None])
    level = tiles[0]
    y1, y2, core_y1, core_y2 = _spans(height, rows[level], overlaps[level], tiles[1].to(FLOAT))
    x1, x2, core_x1, core_x2 = _spans(width, cols[level], overlaps[level], tiles[2].to(FLOAT))
    about = [_patches_of(x2 - x1, y2 - y1, patches[level]), x1 * 0 + group]
    return concat([wholes, stack([x1, y1, x2, y2, core_x1, core_y1, core_x2, core_y2, *about], 1)])


def _patches_of(width: Tensor, height: Tensor, patch: Tensor) -> Tensor:
    return op("Floor", width / patch * height / patch + 0.5).at_least(1)


def _spans(length: Tensor, count: Tensor, overlap: Tensor, index: Tensor) -> tuple[Tensor, ...]:
    """Where each tile, and its core, starts and ends along one axis."""
    step, margin = (length - overlap) / count, GRID_CONSTANTS["core_margin"] * overlap
    start, has_next = op("Floor", index * step), index + 1 < count
    end = where(has_next, op("Ceil", (index + 1) * step + overlap).at_most(length), length)
    return start, end, where(index > 0, start + margin, 0), where(has_next, end - margin, length)
