"""What holds whichever method merges."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from partloop.consensus import METHODS, Evidence, merge_answers
from partloop.data.labels import Answer
from partloop.errors import PartloopError

pytestmark = [pytest.mark.parametrize("method", METHODS), pytest.mark.filterwarnings("error")]
BOX, ELSEWHERE = (10.0, 20.0, 110.0, 140.0), (300.0, 300.0, 400.0, 380.0)


def boxes_of(verdict):
    return [found.box for found in verdict.objects]


def test_no_object_is_a_negative_and_unseen_photos_are_unlabelled(method):
    consensus = merge_answers([Answer("A", "rice", worker) for worker in "xyz"], method)
    assert list(consensus.verdicts) == [("A", "rice")]
    verdict = consensus.verdicts["A", "rice"]
    assert (verdict.objects, verdict.answers) == ((), 3)
    assert verdict.presence < 0.05
    assert {name: (w.tasks, w.score) for name, w in consensus.workers.items()} == dict.fromkeys("xyz", (1, 1))


def test_a_box_given_two_classes_keeps_the_disagreement(method):
    answers = [
        Answer("A", "rice", "x", (BOX,)),
        Answer("A", "soup", "x"),
        Answer("A", "rice", "y"),
        Answer("A", "soup", "y", (BOX,)),
    ]
    rice, soup = merge_answers(answers, method).verdicts.values()
    assert 0.2 < rice.presence == pytest.approx(soup.presence)
    assert rice.presence < 0.8
    assert not rice.settled and not soup.settled
    for verdict in (rice, soup):
        assert [found.box for found in verdict.objects + verdict.disputed] == [BOX]


@pytest.mark.parametrize("workers", ["x", "xy", "vwxyz"])
def test_boxes_that_nobody_disputes_come_back_unchanged(method, workers):
    verdict = merge_answers([Answer("A", "rice", w, (BOX,)) for w in workers], method).verdicts["A", "rice"]
    assert boxes_of(verdict) == [pytest.approx(BOX)]
    assert len(workers) == 2 or verdict.settled == (len(workers) == 5)


def test_a_worker_has_one_vote_and_the_last_counts(method):
    answers = [Answer("A", "rice", "x", (BOX,))] * 5 + [Answer("A", "rice", "x")]
    verdict = merge_answers(answers, method).verdicts["A", "rice"]
    assert (verdict.answers, verdict.objects) == (1, ())


@pytest.mark.parametrize("correction", [(), (ELSEWHERE,)])
def test_the_last_correction_outranks_the_crowd(method, correction):
    crowd = [Answer("A", "rice", str(worker), (BOX,)) for worker in range(9)]
    owner = [Answer("A", "rice", "me", (BOX,)), Answer("A", "rice", "me", correction)]
    for consensus in (
        merge_answers(owner + crowd, method, Evidence(trusted_workers={"me"}), min_tasks=0),
        merge_answers(crowd, method, Evidence(known=owner)),
    ):
        verdict = consensus.verdicts["A", "rice"]
        assert boxes_of(verdict) == list(correction)
        assert (verdict.settled, verdict.doubt, verdict.presence) == (True, 0, bool(correction))
        assert consensus.workers["0"].score == 0


def test_an_example_is_a_label_with_no_answer(method):
    consensus = merge_answers([], method, Evidence(known=[Answer("A", "rice", "", (BOX, ELSEWHERE))]))
    assert boxes_of(consensus.verdicts["A", "rice"]) == [BOX, ELSEWHERE]
    assert consensus.workers == {}


def test_experts_only(method):
    answers = [Answer(str(photo), "rice", "expert") for photo in range(10)]
    answers += [Answer(photo, "rice", worker, (BOX,)) for photo in ("0", "new") for worker in "xyz"]
    consensus = merge_answers(answers, method, min_tasks=10)
    assert list(consensus.workers) == ["expert"]
    assert consensus.verdicts["0", "rice"].objects == ()
    assert ("new", "rice") not in consensus.verdicts


@pytest.mark.parametrize("box", [(5, 5, 5, 9), (9, 0, 1, 4), (0, 0, math.nan, 1), (0, 0, 1e200, 1e200)])
def test_a_bad_box_is_named(method, box):
    with pytest.raises(PartloopError, match=r"x's box .* on A"):
        merge_answers([Answer("A", "rice", "x", (box,))], method)


corners, sides = st.floats(-50, 500), st.floats(0.01, 5000)
any_box = st.builds(lambda x, y, w, h: (x, y, x + w, y + h), corners, corners, sides, sides)
any_answer = st.builds(
    Answer,
    st.sampled_from("AB"),
    st.sampled_from(["rice", ""]),
    st.sampled_from("uvwxyz"),
    st.lists(any_box | st.just(BOX), max_size=4).map(tuple),
)


@given(st.lists(any_answer, max_size=25), st.lists(any_answer, max_size=1))
def test_any_answers_give_valid_verdicts(method, answers, known):
    evidence = Evidence(known=known, detections={("A", "rice"): [(BOX, 1.0), (ELSEWHERE, 0.4)]})
    consensus = merge_answers(answers, method, evidence)
    assert consensus == merge_answers(answers, method, evidence)
    assert set(consensus.verdicts) == {(answer.image, answer.category) for answer in answers + known}
    for verdict in consensus.verdicts.values():
        assert all(0 <= value <= 1 for value in (verdict.presence, verdict.completeness, verdict.doubt))
        for found in verdict.objects + verdict.disputed:
            assert found.box[0] < found.box[2] and found.box[1] < found.box[3]
            assert 0 < found.probability <= verdict.presence
    assert all(0 <= worker.score <= 1 for worker in consensus.workers.values())
