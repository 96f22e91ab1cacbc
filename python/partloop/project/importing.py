"""Bringing labels into a project: the owner's own, which are trusted, or a model's, which are suggestions."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from partloop.data.boxes import Box
from partloop.data.labels import Annotation, Answer, Key, LabelledPhoto
from partloop.data.predictions import Prediction
from partloop.data.tasks import OWNER, Response
from partloop.errors import PartloopError
from partloop.project.folder import ProjectFolder
from partloop.project.inputs import Inputs, lost_photos, read_labels_of
from partloop.project.queries import merged_labels
from partloop.project.store import PredictionSource, Store
from partloop.runtime.progress import progress
from partloop.sources import Collector, Photo, Rejection
from partloop.sources.base import Hit
from partloop.sources.folder import LocalFiles

log = logging.getLogger(__name__)


class Imported(NamedTuple):
    added: int
    """The labels that were new."""
    lost: list[str]
    """The photos that could not be found or read."""
    suggested: int = 0
    """The photos that got a model's boxes as suggestions."""


def import_labels(project: ProjectFolder, path: Path, examples: bool, **options: Any) -> Imported:
    """See `Project.import_labels`. Call it with the project locked."""
    store = project.store
    labels = read_labels_of(path, project.settings.categories, purpose="train", **options)
    photos = [photo for photo in labels.photos if photo.path]
    if not photos:
        raise PartloopError(
            f"none of the photos that {path} names can be found; give their folder as --images"
        )
    if foreign := {found.category for photo in photos for found in photo.annotations} - {*labels.categories}:
        log.warning("Left out %s, which the project's categories lack.", ", ".join(sorted(foreign)))
    lost = lost_photos(labels)
    copies = _copy_photos(project, photos, lost)
    if lost:
        log.warning("Left out %d photos that cannot be found or read, such as %s.", len(lost), lost[0])

    given = {(one.image, one.category): one.boxes for one in store.answers() if one.worker == OWNER}
    answers: dict[Key, Answer] = {}
    regions: dict[Key, tuple[Box, ...]] = {}
    suggestions: dict[Key, list[Prediction]] = {}
    with store.transaction():
        for photo, copy in copies:
            name = store.add_photo(copy)
            for category in labels.categories:
                found = _scaled(photo, category, copy)
                boxes = tuple(one.box for one in found if not one.ignore)
                if photo.model_labelled:
                    if boxes:
                        suggestions[name, category] = _as_predictions(found)
                elif boxes or (not examples and photo.completeness(category)):
                    if (name, category) in answers and answers[name, category].boxes != boxes:
                        log.warning("%s is the same file as %s, whose label it replaces.", photo.name, name)
                    answers[name, category] = Answer(name, category, OWNER, boxes, (copy.width, copy.height))
                    regions[name, category] = tuple(one.box for one in found if one.ignore)
        new = [answer for key, answer in answers.items() if given.get(key) != answer.boxes]
        store.add_responses([Response.of(answer, bought=False) for answer in new])
        store.save_ignored_regions({key: boxes for key, boxes in regions.items() if boxes or key in given})
        _suggest(store, suggestions)
    store.save_labels(merged_labels(project))
    return Imported(len(new), lost, len({name for name, _ in suggestions}))


def _copy_photos(
    project: ProjectFolder, photos: Sequence[LabelledPhoto], lost: list[str]
) -> list[tuple[LabelledPhoto, Photo]]:
    """Each photo with the project's copy of it. Those that cannot be read are added to `lost`."""
    inputs = Inputs(project.settings, project.folder)
    collector = Collector(LocalFiles(), project.photo_folder, test_photos=inputs.test_paths)
    copies = []
    for photo in progress(photos, title="Importing"):
        copy = collector.add(Hit(photo.name, str(photo.path), photo.credit))
        if isinstance(copy, Rejection):
            log.warning("Left out %s: %s.", photo.name, copy.reason)
            if "test photo" not in copy.reason:
                lost.append(photo.name)
        else:
            copies.append((photo, copy))
    return copies


def _scaled(photo: LabelledPhoto, category: str, copy: Photo) -> list[Annotation]:
    """In the pixels of the file, where the labels state another size."""
    across, down = copy.width / (photo.width or copy.width), copy.height / (photo.height or copy.height)
    scaled = []
    for one in photo.objects(category):
        x1, y1, x2, y2 = one.box
        scaled.append(
            Annotation(
                category, (x1 * across, y1 * down, x2 * across, y2 * down), one.probability, one.ignore
            )
        )
    return scaled


def _as_predictions(found: Sequence[Annotation]) -> list[Prediction]:
    """The other model's threshold is not known, but every box that it wrote was above it."""
    ranked = sorted((one for one in found if not one.ignore), key=lambda one: -one.probability)
    return [Prediction(one.box, 1.0, one.probability) for one in ranked]


def _suggest(store: Store, suggestions: dict[Key, list[Prediction]]) -> None:
    """The photos become candidates of the next round that is planned."""
    store.save_predictions(PredictionSource.IMPORTED, suggestions, replace=False)
    store.add_candidates(suggestions, max(store.round_limits(), default=0) + 1)
