import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.signal import correlate as scipy_correlate

from partloop import PartloopError, _core
from partloop.reference import scoring as reference

pytestmark = pytest.mark.usefixtures("instruction_set")
seeds = st.integers(0, 2**32)
sides = st.integers(1, 70)
filter_sizes = st.lists(st.tuples(st.integers(1, 15), st.integers(1, 15)), min_size=1, max_size=9)


def test_the_reference_correlates_as_scipy_does():
    random = np.random.default_rng(0)
    features, weights = (random.standard_normal(shape, np.float32) for shape in ((9, 14, 5), (3, 4, 5)))
    expected = scipy_correlate(features, weights, "valid")[..., 0]
    np.testing.assert_allclose(reference.correlate(features, [weights])[0], expected, atol=1e-4)


@pytest.mark.parametrize("direct", [False, True])
@given(seeds, sides, sides, st.sampled_from([1, 3, 8, 31, 32, 64, 70]), filter_sizes)
@example(0, 1, 1, 1, [(1, 1), (2, 1)])
@example(0, 5, 40, 32, [(6, 6), (5, 40)])
@example(0, 66, 70, 8, [(64, 64), (17, 33), (1, 1)])
@example(0, 31, 45, 32, [(6, 6)] * 49)
def test_correlation(direct, seed, rows, cols, channels, sizes):
    random = np.random.default_rng(seed)
    features = random.standard_normal((rows, cols, channels), np.float32)
    filters = [random.standard_normal((*size, channels), np.float32) for size in sizes]
    filters = [weights / np.linalg.norm(weights) for weights in filters]
    pairs = zip(
        _core.correlate(features, filters, direct), reference.correlate(features, filters), strict=True
    )
    for found, expected in pairs:
        assert found.shape == expected.shape
        # Rounding errors add up most in a map of one cell, whose slots are all alike.
        rounding = 5e-5 if direct else 5e-3 * max(1, abs(features).max())
        np.testing.assert_allclose(found, expected, atol=rounding)


def test_rounding_on_hog_stays_within_what_the_search_allows_for():
    random = np.random.default_rng(0)
    features = _core.hog(random.integers(256, size=(200, 200, 3), dtype=np.uint8), 4)
    filters = [weights / np.linalg.norm(weights) for weights in random.standard_normal((8, 6, 6, 32), "f")]
    found, expected = _core.correlate(features, filters), reference.correlate(features, filters)
    np.testing.assert_allclose(found, expected, atol=2e-3)


@pytest.mark.parametrize("pattern", [np.ones(16), np.resize([1, -1], 16), np.resize([1, 1, -1, -1], 16)])
def test_the_strongest_features_do_not_overflow_the_integers(pattern):
    features = np.repeat(np.outer(pattern, pattern)[..., None], 32, axis=2).astype(np.float32)
    weights = features[:6, :6] / np.sqrt(6 * 6 * 32, dtype=np.float32)
    np.testing.assert_allclose(
        _core.correlate(features, [weights]), reference.correlate(features, [weights]), rtol=1e-3, atol=2e-3
    )


def every_move(responses, deformation, reach):
    """The score of each placement (the last two axes) for each anchor (the first two)."""
    a_x, b_x, a_y, b_y = deformation
    anchor_y, anchor_x, y, x = np.indices(responses.shape * 2, sparse=True)
    dx, dy = anchor_x - x, anchor_y - y
    scores = responses - (a_x * dx**2 + b_x * dx + a_y * dy**2 + b_y * dy)
    return np.where((abs(dx) <= reach) & (abs(dy) <= reach), scores, -np.inf)


@given(
    seeds, st.integers(1, 12), st.integers(1, 40), st.integers(0, 8), st.sampled_from([1e-3, 0.1, 1, 1000])
)
@example(0, 1, 1, 4, 0.1)
@example(0, 1, 33, 4, 0.1)
@example(0, 17, 1, 4, 0.1)
def test_distance_transform_by_brute_force(seed, rows, cols, reach, stiffness):
    random = np.random.default_rng(seed)
    responses = random.standard_normal((rows, cols), np.float32)
    deformation = (stiffness * random.uniform((0, -1, 0, -1), 1)).tolist()
    moves = every_move(responses, deformation, reach)
    expected = pytest.approx(moves.max(axis=(2, 3)), abs=1e-5, rel=1e-5)

    scores, across, down = _core.distance_transform(responses, deformation, reach)
    y, x = np.indices(responses.shape)
    assert scores == expected
    assert moves[y, x, y + down, x + across] == expected

    assert reference.distance_transform(responses, deformation, reach) == expected
    places = np.vectorize(lambda x, y: reference.best_placement(responses, deformation, reach, x, y))(x, y)
    assert moves[y, x, places[1], places[0]] == expected


