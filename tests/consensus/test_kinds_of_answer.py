"""Answers with no box, models' answers and the owner's, under every method."""

from dataclasses import replace

import pytest

from partloop.consensus import METHODS, Evidence, merge_answers
from partloop.data.labels import Answer
from partloop.errors import PartloopError

pytestmark = pytest.mark.parametrize("method", METHODS)
KEY = ("a.jpg", "rice")
BOX, ELSEWHERE = (10.0, 10.0, 200.0, 200.0), (300.0, 300.0, 500.0, 500.0)


def draws(worker, *boxes):
    return Answer(*KEY, worker, boxes, (600, 600))


def taps(worker):
    return Answer(*KEY, worker, unboxed=True)


def verdict(method, *answers, **evidence):
    return merge_answers(answers, method, Evidence(**evidence)).verdicts[KEY]


def boxes(merged):
    return [pytest.approx(found.box) for found in merged.objects]


def test_present_but_not_boxed_is_never_a_negative(method):
    for merged in (verdict(method, taps("x")), verdict(method, *map(taps, "xyz"), draws("w"))):
        assert (merged.needs_boxes, merged.settled, merged.doubt, merged.objects) == (True, False, 1, ())
        assert merged.completeness < 0.5 < merged.presence
    assert not verdict(method, taps("w"), *map(draws, "xyz")).needs_boxes


def test_taps_neither_outvote_nor_replace_a_box(method):
    merged = verdict(method, draws("x", BOX), *map(taps, "xyz"))
    assert (boxes(merged), merged.needs_boxes) == ([BOX], False)
    assert boxes(verdict(method, known=[draws("x", BOX), taps("x")])) == [BOX]


def test_the_owners_tap_fixes_presence_and_leaves_the_boxes_to_the_crowd(method):
    denied = verdict(method, *map(draws, "xyz"), known=[taps("owner")])
    assert (denied.presence, denied.needs_boxes) == (1, True)
    assert boxes(verdict(method, draws("x", BOX), draws("y", BOX), known=[taps("owner")])) == [BOX]


def test_a_worker_called_me_is_an_ordinary_worker(method):
    assert boxes(verdict(method, draws("me", ELSEWHERE), *map(draws, "xyz"))) == []
    assert boxes(verdict(method, draws("me", ELSEWHERE), known=[draws("me", BOX)])) == [BOX]


@pytest.mark.parametrize(
    ("people", "expected", "by_model"),
    [
        ([], [BOX], True),
        ([draws("x")], [], False),
        ([draws("x", ELSEWHERE)], [ELSEWHERE], False),
        ([taps("x")], [BOX], True),
    ],
)
def test_a_model_labels_only_what_people_have_not(method, people, expected, by_model):
    merged = verdict(method, *people, draws("owl", BOX), draws("other", BOX), model_workers={"owl", "other"})
    assert (boxes(merged), merged.by_model) == (expected, by_model)


def test_a_model_cannot_deny_what_a_person_tapped(method):
    merged = verdict(method, taps("x"), draws("owl"), model_workers={"owl"})
    assert (merged.needs_boxes, merged.by_model) == (True, False)


def test_a_models_own_probabilities_decide_its_label(method):
    def scored(*probabilities):
        answer = replace(draws("owl", BOX, ELSEWHERE), probabilities=probabilities)
        return verdict(method, answer, model_workers={"owl"}, presence={KEY: -9})

    merged = scored(0.9, 0.4)
    assert (boxes(merged), [region.box for region in merged.disputed]) == ([BOX], [ELSEWHERE])
    assert (merged.presence, merged.doubt, merged.objects[0].probability) == pytest.approx((0.94, 0.4, 0.9))
    assert (merged.by_model, merged.settled, scored(0.9, 0.1).settled) == (True, False, True)
    with pytest.raises(PartloopError, match="one probability"):
        scored(0.9)
