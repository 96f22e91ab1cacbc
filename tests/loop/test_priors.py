"""Photos of 16 x 16 made-up features: noise, with a dish in some corner."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from partloop.data.labels import Answer
from partloop.data.tasks import Response
from partloop.labelling.fusion import FusionOptions
from partloop.labelling.negatives import assumed_negatives
from partloop.labelling.patch_classifier import PatchClassifier, tiles_of
from partloop.labelling.priors import Priors
from partloop.loop.merge import merge

CATEGORIES = ("fries", "burger")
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
def priors():
    """The photos' embeddings say nothing, so all that it sees is in their patches."""
    tiles = meals()
    embeddings = np.random.default_rng(1).normal(size=(len(tiles), 24)).astype(np.float32)
    return Priors(
        CATEGORIES, [*tiles], [(name, name.rstrip("0123456789")) for name in tiles], embeddings, tiles
    )


@pytest.fixture
def answers():
    return [answer for n in range(10) for answer in boxed(f"fries{n}", "a", "b")]


def beliefs_of(answers, priors):
    return merge([*map(Response.of, answers)], FusionOptions(CATEGORIES), priors, {}).consensus.presence()


def negatives_for_fries(priors, presence):
    return {name for name, category in assumed_negatives(priors, presence, {}) if category == "fries"}


def test_a_side_dish_is_not_taken_for_a_negative(priors, answers):
    presence = priors.presence(answers, beliefs_of(answers, priors), {})
    assert negatives_for_fries(priors, presence) == {f"burger{n}" for n in range(20)}
    assert negatives_for_fries(priors, None) == {f"burger{n}" for n in range(24)}


def test_photos_that_look_like_a_category_are_not_its_negatives_before_any_answer():
    has_fries = np.isin(np.arange(80), [*range(20), 40, 41, 42])
    embeddings = np.random.default_rng(0).normal(size=(80, 30)).astype(np.float32)
    embeddings[:, :5] += 3 * has_fries[:, None]
    names = [str(row) for row in range(80)]
    priors = Priors(
        CATEGORIES, names, [(name, CATEGORIES[int(name) // 40]) for name in names], embeddings, {}
    )
    assumed = negatives_for_fries(priors, priors.presence([], {}, {}))
    assert assumed <= set(names[43:]) and len(assumed) >= 34


def test_a_box_on_another_dish_is_doubted_until_a_crowd_insists(priors, answers):
    def presence(*workers):
        return beliefs_of([*answers, *boxed("burger0", *workers)], priors)["burger0", "fries"]

    assert presence("c") < 0.5 < presence(*"cdefgh")


@given(st.integers(0, 7), st.floats(0, 1))
def test_a_photo_is_not_scored_by_its_own_label(row, belief):
    classifier, name = PatchClassifier(meals(row)), f"fries{row}"
    answers = [answer for n in range(8) for answer in boxed(f"fries{n}", "a")]
    beliefs = {(answer.image, "fries"): 1.0 for answer in answers}
    before = classifier.scores(answers, beliefs)
    after = classifier.scores(answers, beliefs | {(name, "fries"): belief})
    assert after["fries"][name] == pytest.approx(before["fries"][name], rel=1e-4)
    assert list(before) == ["fries"]