@pytest.mark.parametrize("seed", range(4))
def test_the_solver_reaches_the_optimum_that_scipy_finds(seed):
    random = np.random.default_rng(seed)
    count, length = 40, 8 * (1 + seed)
    labels = random.choice([-1.0, 1.0], count)
    # The solver stores a head in 8 bits, which these survive.
    heads = (random.normal(15 * labels[:, None], 50, (count, length)).round().clip(-127, 127)) / 127
    heads[:, 0] = 1
    # The second of the tail's weights would be negative if it could.
    tails = np.column_stack([np.ones(count), -labels * random.random(count), random.normal(size=count)])
    costs, centre, lower = random.uniform(0.05, 2, count), [0, 0.1, 0.3], [-1e9, 0.01, -5]
    signed, middle = labels[:, None] * np.hstack([heads, tails]), np.r_[np.zeros(length), centre]

    def objective(weights):
        return ((weights - middle) ** 2).sum() / 2 + costs @ np.maximum(0, 1 - signed @ weights) ** 2

    # The primal as a quadratic programme, over the weights and one slack for each example.
    size, margins = len(middle), np.hstack([signed, np.eye(count)])
    theirs = minimize(
        lambda z: (
            ((z[:size] - middle) ** 2).sum() / 2 + costs @ z[size:] ** 2,
            np.r_[z[:size] - middle, 2 * costs * z[size:]],
        ),
        np.r_[middle, np.full(count, 3.0)],
        jac=True,
        method="SLSQP",
        bounds=[(None, None)] * (length + 1) + [(bound, None) for bound in [*lower[1:], *[0] * count]],
        constraints={"type": "ineq", "fun": lambda z: margins @ z - 1, "jac": lambda z: margins},
        options={"maxiter": 500, "ftol": 1e-10},
    ).x[:size]
    ours = np.array(_core.solve_svm(heads, tails, labels, costs, centre, lower, 1e-5))
    assert ours[length + 1] == pytest.approx(0.01)
    assert objective(ours) == pytest.approx(objective(theirs), rel=1e-3)
    assert ours == pytest.approx(theirs, abs=0.02)


@pytest.mark.parametrize(
    "call",
    [
        lambda: _core.hog(np.zeros((0, 9, 3), np.uint8), 8),
        lambda: _core.hog(np.zeros((9, 9, 3)), 8),
        lambda: _core.hog(np.zeros((9, 9, 3), np.uint8), 0),
        lambda: _core.pyramid(np.zeros((9, 9, 2), np.uint8)),
        lambda: _core.pyramid(np.zeros((9, 9, 3), np.uint8), 0),
        lambda: _core.correlate(np.zeros((9, 9)), [np.zeros((1, 1, 1))]),
        lambda: _core.correlate(np.zeros((9, 9, 8)), [np.zeros((1, 1, 9))]),
        lambda: _core.correlate(np.zeros((9, 9, 8)), [np.zeros((0, 1, 8))]),
        lambda: _core.distance_transform(np.zeros(3), [1, 0, 1, 0]),
        lambda: _core.distance_transform(np.zeros((3, 3)), [1, 0, 1, 0], -1),
        lambda: _core.pool(np.full((3, 3, 8), np.nan), [0, 0, 1, 1], 1, 1),
        lambda: _core.pool(np.zeros((3, 3, 8)), [0, 0, np.nan, 1], 1, 1),
        lambda: _core.solve_svm(np.zeros((2, 8)), np.zeros((1, 1)), [1], [1], [0], [0]),
    ],
)
def test_bad_arguments_raise(call):
    with pytest.raises(PartloopError):
        call()
