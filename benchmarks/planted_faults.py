"""Planting faults in labels, and counting those that a ranked list of boxes points to."""

from dataclasses import dataclass, replace

import numpy as np

from partloop.data.boxes import area, as_array, intersection, iou_matrix
from partloop.data.findings import Fault
from partloop.data.labels import Annotation

SHARE = 0.05
LOOSE_IOUS = 0.3, 0.6


@dataclass(frozen=True)
class Planted:
    image: str
    kind: Fault
    given: Annotation | None
    true: Annotation | None
    lookalike: bool = False


def loosened(box, size, random):
    while True:
        moved = box + random.uniform(-0.4, 0.4, 4) * np.tile(np.subtract(box[2:], box[:2]), 2)
        moved = np.clip(moved, 0, size * 2)
        if LOOSE_IOUS[0] <= iou_matrix(moved, box)[0, 0] <= LOOSE_IOUS[1]:
            return tuple(moved.tolist())


def on_nothing(photos, boxes, random):
    """A box with another's class and relative size, that has an IoU under 0.1 with each true box and lies
    mostly outside it."""
    while True:
        photo, (source, item) = photos[random.integers(len(photos))], boxes[random.integers(len(boxes))]
        sides = np.subtract(item.box[2:], item.box[:2]) / (source.width, source.height)
        corner = random.random(2) * (1 - sides)
        box = np.concatenate([corner, corner + sides]) * np.tile((photo.width, photo.height), 2)
        true = as_array([one.box for one in photo.annotations])
        if (iou_matrix(box, true) < 0.1).all() and (intersection(box, true) < area(box) / 2).all():
            return Planted(photo.name, Fault.ON_NOTHING, Annotation(item.category, tuple(box.tolist())), None)


def plant(labels, lookalikes, seed):
    """Labels with each kind of fault in 5% of the boxes, and the faults. One class gets no wrong classes.

    Every second wrong class is `lookalikes[true class]`, and the others are drawn at random.
    """
    random = np.random.default_rng(seed)
    boxes = [(photo, item) for photo in labels.photos for item in photo.annotations if not item.ignore]
    classes, count = sorted({item.category for _, item in boxes}), round(SHARE * len(boxes))
    chosen = (boxes[row] for row in random.permutation(len(boxes)))
    faults = []
    for number in range(count):
        photo, item = next(chosen)
        faults.append(Planted(photo.name, Fault.MISSING, None, item))
        photo, item = next(chosen)
        moved = replace(item, box=loosened(item.box, (photo.width, photo.height), random))
        faults += [Planted(photo.name, Fault.LOOSE, moved, item), on_nothing(labels.photos, boxes, random)]
        if len(classes) > 1:
            photo, item = next(chosen)
            others = [name for name in classes if name != item.category]
            name = lookalikes[item.category] if number % 2 else others[random.integers(len(others))]
            renamed = replace(item, category=name)
            faults.append(Planted(photo.name, Fault.WRONG_CLASS, renamed, item, bool(number % 2)))
    photos = {photo.name: replace(photo, annotations=list(photo.annotations)) for photo in labels.photos}
    for fault in faults:
        annotations = photos[fault.image].annotations
        if fault.true:
            annotations.remove(fault.true)
        if fault.given:
            annotations.append(fault.given)
    return replace(labels, photos=list(photos.values())), faults


def points_to(finding, fault):
    """A finding about a label must name the faulty label. One of a missing box must cover the true box."""
    if finding.kind is not Fault.MISSING:
        return fault.given is not None and finding.box == fault.given.box
    return fault.true is not None and iou_matrix(finding.box, fault.true.box)[0, 0] >= 0.5


def found(findings, faults):
    """Each fault that one of the findings points to, with the first that does."""
    left, pairs = {}, {}
    for fault in faults:
        left.setdefault(fault.image, []).append(fault)
    for finding in findings:
        if fault := next((one for one in left.get(finding.image, ()) if points_to(finding, one)), None):
            left[finding.image].remove(fault)
            pairs[fault] = finding
    return pairs


def is_mended(finding, fault):
    """Whether the fix gives the true class, with an IoU of 0.6 or more; or removes a box on nothing."""
    if finding.kind is not fault.kind or fault.true is None:
        return finding.kind is fault.kind
    return (
        finding.fix.category == fault.true.category
        and iou_matrix(finding.fix.box, fault.true.box)[0, 0] >= 0.6
    )
