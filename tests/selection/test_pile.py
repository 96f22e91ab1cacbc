import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from partloop.selection.by_name import search_by_name
from partloop.selection.pile import Labelled, Pile
from partloop.selection.short_list import by_margin, likeliest

RARE = 30


@pytest.fixture(scope="module")
def pile():
    """3,000 photos of 100 kinds, the first 30 of one kind, and then 200 frames of one scene of that kind."""
    random = np.random.default_rng(0)
    embeddings = np.repeat(random.normal(size=(100, 300)), RARE, axis=0) + 1.2 * random.normal(
        size=(3000, 300)
    )
    frames = embeddings[0] + 0.2 * random.normal(size=(200, 300))
    return Pile(np.r_[embeddings, frames].astype(np.float16))


def labels(pile, positives, negatives=()):
    return Labelled(
        pile.vectors[[*positives, *negatives]], np.r_[np.ones(len(positives)), np.zeros(len(negatives))]
    )


def without(pile, rows):
    return ~np.isin(np.arange(len(pile)), rows)


def test_examples_find_their_kind_and_one_frame_of_a_scene(pile):
    free = without(pile, [1, 2, 3])
    chosen = likeliest(pile, pile.rank(labels(pile, [1, 2, 3]), free), free, 20, None)
    assert (chosen < RARE).sum() >= 19
    assert ((chosen >= 3000) | (chosen == 0)).sum() <= 1


def test_a_scene_that_was_taken_earlier_is_hardly_taken_again(pile):
    free = without(pile, [3000, 1, 2])
    chosen = likeliest(pile, pile.rank(labels(pile, [3000, 1, 2]), free), free, 20, None)
    assert (chosen >= 3000).sum() <= 1


def test_a_short_list_keeps_the_best_of_the_full_ranking(pile):
    known, free = labels(pile, [40, 41], [70, 100]), without(pile, [40, 41, 70, 100])
    assert pile.rank(known, free, 200)[0][:20].tolist() == pile.rank(known, free)[0][:20].tolist()


def test_a_name_finds_a_rare_kind_after_scoring_few_photos(pile):
    scored = []

    def score(rows):
        scored.extend(rows.tolist())
        return np.where(rows // RARE == 7, 0.0, -5.0)

    cover = pile.representatives(200, np.random.default_rng(0))
    rows, _ = search_by_name(pile, score, cover, labels(pile, []), without(pile, []))
    assert set(rows[:RARE] // RARE) == {7}
    assert len(scored) == len(set(scored)) < 300


def test_near_and_far_match_a_sort_of_every_margin(pile):
    known, free = labels(pile, [40, 41], [70, 100]), without(pile, [40, 41, 70, 100])
    rows = np.flatnonzero(free)
    margins = pile.scan(known)[rows] - 0.5
    assert by_margin(pile, known, free, 6, near=True).tolist() == rows[np.argsort(abs(margins))[:6]].tolist()
    assert set(by_margin(pile, known, free, 6, near=False)) == set(
        rows[np.argsort(margins)[[0, 1, 2, -3, -2, -1]]]
    )


@given(st.lists(st.tuples(st.integers(0, 2), st.booleans()), min_size=1, max_size=12), st.integers(1, 15))
def test_any_pile_gives_distinct_free_photos(photos, count):
    """Also when the photos are all alike, or fewer than are wanted."""
    kinds, free = map(np.array, zip(*photos, strict=True))
    pile, random = Pile(np.eye(3)[kinds]), np.random.default_rng(0)
    known, cover = labels(pile, [0]), pile.representatives(2, random)
    by_name = search_by_name(pile, lambda rows: -1.0 * kinds[rows], cover, labels(pile, []), free)
    for chosen in (
        likeliest(pile, pile.rank(known, free), free, count, random),
        likeliest(pile, by_name, free, count, None),
        by_margin(pile, known, free, count, near=True),
        by_margin(pile, known, free, count, near=False),
    ):
        assert len(chosen) == len(set(chosen)) == min(count, free.sum())
        assert free[chosen].all()
