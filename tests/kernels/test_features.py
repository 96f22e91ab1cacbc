import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from partloop import PartloopError, _core
from partloop.reference import features as reference

pytestmark = pytest.mark.usefixtures("instruction_set")
seeds = st.integers(0, 2**32)


def noise(seed, height, width, shades=256):
    """Few shades make ties between colours and between orientations common."""
    values = np.random.default_rng(seed).integers(shades, size=(height, width, 3))
    return (values * (255 // (shades - 1))).astype(np.uint8)


@pytest.mark.parametrize("cell", [4, 8])
@given(seeds, st.integers(1, 90), st.integers(1, 150), st.sampled_from([2, 4, 256]))
@example(0, 1, 1, 256)
@example(0, 10, 10, 256)
@example(0, 20, 20, 256)
@example(0, 19, 1031, 256)
@example(0, 515, 21, 2)
def test_hog(cell, seed, height, width, shades):
    pixels = noise(seed, height, width, shades)
    expected, found = reference.hog(pixels, cell), _core.hog(pixels, cell)
    assert found.size == expected.size
    if expected.size:
        np.testing.assert_allclose(found, expected, atol=1e-4)


def test_every_gradient_of_8_bit_pixels_falls_in_the_right_bin():
    dy, dx = np.mgrid[-255:256, -255:256]
    # Only those near a border between bins can go wrong. Each gets a cell of its own.
    from_border = np.abs(np.degrees(np.arctan2(dy, dx)) % 20 - 10)
    dx, dy = dx[from_border < 0.02], dy[from_border < 0.02]
    pixels = np.zeros((24, 8 * len(dx) + 16, 3), np.uint8)
    x = 12 + 8 * np.arange(len(dx))
    for row, col, values in ((12, x + 1, dx), (12, x - 1, -dx), (13, x, dy), (11, x, -dy)):
        pixels[row, col, 0] = values.clip(0)
    np.testing.assert_allclose(_core.hog(pixels, 8), reference.hog(pixels, 8), atol=1e-4)


def test_a_flat_photo_has_zero_features_at_every_scale():
    for level in _core.pyramid(np.full((83, 117, 3), 201, np.uint8)):
        assert np.abs(level).max() < 0.01


def test_the_mirrored_photo_has_mirrored_features():
    # Without dx = 0, whose tie between two bins is broken to one side.
    pixels = noise(0, 40, 64, 256) // 4 * 2 + (np.arange(64) // 2 % 2).astype(np.uint8)[:, None]
    mirrored = _core.hog(pixels[:, ::-1].copy(), 8)
    np.testing.assert_allclose(mirrored[:, ::-1, _core.HOG_MIRROR], _core.hog(pixels, 8), atol=1e-4)


@given(seeds, st.integers(40, 130), st.integers(40, 170), st.integers(1, 6), st.integers(1, 3))
@example(0, 40, 40, 10, 1)
@example(0, 80, 161, 10, 2)
@example(0, 160, 163, 5, 1)
@example(0, 41, 700, 3, 1)
def test_pyramid(seed, height, width, interval, threads):
    pixels = noise(seed, height, width)
    expected, found = reference.pyramid(pixels, interval), _core.pyramid(pixels, interval, threads)
    assert [level.shape for level in found] == [level.shape for level in expected]
    for unresized in (0, interval):
        np.testing.assert_allclose(found[unresized], expected[unresized], atol=1e-4)
    # Resizing in float32 sends the odd gradient that is nearly tied to another bin.
    errors = np.concatenate([np.abs(a - b).max(axis=2).ravel() for a, b in zip(found, expected, strict=True)])
    assert np.mean(errors > 1e-3) < 0.05


@given(
    seeds,
    st.tuples(st.integers(1, 20), st.integers(1, 20), st.sampled_from([8, 16, 24, 64, 72])),
    st.tuples(st.floats(-6, 20), st.floats(-6, 20)),
    st.tuples(st.floats(0.5, 30), st.floats(0.5, 30)),
    st.tuples(st.integers(1, 9), st.integers(1, 9)),
)
def test_pooling(seed, shape, corner, sides, cells):
    grid = np.random.default_rng(seed).standard_normal(shape, np.float32)
    area = (*corner, *np.add(corner, sides))
    np.testing.assert_allclose(_core.pool(grid, area, *cells), reference.pool(grid, area, *cells), atol=1e-3)


def test_the_environment_chooses_the_instruction_set(instruction_set):
    show = [sys.executable, "-c", "from partloop import _core; print(_core.instruction_set())"]
    shown = subprocess.check_output(show, env={**os.environ, "PARTLOOP_ISA": instruction_set}, text=True)
    assert shown.strip() == instruction_set


def test_an_unknown_instruction_set_is_refused():
    with pytest.raises(PartloopError, match="mmx"):
        _core.use_instruction_set("mmx")
