import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from partloop.consensus import merge_answers
from partloop.consensus.groups import match, median
from partloop.data.labels import Answer

BIG, FAR, SPECK = (0, 0, 50, 50), (60, 60, 90, 90), (0, 0, 7, 7)


def merged(method, *drawn):
    answers = [Answer("A", "", str(worker), tuple(boxes), (100, 100)) for worker, boxes in enumerate(drawn)]
    return sorted(found.box for found in merge_answers(answers, method).verdicts["A", ""].objects)


def test_the_paper_takes_the_mean_of_each_answers_largest_box():
    assert merged("paper", [FAR, BIG], [(10, 20, 70, 80)], []) == [(5, 10, 60, 65)]


def test_the_paper_needs_more_than_half_for_no_object():
    assert merged("paper", [BIG], []) == [BIG]
    assert merged("paper", [BIG], [], []) == []


def test_the_paper_drops_tiny_boxes_before_it_counts():
    assert merged("paper", [BIG], [SPECK], [SPECK], []) == [BIG]
    assert merged("paper", [BIG], [SPECK], [SPECK], [], []) == []
    assert merged("paper", [SPECK]) == []


def test_majority_takes_the_median_of_each_cluster_that_most_drew():
    assert merged("majority", [BIG, FAR], [(2, 2, 52, 52), FAR], [(10, 10, 58, 58), SPECK]) == [
        (2, 2, 52, 52),
        FAR,
    ]


def test_mean_shift_ends_at_the_mean_of_the_boxes_within_reach():
    assert merged("mean-shift", [BIG], [(1, 1, 51, 51)], [(8, 8, 58, 58)], [FAR]) == [(3, 3, 53, 53)]


@pytest.mark.parametrize("method", ["majority", "mean-shift", "auto"])
def test_objects_that_overlap_stay_apart(method):
    assert merged(method, *[[BIG, (10, 0, 60, 50)]] * 3) == [BIG, (10, 0, 60, 50)]


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4), st.integers(0, 3)), max_size=20))
def test_matching_is_the_greedy_one(links):
    chosen = []
    for index in sorted(range(len(links)), key=lambda index: -links[index][2]):
        if all(links[index][0] != links[other][0] and links[index][1] != links[other][1] for other in chosen):
            chosen.append(index)
    left, right, merit = np.array(links, dtype=np.intp).reshape(-1, 3).T
    assert sorted(match(left, right, merit * 1.0)) == sorted(chosen)


@given(st.lists(st.tuples(st.integers(0, 3), st.floats(-9, 9)), min_size=1, max_size=20))
def test_medians_are_numpys(rows):
    names, group = np.unique([name for name, _ in rows], return_inverse=True)
    values = np.array([[value] for _, value in rows])
    expected = [np.median(values[group == index]) for index in range(len(names))]
    assert median(group, values, len(names))[:, 0] == pytest.approx(expected)
