"""Each kernel on one thread: NumPy, every instruction set, and the share of the CPU's peak."""

import numpy as np
from benchmarks.detector_tools import best_time, cyclist, instruction_set, ms, ratio, table, voc_model
from threadpoolctl import threadpool_limits

from partloop import _core
from partloop.reference import features, scoring

# Steps of the plain algorithm. A pixel: three gradients and their sizes, nine projections and four votes.
# A cell: 27 channels scaled, clipped and added under four norms.
HOG_PIXEL, HOG_CELL = 3 * 4 + 9 * 2 + 4, 27 * 4 * 3
# Nine moves along each axis, each a subtraction and a maximum.
TRANSFORM_CELL = 2 * 9 * 2


def peak():
    """Multiply-adds a second in BLAS's best float32 matrix product: a little under the CPU's limit."""
    squares = (np.ones((side, side), np.float32) for side in (768, 1536))
    return max(len(square) ** 3 / best_time(np.matmul, square, square) for square in squares)


def hog_steps(levels, cell):
    return sum(level.size // 32 * (cell * cell * HOG_PIXEL + HOG_CELL) for level in levels)


def cases():
    """A name, a count of steps, the reference, the core's function, and their arguments."""
    pixels = cyclist()
    for cell in (4, 8):
        steps = hog_steps([_core.hog(pixels, cell)], cell)
        yield f"HOG, 500x375, {cell}-pixel cells", steps, features.hog, _core.hog, (pixels, cell)
    levels = _core.pyramid(pixels)
    steps = hog_steps(levels[:10], 4) + hog_steps(levels[10:], 8)
    yield "Pyramid, 500x375, 43 levels", steps, features.pyramid, _core.pyramid, (pixels,)

    parts = [part for component in voc_model().category("bicycle").components for part in component.parts]
    cells, filters = _core.hog(cyclist((1000, 750)), 4), [part.filter for part in parts]
    responses = _core.correlate(cells, filters)
    steps = sum(plane.size * weights.size for plane, weights in zip(responses, filters, strict=True))
    for name, core in (
        ("direct", lambda *given: _core.correlate(*given, True)),
        ("in tiles", _core.correlate),
    ):
        yield (
            f"Correlation {name}, 248x186 cells, 48 filters",
            steps,
            scoring.correlate,
            core,
            (cells, filters),
        )

    yield (
        "Distance transform, one of those responses",
        responses[0].size * TRANSFORM_CELL,
        scoring.distance_transform,
        lambda *given: _core.distance_transform(*given, recover_moves=False),
        (np.ascontiguousarray(responses[0]), parts[0].deformation),
    )
    grid = np.ones((40, 40, 64), np.float32)
    steps = grid.size + 6 * grid[0].size
    yield "Pooling, 40x40x64 into 6x6", steps, features.pool, _core.pool, (grid, (0.5, 0.5, 39.5, 39.5), 6, 6)


def rows(limit):
    for name, steps, reference, core, arguments in cases():
        times = [best_time(reference, *arguments)]
        for target in _core.instruction_sets():
            with instruction_set(target):
                times.append(best_time(core, *arguments))
        yield name, *map(ms, times), ratio(times[0], times[-1]), f"{steps / times[-1] / limit:.0%}"


def main():
    with threadpool_limits(1):
        limit = peak()
        table(
            f"Milliseconds on one thread, called from Python. The peak is {limit / 1e9:.0f} G "
            "multiply-adds a second, in a BLAS matrix product. The share counts the steps of the plain "
            "algorithm (and no resizing), so a kernel that needs fewer can pass 100%.",
            ["Kernel", "NumPy", *_core.instruction_sets(), "Against NumPy", "Share of peak"],
            rows(limit),
        )


if __name__ == "__main__":
    main()
