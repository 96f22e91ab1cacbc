"""The worker model, on small simulated crowds whose faults are known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from partloop.consensus import Evidence, merge_answers, overlaps
from partloop.data.boxes import iou_matrix
from partloop.data.labels import Answer
from partloop.errors import PartloopError

BOX = (100.0, 100.0, 300.0, 260.0)
NEW = ("new", "rice")


def random_box(rng):
    corner = rng.uniform(20, 400, 2)
    return np.concatenate([corner, corner + rng.uniform(100, 250, 2)])


def careful(truth, rng):
    return [box + rng.normal(0, 3, 4) for box in truth]


def shaky(truth, rng):
    return [box + rng.normal(0, 16, 4) for box in truth]


def shifted(truth, rng):
    return [box + 12 for box in careful(truth, rng)]


def guessing(_, rng):
    return [random_box(rng)] if rng.random() < 0.6 else []


def idle(*_):
    return []


def simulate(habits, photos=60):
    """Two photos in three hold an object. Worker `i` has `habits[i]`."""
    rng = np.random.default_rng(0)
    truth = {(str(photo), "rice"): [random_box(rng)] if photo % 3 else [] for photo in range(photos)}
    answers = [
        Answer(*key, str(worker), tuple(map(tuple, habit(boxes, rng))), (700, 700))
        for key, boxes in truth.items()
        for worker, habit in enumerate(habits)
    ]
    return answers, truth


def share_right(consensus, truth, least=0.5):
    def is_right(found, true):
        return len(found) == len(true) and (iou_matrix([item.box for item in found], true) >= least).all()

    return np.mean([is_right(consensus.verdicts[key].objects, true) for key, true in truth.items()])


def test_two_careful_workers_outvote_three_careless_ones():
    answers, truth = simulate([guessing, idle, guessing, careful, careful])
    consensus = merge_answers(answers)
    assert share_right(consensus, truth) > 0.95
    assert share_right(merge_answers(answers, "majority"), truth) < 0.6
    assert [worker.careless for worker in consensus.workers.values()] == [True, True, True, False, False]
    assert consensus.workers["3"].score > 0.95 > 0.4 > consensus.workers["0"].score


def test_precise_workers_place_the_edges():
    answers, truth = simulate([shaky, shaky, shaky, careful, careful])
    assert share_right(merge_answers(answers), truth, 0.9) > 0.97
    assert share_right(merge_answers(answers, "majority"), truth, 0.9) < 0.95


def test_a_workers_bias_is_taken_off_in_another_category():
    answers, _ = simulate([shifted, careful, careful, careful])
    answers.append(Answer("new", "soup", "0", (tuple(np.add(BOX, 12)),), (700, 700)))
    (found,) = merge_answers(answers).verdicts["new", "soup"].objects
    assert found.box == pytest.approx(BOX, abs=6)


def test_one_wrong_answer_neither_wins_nor_condemns():
    answers, _ = simulate([careful] * 3)
    consensus = merge_answers([*answers, Answer("0", "rice", "newcomer", (BOX,))])
    assert consensus.verdicts["0", "rice"].objects == ()
    assert not consensus.workers["newcomer"].careless


def test_examples_expose_workers_who_agree_with_one_another():
    answers, truth = simulate([idle, idle, careful])
    known = [Answer(*key, "", tuple(map(tuple, boxes))) for key, boxes in list(truth.items())[:24]]
    assert share_right(merge_answers(answers), truth) < 1
    consensus = merge_answers(answers, evidence=Evidence(known=known))
    assert share_right(consensus, truth) == 1
    assert [worker.careless for worker in consensus.workers.values()] == [True, True, False]


def test_an_object_that_most_overlook_is_kept_if_careful_workers_agree():
    answers, _ = simulate([careful] * 7)
    small = (500.0, 500.0, 540.0, 560.0)
    answers += [Answer(*NEW, str(worker), (BOX, small) if worker < 3 else (BOX,)) for worker in range(7)]
    assert len(merge_answers(answers).verdicts[NEW].objects) == 2


def test_one_worker_who_draws_the_pieces_outvotes_three_who_lump():
    pieces, lump = ((0, 0, 100, 100), (110, 0, 200, 100)), ((0, 0, 200, 100),)
    answers = [
        Answer(str(photo), "rice", w, lump if w in "xyz" else pieces) for photo in range(9) for w in "axyz"
    ]
    answers += [Answer("by x", "rice", "x", lump), Answer("by a", "rice", "a", lump)]
    consensus = merge_answers(answers)
    assert sorted(found.box for found in consensus.verdicts["0", "rice"].objects) == list(pieces)
    assert consensus.verdicts["by x", "rice"].doubt > consensus.verdicts["by a", "rice"].doubt + 0.1
    assert not any(worker.careless for worker in consensus.workers.values())


def test_one_worker_who_cuts_an_object_in_two_is_outvoted():
    answers, _ = simulate([careful] * 6)
    halves = ((100.0, 100.0, 200.0, 260.0), (200.0, 100.0, 300.0, 260.0))
    answers += [Answer(*NEW, str(worker), (BOX,) if worker else halves) for worker in range(6)]
    assert [found.box for found in merge_answers(answers).verdicts[NEW].objects] == [
        pytest.approx(BOX, abs=5)
    ]


def test_photos_that_one_person_labelled_keep_their_boxes():
    pair = (BOX, (400.0, 400.0, 600.0, 600.0))
    answers = [Answer(str(photo), "rice", str(photo), pair if photo % 9 else (BOX,)) for photo in range(90)]
    verdicts = merge_answers(answers).verdicts.values()
    assert [len(verdict.objects) for verdict in verdicts] == [len(answer.boxes) for answer in answers]


def test_a_slip_of_the_mouse_is_no_object():
    answers, _ = simulate([careful] * 2)
    verdict = merge_answers([*answers, Answer(*NEW, "x", ((5, 5, 8, 8),), (700, 700))]).verdicts[NEW]
    assert (verdict.objects, verdict.settled) == ((), False)


@pytest.mark.parametrize(("workers", "accepted"), [(1, 0), (5, 1)])
def test_the_photos_look_outweighs_one_worker_but_not_a_sure_crowd(workers, accepted):
    answers, truth = simulate([careful] * 5)
    answers += [Answer(*NEW, f"new{worker}", (BOX,)) for worker in range(workers)]
    hints = {key: 3.0 if boxes else -3.0 for key, boxes in truth.items()} | {NEW: -50.0}
    verdict = merge_answers(answers, evidence=Evidence(presence=hints)).verdicts[NEW]
    assert len(verdict.objects) == accepted


def test_the_detector_seconds_a_box_but_never_labels_alone():
    def verdict(drawn, detected):
        evidence = Evidence(detections={NEW: [(box, 0.9) for box in detected]} if detected else {})
        return merge_answers([Answer(*NEW, "x", drawn, (700, 700))], evidence=evidence).verdicts[NEW]

    elsewhere = (400.0, 400.0, 600.0, 600.0)
    assert verdict((BOX,), [BOX]).doubt < verdict((BOX,), []).doubt < verdict((BOX,), [elsewhere]).doubt
    unseconded = verdict((), [BOX])
    assert (unseconded.objects, unseconded.settled, unseconded.answers) == ((), False, 1)
    assert [region.box for region in unseconded.disputed] == [BOX]


def test_a_photo_on_which_nobody_agrees_does_not_settle():
    answers = [Answer(*NEW, str(i), ((i * 110, 0, i * 110 + 100, 100),), (700, 700)) for i in range(6)]
    assert not merge_answers(answers).verdicts[NEW].settled


def grid(count, step=20):
    corners = ((i % 90 * step, i // 90 * step) for i in range(count))
    boxes = tuple((x, y, x + 15, y + 15) for x, y in corners)
    return [Answer(*NEW, worker, boxes) for worker in "xyz"]


@pytest.mark.parametrize("step", [20, 6])
def test_the_work_on_a_crowded_photo_is_linear(step, monkeypatch):
    compared = []
    neighbours = overlaps._neighbours

    def counting(*arguments):
        for batch in neighbours(*arguments):
            compared[-1] += len(batch[0])
            yield batch

    monkeypatch.setattr(overlaps, "_neighbours", counting)
    for count in (720, 1440):
        compared.append(0)
        assert len(merge_answers(grid(count, step)).verdicts[NEW].objects) == count
    assert 0 < compared[1] < 2.4 * compared[0]


def test_a_heap_of_boxes_past_the_limit_is_refused():
    with pytest.raises(PartloopError, match=r"on new, .* tiles"):
        merge_answers(grid(5200, step=0.01))


@given(st.integers(0, 999))
def test_the_tree_finds_the_same_pairs_as_trying_all(seed):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 300, (2, 200, 2)).round()
    first, second = np.concatenate([corners, corners + 2 ** rng.integers(1, 8, (2, 200, 2))], axis=2)
    question = np.repeat([0, 1, 3], [100, 20, 80])
    row, column, _ = overlaps.close_pairs(question, first, question, second, 0.01)
    expected = np.nonzero((iou_matrix(first, second) >= 0.01) & (question[:, None] == question))
    assert np.array_equal((row, column), expected)


def test_taps_are_evidence_and_expose_a_worker_who_taps_everything():
    answers, truth = simulate([careful])
    for key, boxes in truth.items():
        answers += [Answer(*key, worker, unboxed=bool(boxes) or worker == "all") for worker in ("a", "all")]
    drawn = Answer(*NEW, "x", (BOX,))
    alone, seconded, denied = (
        merge_answers([*answers, drawn, *more])
        for more in ([], [Answer(*NEW, "a", unboxed=True)], [Answer(*NEW, "a")])
    )
    assert denied.presence()[NEW] < alone.presence()[NEW] < seconded.presence()[NEW]
    assert share_right(alone, truth) == 1
    assert [name for name, worker in alone.workers.items() if worker.careless] == ["all"]
    assert (alone.workers["a"].score, alone.workers["all"].score) == pytest.approx((1, 2 / 3))


def test_peoples_labels_correct_a_models_bias_elsewhere():
    answers, truth = simulate([shifted, careful, careful])
    answers.append(Answer(*NEW, "0", (tuple(np.add(BOX, 12)),), (700, 700)))
    consensus = merge_answers(answers, evidence=Evidence(model_workers={"0"}))
    assert consensus.verdicts[NEW].objects[0].box == pytest.approx(BOX, abs=6)
    assert [key for key, verdict in consensus.verdicts.items() if verdict.by_model] == [NEW]
    people = merge_answers([answer for answer in answers if answer.worker != "0"])
    assert all(consensus.verdicts[key] == people.verdicts[key] for key in truth)


def test_a_classifier_overrules_a_model_and_must_be_finite():
    answers, truth = simulate([careful])
    answers.append(Answer(*NEW, "0", (BOX,)))
    odds = {key: 3.0 if boxes else -3.0 for key, boxes in truth.items()}
    consensus = merge_answers(answers, evidence=Evidence(presence=odds | {NEW: -5}, model_workers={"0"}))
    assert (consensus.verdicts[NEW].objects, share_right(consensus, truth)) == ((), 1)
    with pytest.raises(PartloopError, match="on new is not a finite"):
        merge_answers(answers, evidence=Evidence(presence={NEW: np.nan}))


def test_the_scale_of_the_photos_does_not_matter():
    answers, _ = simulate([guessing, shaky, careful], photos=12)
    larger = [
        Answer(
            a.image, a.category, a.worker, tuple(tuple(8 * v for v in box) for box in a.boxes), (5600, 5600)
        )
        for a in answers
    ]
    doubts = [
        [verdict.doubt for verdict in merge_answers(some).verdicts.values()] for some in (answers, larger)
    ]
    assert doubts[0] == pytest.approx(doubts[1], abs=1e-4)


def test_a_worker_whom_nobody_checks_is_not_called_careless_and_loses_no_box():
    sides = np.exp(np.random.default_rng(0).uniform(2, 6.5, (100, 3)))
    answers = [
        Answer(
            str(photo), "rice", "x", tuple((1000 * i, 0, 1000 * i + side, side) for i, side in enumerate(row))
        )
        for photo, row in enumerate(sides)
    ]
    consensus = merge_answers(answers)
    assert not consensus.workers["x"].careless
    assert {len(verdict.objects) for verdict in consensus.verdicts.values()} == {3}


def test_a_tiny_box_that_nobody_else_looked_for_is_not_background():
    answers, _ = simulate([careful])
    verdict = merge_answers([*answers, Answer(*NEW, "0", (BOX, (5, 5, 8, 8)), (700, 700))]).verdicts[NEW]
    assert (len(verdict.objects), len(verdict.disputed)) == (1, 1)


def test_a_crowd_of_thousands_on_one_photo_stays_finite():
    answers = [Answer(*NEW, str(worker), (BOX,) * (worker % 9 > 0)) for worker in range(3000)]
    verdict = merge_answers(answers).verdicts[NEW]
    assert [found.box for found in verdict.objects] == [pytest.approx(BOX)]
    assert verdict.settled
