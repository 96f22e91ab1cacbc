import numpy as np
import pytest

from tiny_owlvit import tiny_owlvit  # noqa: F401


@pytest.fixture(scope="session")
def picture():
    """A red disc and a blue bar on a gradient, 210 by 140."""
    y, x = np.mgrid[:140, :210]
    pixels = np.stack([x, y + 50, 220 - x // 2], axis=-1).astype(np.uint8)
    pixels[(x - 60) ** 2 + (y - 70) ** 2 < 1600] = (220, 30, 30)
    pixels[30:55, 120:195] = (20, 40, 200)
    return pixels
