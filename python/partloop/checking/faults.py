"""From labels, held-out detections and held-out beliefs to findings. Nothing here opens a photo."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from threadpoolctl import threadpool_limits

from partloop.checking.boxes import LOOSE, ON_NOTHING, judge_boxes, judge_candidates
from partloop.checking.classes import combine, wrong_classes
from partloop.checking.evidence import Beliefs, Queries, Scene, objects_of
from partloop.context.regions import Indices
from partloop.data.boxes import Box, Floats, iou, iou_matrix
from partloop.data.findings import Fault, Finding
from partloop.data.labels import Annotation, Labels

LEAST_PROBABILITY = 0.02
_KINDS = Fault.WRONG_CLASS, Fault.LOOSE, Fault.ON_NOTHING
_SAME_OBJECT = 0.5
_NO_CHANGE = 0.85
"""A box is not called loose if its fix would overlap it this much."""


def find_faults(
    labels: Labels,
    detections: Mapping[str, Sequence[Annotation]],
    beliefs: Beliefs | None = None,
    seed: int = 0,
) -> list[Finding]:
    """The labels that are likely wrong, loose, on nothing or missing, the surest first.

    Args:
        labels: They are not changed.
        detections: By photo name, the best few boxes of each category with their probabilities, however low,
            by detectors that did not train on that photo.
        beliefs: From `held_out_beliefs`, for these very labels. Photos that it lacks are not checked.
        seed: Fixes the result.

    Returns:
        The findings with a probability of 0.02 or more. No label has two.
    """
    photos = [
        one for one in labels.photos if (one.name in beliefs.photos if beliefs else detections.get(one.name))
    ]
    seen = {item.category for one in photos for item in (*objects_of(one), *detections.get(one.name, ()))}
    classes = beliefs.classes if beliefs else sorted(seen)
    index = {name: row for row, name in enumerate(classes)}
    scenes = [
        Scene(photo, detections.get(photo.name, ()), beliefs.photos[photo.name] if beliefs else None, index)
        for photo in photos
    ]
    if not any(scene.objects for scene in scenes):
        return []
    random = np.random.default_rng(seed)
    with threadpool_limits(1, "blas"):
        wrong, other_classes = _judge_classes(scenes, len(classes))
        as_given, as_other = judge_boxes(scenes, wrong, other_classes, random)
        missing = judge_candidates(scenes, random)
    on_nothing = (1 - wrong) * as_given[:, ON_NOTHING] + wrong * as_other[:, ON_NOTHING]
    faults = np.column_stack(
        [wrong * (1 - as_other[:, ON_NOTHING]), (1 - wrong) * as_given[:, LOOSE], on_nothing]
    )
    findings, first = list[Finding](), 0
    for scene, candidates in zip(scenes, missing, strict=True):
        rows = slice(first, first := first + len(scene.objects))
        found = [*_of_labels(scene, faults[rows], [classes[row] for row in other_classes[rows]])]
        findings += _without_rival_fixes([*found, *_of_candidates(scene, *candidates)])
    return surest_first(findings)


def surest_first(findings: Sequence[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: -finding.probability)


def _judge_classes(scenes: Sequence[Scene], classes: int) -> tuple[Floats, Indices]:
    """Each label's probability of having the wrong class, and the likeliest other class."""
    detected, searched, believed = [], [], []
    for scene in scenes:
        overlaps, free = scene.support(scene.labels())
        best = np.zeros((classes, len(scene.boxes)))
        np.maximum.at(best, scene.found_classes, (free * (overlaps >= _SAME_OBJECT)).T)
        detected.append(np.sqrt(best.T))
        searched.append(np.tile(scene.searched, (len(scene.boxes), 1)))
        believed.append(np.log(np.maximum(scene.beliefs.boxes, 1e-9)) if scene.beliefs else 0 * best.T)
    given = np.concatenate([scene.classes for scene in scenes])
    terms = [np.vstack(term, dtype=np.float32) for term in (believed, detected, searched)]
    photos = np.repeat(np.arange(len(scenes)), [len(scene.boxes) for scene in scenes])
    wrong, others = wrong_classes(combine(terms, [1, 2 if scenes[0].beliefs else 5, 0], given), given, photos)
    return wrong.astype(float), others


def _of_labels(scene: Scene, faults: Floats, other_classes: list[str]) -> Iterator[Finding]:
    """`faults` has a column for each of `_KINDS`."""
    best, overlaps, probabilities = scene.best_detections(scene.labels())
    fixes, detected = scene.fitted_boxes(scene.labels()).copy(), (probabilities > 0) & (overlaps < _NO_CHANGE)
    fixes[detected] = scene.found[best[detected]]
    fixable = (detected | scene.searched[scene.classes]) & (iou(fixes, scene.boxes) < _NO_CHANGE)
    faults[~fixable, _KINDS.index(Fault.LOOSE)] = 0
    for row in np.flatnonzero(faults.sum(axis=1) >= LEAST_PROBABILITY):
        item, kind, fix = scene.objects[row], _KINDS[faults[row].argmax()], None
        if kind is Fault.WRONG_CLASS:
            fix = Annotation(other_classes[row], item.box)
        elif kind is Fault.LOOSE:
            fix = Annotation(item.category, _rounded(fixes[row]))
        yield Finding(scene.photo.name, kind, item.box, float(faults[row].sum()), item.category, fix)


def _of_candidates(scene: Scene, queries: Queries, missing: Floats) -> Iterator[Finding]:
    for row in np.flatnonzero(missing >= LEAST_PROBABILITY):
        fix = Annotation(scene.names[queries.classes[row]], _rounded(queries.boxes[row]))
        yield Finding(scene.photo.name, Fault.MISSING, fix.box, float(missing[row]), fix.category, fix)


def _without_rival_fixes(findings: list[Finding]) -> list[Finding]:
    """Of the findings whose fixes would label one object twice, only the surest."""
    kept: list[Finding] = []
    for finding in surest_first(findings):
        if not any(_are_rivals(finding, other) for other in kept):
            kept.append(finding)
    return kept


def _are_rivals(first: Finding, second: Finding) -> bool:
    """A change of class draws no box, so its only rival is a new box of that class."""
    renamed = [first.kind, second.kind].count(Fault.WRONG_CLASS)
    if not first.fix or not second.fix or renamed == 2:
        return False
    if renamed and first.fix.category != second.fix.category:
        return False
    return bool(iou_matrix(first.fix.box, second.fix.box)[0, 0] >= _SAME_OBJECT)


def _rounded(box: Floats) -> Box:
    x1, y1, x2, y2 = (round(float(value), 1) for value in box)
    return x1, y1, x2, y2
