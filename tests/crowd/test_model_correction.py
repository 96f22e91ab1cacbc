import numpy as np
import pytest

from partloop.crowd.model.candidates import Candidates, objection
from partloop.crowd.model.correction import correct
from partloop.data.proposals import Proposals

WHOLE, PART, OTHER = (0.1, 0.1, 0.6, 0.6), (0.2, 0.2, 0.3, 0.3), (0.7, 0.7, 0.9, 0.9)


def candidates(*photos):
    """A photo is the log-odds of a whole, its part and something else. Each has a look of its own."""
    random, proposals = np.random.default_rng(0), []
    for odds in photos:
        looks = np.eye(8)[[1, 2, 3] if max(odds[:2]) > -4 else [4, 5, 3]] + 0.1 * random.normal(size=(3, 8))
        proposals.append(Proposals(*(np.float32(values) for values in ([WHOLE, PART, OTHER], looks, odds))))
    return Candidates.of(proposals, np.zeros((1, 8), np.float32))


def accepted(found):
    return [
        [tuple(box) for box in boxes[probabilities >= 0.5].round(2).tolist()]
        for boxes, probabilities in found
    ]


def test_a_weak_box_counts_only_under_its_own_keyword():
    found = correct(candidates(*[(-1.8, -6, -6)] * 3), [0], np.array([1, 0, np.nan]), None)
    assert accepted(found) == [[WHOLE], [], []]
    assert [len(boxes) for boxes, _ in found] == [1, 1, 1], "a doubtful region is not called background"


def test_a_part_is_dropped_and_a_second_object_is_kept():
    assert accepted(correct(candidates((0, -0.2, -0.4)), [0], np.ones(1), None)) == [[WHOLE, OTHER]]


def test_clear_photos_correct_the_others():
    mistakes = [(-1.3, -1.0, -6), (-6, -6, -1.5)]
    assert accepted(correct(candidates(*mistakes), [0], np.ones(2), None)) == [[PART], [OTHER]]
    photos = candidates(*mistakes, *[(-0.3, -2, -4), (-6, -6, -4)] * 20)
    assert accepted(correct(photos, [0], np.ones(42), None))[:2] == [[WHOLE], []]


@pytest.mark.parametrize(
    ("own", "other", "unsorted", "reason"),
    [
        (10, 2, 0, ""),
        (1, 0, 0, "1 of the 20 photos of that keyword"),
        (10, 9, 0, "also in 9 of the 20 others"),
        (None, None, 2, ""),
        (None, None, 1, "1 of 20 photos"),
    ],
)
def test_the_model_is_trusted_where_it_agrees_with_the_keyword(own, other, unsorted, reason):
    groups = {np.nan: unsorted} if own is None else {1: own, 0: other}
    odds = np.concatenate([np.where(np.arange(20) < found, 0, -5) for found in groups.values()])
    said = objection(odds, np.repeat([*groups], 20))
    assert reason in said and bool(said) == bool(reason)
