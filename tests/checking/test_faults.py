"""Findings from made-up labels and detections."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest

from partloop.checking.classes import combine, wrong_classes
from partloop.checking.faults import find_faults
from partloop.checking.neighbours import field_messages
from partloop.context.regions import Regions
from partloop.data.boxes import iou_matrix
from partloop.data.findings import LIKELY, Fault, apply_fixes
from partloop.data.labels import Annotation, LabelledPhoto, Labels

NAMES = ["cat", "dog", "hen"]


def clean(count=60):
    """Two objects a photo, in its upper half, and a good detector's boxes."""
    random, photos, detections = np.random.default_rng(0), [], {}
    for number in range(count):
        objects, found = [], []
        for left in (20, 220):
            corner = np.array([left, 20]) + random.uniform(0, 40, 2)
            box = np.concatenate([corner, corner + random.uniform(70, 110, 2)])
            objects.append(Annotation(NAMES[random.integers(3)], tuple(box.tolist())))
            seen = tuple((box + random.normal(0, 2, 4)).tolist())
            found.append(Annotation(objects[-1].category, seen, random.uniform(0.9, 0.99)))
        for name in NAMES * 3:
            x, y = random.uniform(0, 300, 2)
            found.append(Annotation(name, (x, y, x + 80, y + 80), random.uniform(0, 0.1)))
        photos.append(LabelledPhoto(str(number), None, 400, 400, objects))
        detections[str(number)] = found
    return Labels(NAMES, photos), detections


def likely(labels, detections):
    return [one for one in find_faults(labels, detections) if one.probability >= LIKELY]


def test_each_kind_is_found_and_its_fix_restores_the_labels():
    truth, detections = clean()
    labels = deepcopy(truth)
    missing, wrong, loose, extra = (photo.annotations for photo in labels.photos[:4])
    missing.pop()
    wrong[0] = replace(wrong[0], category=NAMES[NAMES.index(wrong[0].category) - 1])
    loose[0] = replace(loose[0], box=tuple(np.add(loose[0].box, (-15, -15, 45, 45)).tolist()))
    extra.append(Annotation("cat", (50, 280, 140, 370)))
    before = deepcopy(labels)
    findings = find_faults(labels, detections)
    assert findings == find_faults(labels, detections) and labels == before
    assert findings == sorted(findings, key=lambda one: -one.probability)
    kinds = {"0": Fault.MISSING, "1": Fault.WRONG_CLASS, "2": Fault.LOOSE, "3": Fault.ON_NOTHING}
    assert {one.image: one.kind for one in findings[:4]} == kinds

    fixed = apply_fixes(labels, findings[:4])
    assert apply_fixes(fixed, findings[:4]) == fixed and labels == before
    for photo, true in zip(fixed.photos, truth.photos, strict=True):
        for item, right in zip(photo.annotations, true.annotations, strict=True):
            assert item.category == right.category and iou_matrix(item.box, right.box) > 0.8


def test_an_object_with_the_wrong_class_is_not_also_missing():
    labels, detections = clean()
    item = labels.photos[0].annotations[0]
    x1, y1, x2, y2 = item.box
    smaller = x1, y1, x2 - 0.2 * (x2 - x1), y2 - 0.2 * (y2 - y1)
    labels.photos[0].annotations[0] = Annotation(NAMES[NAMES.index(item.category) - 1], smaller)
    fixes = [one.fix.category for one in find_faults(labels, detections) if one.image == "0" and one.fix]
    assert fixes == [item.category]


def test_clean_labels_raise_no_alarm_with_a_good_detector_or_a_useless_one():
    labels, detections = clean()
    assert not likely(labels, detections)
    assert not likely(labels, {name: found[2:] for name, found in detections.items()})


def test_nothing_is_missing_in_an_ignored_region_or_where_nobody_looked():
    labels, detections = clean()
    ignored, unasked, overlooked = labels.photos[:3]
    ignored.annotations[1] = Annotation("hen", (200, 0, 400, 200), ignore=True)
    unasked.annotations, unasked.checked = [], {}
    overlooked.annotations.pop()
    assert [one.image for one in likely(labels, detections)] == ["2"]


@pytest.mark.parametrize("count", [0, 1, 2])
def test_very_few_labels(count):
    labels, detections = clean(count)
    assert not likely(labels, detections) and not find_faults(labels, {})


def test_a_term_that_does_not_help_gets_no_weight():
    random = np.random.default_rng(0)
    given = random.integers(4, size=1000)
    useful, noise = random.normal(size=(2, 1000, 4)).astype(np.float32)
    useful += 2 * np.eye(4)[given]
    assert np.abs(combine([useful, 3 * noise], [1, 1], given) - combine([useful], [1], given)).mean() < 0.02


def test_a_class_of_one_photo_is_not_called_wrong_for_being_unknown():
    given = np.array([*[0, 1] * 20, 2, 1])
    beliefs = np.eye(3, dtype=np.float32)[[*[0, 1] * 20, 0, 0]] * 0.997 + 0.001
    wrong, others = wrong_classes(beliefs, given, np.arange(len(given)))
    assert wrong[-1] > 0.9 and others[-1] == 0 and wrong[:-1].max() < LIKELY


def test_a_mistake_that_the_set_repeats_counts_as_likelier():
    true = np.array([*[0, 1, 2] * 100, *[0] * 15, 0, 0])
    given = np.array([*[0, 1, 2] * 100, *[1] * 15, 1, 2])
    beliefs = np.eye(3, dtype=np.float32)[true] * 0.997 + 0.001
    beliefs[-2:] = 0.9, 0.05, 0.05
    wrong, _ = wrong_classes(beliefs, given, np.arange(len(given)))
    assert wrong[-2] > 2 * wrong[-1]


def test_the_field_names_a_box_by_its_neighbours_label_and_not_by_its_own():
    boxes = np.array([[0, 0, 0.4, 0.4], [0.5, 0.5, 1, 1]], np.float32)
    pairs = [[0, 1], [2, 3]] * 100 + [[0, 3]]
    regions = Regions.join(
        [(boxes, np.zeros((2, 1)), np.array(pair), np.ones(2, np.float32)) for pair in pairs]
    )
    messages = field_messages(regions, np.zeros((402, 4), np.float32), np.arange(201) // 2 % 2, seed=0)
    assert messages.argmax(axis=1).tolist() == [0, 1, 2, 3] * 100 + [2, 1]
