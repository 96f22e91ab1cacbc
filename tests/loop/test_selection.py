import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from partloop.selection.strategies import STRATEGIES, Pool


def choose(name, count, margins, presence=None, seed=0):
    presence = np.full(len(margins), 0.5) if presence is None else np.array(presence)
    return STRATEGIES[name](Pool(np.array(margins), presence), count, np.random.default_rng(seed)).tolist()


@pytest.mark.parametrize("name", STRATEGIES)
@given(size=st.integers(0, 30), count=st.integers(0, 40), seed=st.integers(0, 99), trained=st.booleans())
def test_every_strategy_gives_distinct_rows_that_a_seed_fixes(name, size, count, seed, trained):
    random = np.random.default_rng(seed)
    margins = random.normal(size=size) if trained else np.full(size, np.nan)
    pool = margins, random.uniform(0.1, 1, size)
    chosen = choose(name, count, *pool, seed=seed)
    assert len(set(chosen)) == len(chosen) == min(size, count)
    assert set(chosen) <= set(range(size))
    assert chosen == choose(name, count, *pool, seed=seed)


def test_near_and_far_measure_from_the_threshold_on_both_sides():
    margins = [-2.0, 0.2, np.nan, -0.1, 1.0]
    assert choose("near", 2, margins) == [3, 1]
    assert choose("far", 2, margins) == [0, 4]


def test_auto_takes_the_likeliest_first_and_skips_the_hopeless():
    assert choose("auto", 4, [1.0, -1.0, -1.0, -1.0], [0.8, 0.9, 0.2, 0.01]) == [1, 0, 2]
