"""Cases worked on paper. tests/formats/test_ap_against_pycocotools.py has the independent check."""

from dataclasses import astuple

import numpy as np
import pytest

from partloop import PartloopError
from partloop.data.labels import Annotation, LabelledPhoto, Labels
from partloop.detector import Detections, score_detections

HERE, THERE, NOWHERE = (0, 0, 10, 10), (50, 50, 60, 60), (80, 0, 90, 10)


def rice(*boxes, **options):
    return [Annotation("rice", box, **options) for box in boxes]


def found(*rows, label="rice"):
    scores, boxes = np.float32([score for score, _ in rows]), np.float32([box for _, box in rows])
    return Detections(boxes.reshape(-1, 4), scores, [label] * len(rows), scores)


def score(*photos, checked=None):
    """(AP, precision, recall, F) at a threshold of 0, for pairs of truth and detections."""
    labelled = [
        LabelledPhoto(str(index), annotations=truth, checked=checked)
        for index, (truth, _) in enumerate(photos)
    ]
    detections = {str(index): some for index, (_, some) in enumerate(photos)}
    return pytest.approx(astuple(score_detections(detections, Labels(["rice"], labelled), {"rice": 0}).mean))


def test_one_verdict_a_photo_and_interpolated_precision():
    # By score: right, wrong, wrong, right, right, with one object of four never found.
    assert score(
        (rice(HERE), found((0.9, HERE))),
        ([], found((0.8, HERE))),
        (rice(HERE), found((0.7, NOWHERE), (0.6, HERE))),
        (rice(HERE), found((-0.5, HERE))),
        (rice(HERE), found()),
        ([], found()),
    ) == ((1 + 3 / 5 + 3 / 5) / 4, 1 / 3, 1 / 3, 1 / 3)


def test_a_repeat_is_wrong_for_ap_only():
    assert score((rice(HERE, THERE), found((3, HERE), (2, HERE), (1, THERE)))) == ((1 + 2 / 3) / 2, 1, 1, 1)


def test_an_iou_of_a_half_is_enough():
    assert score((rice(HERE), found((1, (0, 0, 10, 5))))) == (1, 1, 1, 1)
    assert score((rice(HERE), found((1, (0, 0, 10, 4.9))))) == (0, 0, 0, 0)


def test_ignored_boxes_count_neither_for_nor_against():
    ignored = rice(THERE, ignore=True)
    assert score((rice(HERE) + ignored, found((3, THERE), (2, THERE), (1, HERE))), (ignored, found())) == (
        1,
        1,
        1,
        1,
    )


def test_a_photo_that_was_not_checked_does_not_count():
    assert score((rice(HERE), found((1, HERE))), ([], found((2, HERE))), checked={}) == (1, 1, 1, 1)


def test_the_mean_is_unweighted_and_categories_are_kept_apart():
    photos = [LabelledPhoto(name, annotations=rice(HERE)) for name in "abc"]
    photos.append(LabelledPhoto("d", annotations=[Annotation("soup", HERE)]))
    detections = dict.fromkeys("abc", found((2, HERE))) | {"d": found((-1, HERE))}
    result = score_detections(detections, Labels(["rice", "soup"], photos), {"rice": 0, "soup": 0})
    assert astuple(result.categories["soup"]) == (0, 0, 0, 0)
    assert astuple(result.mean) == (0.5, 0.5, 0.5, 0.5)


def test_labels_of_other_things_are_refused():
    with pytest.raises(PartloopError, match="no boxes of soup; they have rice"):
        score_detections({}, Labels(["rice"], [LabelledPhoto("a", annotations=rice(HERE))]), {"soup": 0})
