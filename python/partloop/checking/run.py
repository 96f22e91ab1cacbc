"""Checking labels from start to end: it trains what `find_faults` needs."""

import logging
import os
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from partloop.backbone import DEFAULT_PATCHES, Backbone, FeatureCache, open_backbone
from partloop.checking.beliefs import held_out_beliefs
from partloop.checking.copies import find_copies
from partloop.checking.evidence import objects_of
from partloop.checking.faults import find_faults, surest_first
from partloop.data.findings import Finding
from partloop.data.labels import Annotation, LabelledPhoto, Labels
from partloop.detector import Trainer
from partloop.detector.resolution import choose_patches
from partloop.detector.training import TooFewBoxes
from partloop.duplicates import fingerprint
from partloop.errors import PartloopError
from partloop.formats import as_labels
from partloop.formats.readable import readable_photos
from partloop.formats.repairs import some
from partloop.photos import photo_size, read_photo
from partloop.runtime.threads import thread_count

log = logging.getLogger(__name__)
DETECTORS = 12
_FEWEST_BOXED_PHOTOS = 8
_FINE_PATCHES = 576
"""Objects that would call for a finer grid than this count as small."""
_MANY_PHOTOS = 300
"""With more, a fine grid or a second network would take several times as long as all the rest."""


@dataclass(frozen=True, slots=True)
class Check:
    findings: list[Finding]
    """The surest first."""
    labels: Labels
    """What was checked. Its `skipped` names the photos that could not be read."""
    notes: list[str]
    """What could not be checked, for the user to read."""


def check(
    labels: Labels | str | os.PathLike[str],
    features: str | None = None,
    *,
    backbone: Backbone | str | None = None,
    detectors: int = DETECTORS,
    seed: int = 0,
    threads: int | None = None,
) -> Check:
    """Finds missing boxes, wrong classes, loose boxes, boxes on nothing, and near copies across splits.

    Args:
        labels: In any format that partloop reads. All splits are checked, and nothing is changed.
        features: The detectors'. By default "deep", whose features are computed anyway, or "fast" for small
            objects. With "hog" no network runs, and classes are judged by the detectors alone.
        backbone: One network in place of both the detectors' and DINOv2, which judges the classes.
        detectors: So many of the commonest categories get a detector, which finds missing and loose boxes.
        seed: Fixes the result.

    Raises:
        PartloopError: The labels cannot be read, or too few readable photos have boxes.
    """
    given, threads = as_labels(labels), thread_count(threads)
    usable, fingerprints = readable(given, threads)
    if (boxed := sum(bool(objects_of(photo)) for photo in usable.photos)) < _FEWEST_BOXED_PHOTOS:
        raise PartloopError(
            "labels are checked against one another, which needs "
            f"{_FEWEST_BOXED_PHOTOS} or more photos with boxes; there are {boxed}"
        )
    trainer, beliefs = trainer_for(usable, features, backbone, detectors, seed, threads), None
    if features != "hog":
        network = backbone if isinstance(backbone, Backbone) else open_backbone(backbone, threads=threads)
        beliefs = held_out_beliefs(usable.photos, FeatureCache(network), patches_for(usable), seed=seed)
    detections = held_out_detections(usable, trainer, detectors)
    findings = find_faults(usable, detections, beliefs, seed)
    findings += find_copies(usable.photos, fingerprints)

    detected, notes = {item.category for found in detections.values() for item in found}, []
    if lacking := [name for name in _commonest(usable) if name not in detected]:
        notes.append(
            f"Loose boxes were not looked for in {some(lacking)}, and most missing ones will not be found: "
            f"only the {detectors} commonest categories get a detector (see --detectors), and only if their "
            "boxes are enough to train on."
        )
        log.warning("%s", notes[0])
    return Check(surest_first(findings), usable, notes)


def readable(labels: Labels, threads: int) -> tuple[Labels, dict[str, str]]:
    """The photos that can be read, with their sizes; and their fingerprints, by name."""
    skipped = list(labels.skipped)
    opened = list(readable_photos(_open, labels.photos, threads, "Reading photos", skipped))
    usable = Labels(labels.categories, [photo for photo, _ in opened], skipped=skipped)
    return usable, {photo.name: own for photo, own in opened}


def patches_for(labels: Labels) -> int:
    """The network's resolution. A finer one shows objects' edges better."""
    return _FINE_PATCHES if len(labels.photos) <= _MANY_PHOTOS else DEFAULT_PATCHES


def trainer_for(
    labels: Labels,
    features: str | None = None,
    backbone: Backbone | str | None = None,
    detectors: int = DETECTORS,
    seed: int = 0,
    threads: int = 1,
) -> Trainer:
    """By default, one that shares the beliefs' features, unless the objects are small and the photos few."""
    if features is None:
        is_fine = choose_patches(labels.photos, _commonest(labels)[:detectors]) <= _FINE_PATCHES
        if is_fine or len(labels.photos) > _MANY_PHOTOS:
            return Trainer("deep", backbone=backbone, patches=patches_for(labels), seed=seed, threads=threads)
        features = None if backbone else "fast"
    return Trainer(features, backbone=backbone, seed=seed, threads=threads)


def held_out_detections(
    labels: Labels, trainer: Trainer, most: int = DETECTORS
) -> dict[str, list[Annotation]]:
    """By photo name, the cross-validated detections of the `most` commonest categories."""
    try:
        found = trainer.fit(labels, _commonest(labels)[:most]).held_out if most else {}
    except TooFewBoxes:
        return {}
    return {
        name: [Annotation(one.label, _box(one.box), one.probability) for one in some]
        for name, some in found.items()
    }


def _box(values: tuple[float, ...]) -> tuple[float, float, float, float]:
    x1, y1, x2, y2 = values
    return x1, y1, x2, y2


def _commonest(labels: Labels) -> list[str]:
    counts = Counter(item.category for photo in labels.photos for item in objects_of(photo))
    return [name for name, _ in counts.most_common()]


def _open(photo: LabelledPhoto, path: Path) -> tuple[LabelledPhoto, str]:
    """The photo with its size, and its fingerprint."""
    width, height = photo_size(path)
    return replace(photo, width=width, height=height), fingerprint(read_photo(path, at_least=64))
