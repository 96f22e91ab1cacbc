"""Cases worked on paper. tests/formats/test_ap_against_pycocotools.py has the independent check."""

from dataclasses import astuple

import numpy as np
import pytest

from partloop import PartloopError
from partloop.data.labels import Annotation, LabelledPhoto, Labels
from partloop.data.scores import Analysis
from partloop.detector import Detections, score_detections
from partloop.detector.analysis import analyse
from partloop.detector.detections import concatenate

HERE, THERE, NOWHERE = (0, 0, 10, 10), (50, 50, 60, 60), (80, 0, 90, 10)


def rice(*boxes, **options):
    return [Annotation("rice", box, **options) for box in boxes]


def found(*rows, label="rice"):
    scores, boxes = np.float32([score for score, _ in rows]), np.float32([box for _, box in rows])
    return Detections(boxes.reshape(-1, 4), scores, [label] * len(rows), scores)


def score(*photos, checked=None):
    """The scores at a threshold of 0, for pairs of truth and detections."""
    labelled = [
        LabelledPhoto(str(index), annotations=truth, checked=checked)
        for index, (truth, _) in enumerate(photos)
    ]
    detections = {str(index): some for index, (_, some) in enumerate(photos)}
    return score_detections(detections, Labels(["rice"], labelled), {"rice": 0}).mean


def all_are(value, scores):
    return {*astuple(scores)[:-1], *astuple(scores.paper)} == {value}


def test_every_box_counts_and_the_paper_takes_one_verdict_a_photo():
    # By score: right, wrong, wrong, right, right, with one object of four never found.
    scores = score(
        (rice(HERE), found((0.9, HERE))),
        ([], found((0.8, HERE))),
        (rice(HERE), found((0.7, NOWHERE), (0.6, HERE))),
        (rice(HERE), found((-0.5, HERE))),
        (rice(HERE), found()),
        ([], found()),
    )
    assert (scores.precision, scores.recall, scores.f) == (0.5, 0.5, 0.5)
    assert scores.ap50 == pytest.approx((26 + 50 * 3 / 5) / 101)
    assert astuple(scores.paper) == pytest.approx((1 / 3,) * 3)


def test_a_repeat_is_wrong_except_for_the_paper():
    scores = score((rice(HERE, THERE), found((3, HERE), (2, HERE), (1, THERE))))
    assert (scores.precision, scores.recall, scores.paper.f) == (2 / 3, 1, 1)


def test_precision_counts_boxes_beyond_cocos_hundred():
    assert score((rice(HERE), found((2, HERE), *[(1, THERE)] * 199))).precision == 1 / 200


def test_a_crowded_photo_can_reach_an_ap_of_one():
    grid = [(x, y, x + 8, y + 8) for x in range(0, 600, 10) for y in range(0, 600, 10)]
    assert all_are(1, score((rice(*grid), found(*((1, box) for box in grid)))))


def test_an_iou_of_a_half_is_enough():
    half = score((rice(HERE), found((1, (0, 0, 10, 5)))))
    assert (half.f, half.ap50, half.ap75, half.ap) == pytest.approx((1, 1, 0, 0.1))
    assert all_are(0, score((rice(HERE), found((1, (0, 0, 10, 4.9))))))


def test_ignored_boxes_count_neither_for_nor_against():
    ignored = rice(THERE, ignore=True)
    photos = (rice(HERE) + ignored, found((3, THERE), (2, THERE), (1, HERE))), (ignored, found())
    assert all_are(1, score(*photos))


def test_a_photo_that_was_not_checked_does_not_count():
    assert all_are(1, score((rice(HERE), found((1, HERE))), ([], found((2, HERE))), checked={}))


def test_the_mean_is_unweighted_and_leaves_out_what_cannot_be_scored():
    photos = [LabelledPhoto(name, annotations=rice(HERE)) for name in "abc"]
    photos.append(LabelledPhoto("d", annotations=[Annotation("soup", HERE), Annotation("egg", THERE)]))
    detections = dict.fromkeys("abc", found((2, HERE))) | {"d": found((-1, HERE))}
    thresholds = {"rice": 0, "soup": 0, "tea": 0}
    result = score_detections(detections, Labels(["rice", "soup", "egg"], photos), thresholds)
    assert all_are(0, result.categories["soup"])
    assert all_are(0.5, result.mean)
    assert result.unscored == {"tea": "no boxes to score against", "egg": "no detector"}


def test_labels_of_other_things_are_refused():
    with pytest.raises(PartloopError, match="no boxes of soup; they have rice"):
        score_detections({}, Labels(["rice"], [LabelledPhoto("a", annotations=rice(HERE))]), {"soup": 0})


def test_the_analysis_accounts_for_every_object_and_box(tmp_path):
    soup = Annotation("soup", THERE)
    scenes = {
        "right": (rice(HERE), found((0.95, HERE), (0.35, THERE))),
        "named wrongly": ([soup], concatenate([found((0.91, THERE)), found((0.2, THERE), label="soup")])),
        "half a box": (rice(HERE), found((0.8, (0, 0, 10, 4)))),
        "empty": ([], found((0.6, HERE))),
        "unseen": ([soup], found()),
    }
    photos = [LabelledPhoto(name, tmp_path / name, annotations=truth) for name, (truth, _) in scenes.items()]
    detections = {name: some for name, (_, some) in scenes.items()}
    analysis = analyse(
        score_detections(detections, Labels(["rice", "soup"], photos), {"rice": 0.5, "soup": 0.5})
    )
    assert set(analysis.confusion) == {
        ("rice", "rice", 1),
        ("rice", None, 1),
        ("soup", "rice", 1),
        ("soup", None, 1),
        (None, "rice", 2),
    }
    assert [(one.kind, one.photo.name) for one in analysis.mistakes] == [
        ("wrong name", "named wrongly"),
        ("misplaced", "half a box"),
        ("false alarm", "empty"),
        ("missed", "unseen"),
    ]
    assert astuple(analysis.calibration[-1]) == pytest.approx((0.93, 0.5, 2))
    moved = Analysis.from_json(analysis.to_json(tmp_path), tmp_path / "moved")
    assert moved.mistakes[0].photo.path == tmp_path / "moved/named wrongly"
    assert moved.categories == analysis.categories
