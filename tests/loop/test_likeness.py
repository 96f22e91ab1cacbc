"""Photos of 16 x 16 made-up features: noise, with a dish in some corner."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from partloop.data.labels import Answer
from partloop.loop.judging import Judge
from partloop.loop.likeness import Likeness, tiles_of
from partloop.loop.settings import checked_settings

SIZE = (160, 160)
LEFT, RIGHT = (0, 40, 80, 120), (100, 100, 160, 160)
FRIES, BURGER = 0, 1


def photo(random, *dishes):
    grid = random.normal(size=(16, 16, 24)).astype(np.float32)
    for channel, box in dishes:
        x1, y1, x2, y2 = np.array(box) // 10
        grid[y1:y2, x1:x2, channel] += 5
    return tiles_of(grid)


def meals(seed=0):
    """Twelve photos of fries, and 24 of burgers, of which the last four come with fries."""
    random = np.random.default_rng(seed)
    tiles = {f"fries{n}": photo(random, (FRIES, LEFT)) for n in range(12)}
    tiles |= {f"burger{n}": photo(random, (BURGER, LEFT), *[(FRIES, RIGHT)] * (n >= 20)) for n in range(24)}
    return tiles


def boxed(name, *workers):
    return [Answer(name, "fries", worker, (LEFT,), SIZE) for worker in workers]


@pytest.fixture
def judge():
    """The photos' summaries say nothing, so all that it sees is in their parts."""
    tiles = meals()
    settings = checked_settings({"categories": ["fries", "burger"]})
    summaries = np.random.default_rng(1).normal(size=(len(tiles), 24)).astype(np.float32)
    return Judge(
        settings, [*tiles], [(name, name.rstrip("0123456789")) for name in tiles], summaries, tiles, {}
    )


@pytest.fixture
def answers():
    return [answer for n in range(10) for answer in boxed(f"fries{n}", "a", "b")]


def test_a_side_dish_is_not_taken_for_a_negative(judge, answers):
    assumed = {
        name for name, category in judge.assumed_negatives(judge.merge(answers)) if category == "fries"
    }
    assert assumed == {f"burger{n}" for n in range(20)}


def test_a_box_on_another_dish_is_doubted_until_a_crowd_insists(judge, answers):
    def presence(*workers):
        return judge.merge([*answers, *boxed("burger0", *workers)]).verdicts["burger0", "fries"].presence

    assert presence("c") < 0.5 < presence(*"cdefgh")


@given(st.integers(0, 7), st.floats(0, 1))
def test_a_photo_is_not_scored_by_its_own_label(row, belief):
    tiles = meals(row)
    likeness = Likeness([*tiles, "unseen"], tiles)
    likeness.observe(answer for n in range(8) for answer in boxed(f"fries{n}", "a"))
    beliefs = np.where(np.arange(len(tiles) + 1) < 8, 1, np.nan)
    before = likeness.margins("fries", beliefs)
    beliefs[row] = belief
    assert likeness.margins("fries", beliefs)[row] == pytest.approx(before[row], rel=1e-4)
    assert np.isnan(before[-1]) and np.isnan(likeness.margins("burger", beliefs)).all()
