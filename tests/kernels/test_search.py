"""Whole detection with random models, against the reference."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from partloop import _core
from partloop.detector import Model
from partloop.reference import detection as reference

pytestmark = pytest.mark.usefixtures("instruction_set")


def random_category(random, interval):
    # As in real models, parts have one size.
    height, width = random.integers(1, 5, 2)

    def weights(rows, cols):
        return random.normal(0, 1 / np.sqrt(rows * cols), (rows, cols, 32))

    def part(rows, cols):
        x, y = random.integers((2 * cols - width + 1, 2 * rows - height + 1))
        return _core.Part(weights(height, width), x, y, random.uniform((0, -0.05, 0, -0.05), 0.1))

    def component():
        size = random.integers((max(height, 2), max(width, 2)), 9)
        parts = [part(*size) for _ in range(random.integers(4))]
        # Without it, boxes often cover exactly half of one another, and rounding decides which stay.
        regression = random.normal(0, 0.03, 4 * (2 * len(parts) + 3))
        root = weights(*size)
        root[..., 31] = -0.1
        return _core.Component(root, parts, random.normal(0, 0.1), random.normal(0, 0.1, 4), regression)

    components = [component() for _ in range(random.choice([1, 1, 2, 3]))]
    return _core.Category("thing", components, 0, interval, *random.integers(0, 6, 2))


@pytest.fixture
def same_levels(monkeypatch):
    """Both search the core's pyramid, so that a near tie in a gradient's bin does not move a score."""
    monkeypatch.setattr(reference, "pyramid", _core.pyramid)


def test_exact_detection(same_levels):
    @given(st.integers(0, 2**32), st.integers(40, 130), st.integers(40, 130), st.integers(1, 3))
    @example(1, 40, 40, 2)
    @example(2, 41, 333, 1)
    def agree(seed, height, width, interval):
        random = np.random.default_rng(seed)
        category = random_category(random, interval)
        pixels = random.integers(256, size=(height, width, 3), dtype=np.uint8)
        # The reference keeps one component a position and the core keeps all, so only the best must agree.
        top = 4 if len(category.components) == 1 else 1
        found = Model(_core.Detector([category])).detect(pixels, exact=True, threads=1 + seed % 3, top=top)
        boxes, scores = reference.detect(pixels, category, found.scores.min() - 1e-4 if found else -np.inf)
        assert found.scores == pytest.approx(scores[:top], abs=1e-4)
        assert found.boxes == pytest.approx(boxes[:top], abs=0.01)

    agree()


@given(st.integers(0, 2**32), st.integers(40, 250), st.integers(40, 250))
def test_the_default_finds_the_best_window_of_any_model_with_its_exact_score(seed, height, width):
    random = np.random.default_rng(seed)
    model = Model(_core.Detector([random_category(random, 3)]))
    pixels = random.integers(256, size=(height, width, 3), dtype=np.uint8)
    exact, default = (model.detect(pixels, exact=exact, top=1, threads=1) for exact in (True, False))
    assert default.scores == pytest.approx(exact.scores, abs=0.02)
