"""Bringing the owner's own labels into a project. They are trusted, and cost nothing."""

import json
import logging
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from partloop.crowd.tasks import OWNER
from partloop.data.boxes import Box
from partloop.data.labels import Answer, LabelledPhoto
from partloop.errors import PartloopError
from partloop.loop.gathering import open_collector
from partloop.loop.inputs import Inputs, lost_photos, read_labels_of
from partloop.photos import PhotoError, read_photo
from partloop.runtime.progress import progress
from partloop.sources import FolderSource, Photo
from partloop.sources.base import Hit, Page

if TYPE_CHECKING:
    from partloop.loop.project import Project

log = logging.getLogger(__name__)


class Imported(NamedTuple):
    added: int
    """The labels that were new."""
    lost: list[str]
    """The photos that could not be found or read."""


class _NamedPhotos(FolderSource):
    """A source in which a photo's name finds that photo."""

    def __init__(self, photos: list[LabelledPhoto]) -> None:
        self._hits = {photo.name: Hit(photo.name, str(photo.path), photo.credit) for photo in photos}

    def search(self, term: str, token: str | None = None) -> Page:
        return Page([self._hits[term]])


def import_labels(project: "Project", path: Path, examples: bool, images: Path | None) -> Imported:
    store = project.store
    labels = read_labels_of(path, project.settings.categories, images)
    photos = [photo for photo in labels.photos if photo.path]
    if not photos:
        raise PartloopError(
            f"none of the photos that {path} names can be found; give their folder as --images"
        )
    lost = lost_photos(labels)
    if foreign := {found.category for photo in photos for found in photo.annotations} - {*labels.categories}:
        log.warning("Left out %s, which the project's categories lack.", ", ".join(sorted(foreign)))

    collector = open_collector(project, Inputs(project.settings, project.folder), _NamedPhotos(photos), 1)
    kept = []
    for photo in progress(photos, title="Importing"):
        harvest = collector.collect([photo.name], 1)
        kept += [(photo, copy) for copy in harvest.photos]
        for rejection in harvest.rejections:
            log.warning("Left out %s: %s.", photo.name, rejection.reason)
            try:
                read_photo(photo.path or "", at_least=1)
            except PhotoError:
                lost.append(photo.name)

    given = {(old.image, old.category): old.boxes for old in store.answers() if old.worker == OWNER}
    added = 0
    with store.transaction():
        for photo, copy in kept:
            name = store.add_photo(copy)
            for category in labels.categories:
                boxes, ignored = (_boxes(photo, category, copy, ignore) for ignore in (False, True))
                if not boxes and (examples or not photo.completeness(category)):
                    continue
                if ignored or (name, category) in given:
                    store.keep("loop/ignored", json.dumps([name, category]), ignored)
                if given.get((name, category)) != boxes:
                    store.add_answer(Answer(name, category, OWNER, boxes), bought=False)
                    added += 1
    if lost:
        log.warning("Left out %d photos that cannot be found or read, such as %s.", len(lost), lost[0])
    return Imported(added, lost)


def _boxes(photo: LabelledPhoto, category: str, copy: Photo, ignore: bool) -> tuple[Box, ...]:
    """In the pixels of the project's copy, which may have come at another size."""
    across, down = copy.width / (photo.width or copy.width), copy.height / (photo.height or copy.height)
    boxes = (found.box for found in photo.objects(category) if found.ignore == ignore)
    return tuple((x1 * across, y1 * down, x2 * across, y2 * down) for x1, y1, x2, y2 in boxes)
