"""Masks from boxes, and findings from masks."""

from dataclasses import replace

import numpy as np
import pytest

from partloop.checking.evidence import Beliefs, PhotoBeliefs
from partloop.checking.faults import find_faults
from partloop.checking.foreground import Foreground
from partloop.checking.masks import Extents, components
from partloop.data.findings import Fault
from partloop.data.labels import Annotation, LabelledPhoto, Labels


def test_the_foreground_is_the_object_and_not_the_rest_of_its_box():
    random = np.random.default_rng(0)
    kinds = np.tile([0, 1, 2], 100)  # The object, the ground near it, and the sky.
    patches = (np.eye(16)[kinds] + random.normal(0, 0.1, (300, 16))).astype(np.float32)
    boxed = (random.random(300) < np.array([0.95, 0.6, 0])[kinds]).astype(np.float32)
    foreground = Foreground.fit(patches, boxed, np.arange(300) % 4, 4, seed=0)
    found = foreground.probabilities(np.eye(3, 16, dtype=np.float32), fold=0)
    assert found[0] > 0.9 and found[1:].max() < 0.2


def test_a_box_is_fitted_to_the_mask_that_it_touches_and_not_to_another():
    masks = np.zeros((2, 10, 20), np.float32)
    masks[:, 2:6, 4:10] = masks[0, 2:6, 12:16] = masks[0, 9, 0] = 1
    numbers, boxes = components(masks)
    assert numbers.tolist() == [0, 0, 1]
    assert boxes[:2] == pytest.approx(np.array([[0.2, 0.2, 0.5, 0.6], [0.6, 0.2, 0.8, 0.6]]))

    given = np.array([[0.1, 0.3, 0.4, 0.8], [0.2, 0.2, 0.5, 0.6]], np.float32)
    moves = Extents.of(given, masks, masks).moves() * np.tile(given[:, 2:] - given[:, :2], 2)
    assert given + moves == pytest.approx(boxes[[0, 0]], abs=1e-4)


def test_an_object_that_no_detector_sees_is_found_missing_by_its_patches():
    random, photos, seen = np.random.default_rng(0), [], {}
    for number in range(40):
        x, y = random.integers(8, size=2).tolist()
        mask = np.zeros((12, 12, 1), np.float16)
        mask[y : y + 4, x : x + 4] = 1
        item = Annotation("cat", (10 * x, 10 * y, 10 * x + 40, 10 * y + 40))
        photos.append(LabelledPhoto(str(number), None, 120, 120, [item]))
        seen[str(number)] = PhotoBeliefs(np.ones((1, 1), np.float32), np.zeros_like(mask, np.int16), mask)
    lost, seen["0"] = photos[0].annotations.pop(), replace(seen["0"], boxes=np.ones((0, 1), np.float32))
    findings = find_faults(Labels(["cat"], photos), {}, Beliefs(["cat"], seen))
    assert [(one.kind, one.fix) for one in findings] == [(Fault.MISSING, lost)]


def test_masks_that_find_nothing_condemn_no_label():
    item, empty = Annotation("cat", (20, 20, 60, 60)), np.zeros((12, 12, 1), np.float16)
    photos = [LabelledPhoto(str(number), None, 120, 120, [item]) for number in range(8)]
    seen = PhotoBeliefs(np.ones((1, 1), np.float32), empty.astype(np.int16), empty)
    findings = find_faults(Labels(["cat"], photos), {}, Beliefs(["cat"], {one.name: seen for one in photos}))
    assert max((one.probability for one in findings), default=0) < 0.2
