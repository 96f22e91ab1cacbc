import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import log_softmax, softmax

from partloop import PartloopError, _context
from partloop.reference import mean_field as reference

FORMS = ["factored", "full sum", "sampled"]


@pytest.fixture(params=_context.instruction_sets(), scope="module", autouse=True)
def instruction_set(request):
    _context.use_instruction_set(request.param)
    yield
    _context.use_instruction_set(_context.instruction_sets()[-1])


class Case:
    """A random field on one photo, in float64."""

    def __init__(self, form, regions, classes, seed=0, width=32, iterations=2, samples=3, coupling=1.0):
        random = np.random.default_rng(seed)
        self.factored, self.iterations, self.temperature = form == "factored", iterations, 0.7
        shapes = [(15, 64), (65, 16)] if self.factored else [(5, width), (1, width)]
        self.weights = [random.normal(0, 0.3, shape) for shape in [(classes, width)] * 2 + shapes]
        self.weights[0 if self.factored else 3] *= coupling
        corners = random.uniform(0, 0.6, (regions, 2))
        self.boxes = np.hstack([corners, corners + random.uniform(0.05, 0.4, (regions, 2))])
        self.unary = random.normal(size=(regions, classes))
        self.noise = (
            random.gumbel(size=(regions, iterations, samples, classes)) if form == "sampled" else None
        )

    def problem(self, starts=None):
        starts = starts or [0, len(self.boxes)]
        given = self.weights, self.iterations, starts, self.boxes, self.unary, self.noise, self.temperature
        return _context.Problem(self.factored, *given)

    def expected(self, rows=slice(None)):
        given = self.weights, self.boxes[rows], self.unary[rows], self.iterations
        if self.factored:
            return reference.factored(*given)
        return reference.network(*given, None if self.noise is None else self.noise[rows], self.temperature)

    def pairwise(self):
        """g as an (i, j, k, l) table, straight from its definition."""
        own, other, first, output = self.weights
        inner = reference.geometry(self.boxes)[..., : len(first)] @ first
        if not self.factored:
            return np.maximum(inner[:, :, None, None] + own[:, None] + other, 0) @ output[0]
        gates = np.exp(np.maximum(inner, 0) @ output[:-1] + output[-1]) * (1 - np.eye(len(inner)))[..., None]
        gates = np.tile(gates / (1 + gates.sum(axis=1, keepdims=True)), own.shape[1] // 16)
        return 2 * np.einsum("kd,ijd,ld->ijkl", own, gates, other)


@given(st.sampled_from(FORMS), st.integers(0, 19), st.integers(1, 21), st.integers(1, 3), st.integers(0, 3))
def test_kernels_match_the_reference(form, regions, classes, widths, iterations):
    case = Case(form, regions, classes, seed=regions, width=16 * widths, iterations=iterations)
    np.testing.assert_allclose(case.problem().infer(), case.expected(), atol=2e-3, rtol=1e-3)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("regions", [1, 2, 18])
def test_gradients_match_finite_differences(form, regions):
    case = Case(form, regions, classes=7, coupling=0.5)
    case.unary /= regions
    random = np.random.default_rng(1)
    targets = random.uniform(size=case.unary.shape) * (np.arange(regions) != 1)[:, None]

    def loss():
        return -(targets * log_softmax(case.expected(), axis=1)).sum()

    value, of_unary, of_weights = case.problem().loss_and_gradient(targets)
    assert value == pytest.approx(loss(), rel=1e-4)
    for values, gradient in zip([case.unary, *case.weights], [of_unary, *of_weights], strict=True):
        for _ in range(4):
            direction = random.normal(size=values.shape)
            values += 1e-7 * direction
            above = loss()
            values -= 2e-7 * direction
            slope = (above - loss()) / 2e-7
            values += 1e-7 * direction
            assert (gradient * direction).sum() == pytest.approx(
                slope, abs=1e-5 + 1e-3 * float(np.linalg.norm(gradient))
            )


@pytest.mark.parametrize("form", ["factored", "full sum"])
def test_weakly_coupled_marginals_match_enumeration(form):
    regions, classes = 4, 3
    case = Case(form, regions, classes, iterations=20, coupling=0.1 if form == "factored" else 0.3)
    # Only a symmetric g is one joint distribution: the same rows on both sides, and no geometry.
    case.weights[1] = case.weights[0]
    case.weights[2][1:] = 0
    case.unary *= 0.5
    table, unary = case.pairwise(), case.unary * (1 if case.factored else regions - 1)
    marginals = np.zeros((regions, classes))
    for state in itertools.product(range(classes), repeat=regions):
        pairs = sum(table[i, j, state[i], state[j]] for i, j in itertools.combinations(range(regions), 2))
        marginals[range(regions), state] += np.exp(unary[range(regions), state].sum() + pairs)
    marginals /= marginals.sum(axis=1, keepdims=True)
    error = np.abs(softmax(case.problem().infer(), axis=1) - marginals).max()
    assert error < 0.1 * np.abs(softmax(unary, axis=1) - marginals).max()


def test_the_factored_update_is_the_exact_sum_over_classes():
    case = Case("factored", 6, 9, iterations=1)
    table = case.pairwise() * (1 - np.eye(6))[..., None, None]
    expected = case.unary + np.einsum("ijkl,jl->ik", table, softmax(case.unary, axis=1))
    np.testing.assert_allclose(case.problem().infer(), expected, atol=1e-4)


def test_more_samples_come_closer_to_the_full_sum():
    exact = Case("full sum", 5, 6).problem().infer()
    errors = []
    for samples in (4, 100, 2500):
        case = Case("sampled", 5, 6, samples=samples)
        case.temperature = 0.01
        errors.append(np.abs(case.problem().infer() - exact).mean())
    assert errors[0] > 2 * errors[1] > 4 * errors[2]
    assert errors[2] < 0.02


@pytest.mark.parametrize("form", FORMS)
def test_no_regions_one_and_five_hundred(form):
    case = Case(form, 501, 3, width=16, samples=1, iterations=1, coupling=0.1)
    scores = case.problem([0, 0, 1, 501]).infer(2)
    np.testing.assert_allclose(scores[:1], case.unary[:1], rtol=1e-6)
    np.testing.assert_allclose(scores[1:], case.expected(slice(1, None)), atol=5e-3, rtol=1e-3)


@pytest.mark.parametrize("form", FORMS)
def test_threads_change_nothing(form):
    case = Case(form, 60, 5)
    problem = case.problem(list(range(0, 61, 3)))
    one, three = (problem.loss_and_gradient(softmax(-case.unary, axis=1), threads) for threads in (1, 3))
    assert one[0] == three[0]
    assert all(map(np.array_equal, [one[1], *one[2]], [three[1], *three[2]]))


def test_bad_sizes_are_refused():
    with pytest.raises(PartloopError, match="up to 2000 regions"):
        Case("factored", 2001, 2).problem().infer()
    with pytest.raises(PartloopError, match="regions, not -1"):
        Case("factored", 4, 2).problem([0, 5, 4]).infer()
    with pytest.raises(PartloopError, match="multiple of 16"):
        Case("factored", 4, 2, width=20).problem().infer()
    case = Case("factored", 4, 2)
    case.boxes = case.boxes[1:]
    with pytest.raises(PartloopError, match="boxes must hold"):
        case.problem([0, 4])
