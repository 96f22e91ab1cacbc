"""The files and services that a project's settings name."""

import hashlib
import json
import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from partloop.backbone import FAST_BACKBONE, Backbone, open_backbone
from partloop.data.labels import Answer, Labels
from partloop.errors import PartloopError
from partloop.formats import as_labels, read_answers
from partloop.formats.manifest import is_export
from partloop.project.settings import Settings
from partloop.runtime.outputs import keep
from partloop.sources import FolderSource, Photo, Source, open_source

log = logging.getLogger(__name__)
_BACKGROUND = ("street", "living room", "dinner table")


class Inputs:
    """Each is opened when it is first used, and raises PartloopError if it is unusable.

    Relative paths start from `base`. A project that `is_new` is refused for faults that a run passes over.
    """

    def __init__(self, settings: Settings, base: Path, *, is_new: bool = False) -> None:
        self._settings, self._base, self._is_new = settings, base, is_new

    def _path(self, text: str) -> Path:
        return self._base / Path(text).expanduser()

    def check(self) -> None:
        """Open them all, so that a fault shows before anyone is paid."""
        _ = self.source, self.test, self.open_backbones(None), self.recorded, self.truth
        if isinstance(self.source, FolderSource) and (note := self.source.explain_unmatched(self._terms)):
            log.warning("%s", note)

    @property
    def places(self) -> list[Path]:
        """The test set and the crowd's file, with any export that holds them. Nothing may replace these."""
        named = (self._settings.test, self._settings.crowd.partition(":")[2])
        paths = [self._path(name).resolve() for name in named if name]
        return [*paths, *(folder for path in paths for folder in path.parents if is_export(folder))]

    @property
    def _terms(self) -> dict[str, list[str]]:
        settings = self._settings
        return {keyword: settings.terms(keyword) for keyword in (*settings.categories, *settings.background)}

    @cached_property
    def source(self) -> Source:
        settings = self._settings
        return open_source(
            settings.source,
            keywords=[term for terms in self._terms.values() for term in terms],
            base=self._base,
            seed=settings.seed,
            contact=settings.contact,
            endpoint=settings.endpoint,
            licences=settings.licences,
        )

    @cached_property
    def background(self) -> list[str]:
        categories = self._settings.categories
        if self._settings.background or len(categories) > 1:
            return self._settings.background
        if isinstance(self.source, FolderSource):
            return self.source.other_keywords()[: len(_BACKGROUND)]
        return [keyword for keyword in _BACKGROUND if keyword != categories[0].casefold()]

    def origin(self, photo: Photo) -> Path:
        """Where a photo came from, which is how recorded answers and true labels name it."""
        folder = self._settings.source.partition(":")[2]
        name = photo.name.removeprefix(f"{photo.file[:12]}/")  # What made a taken name unique.
        return self._path(folder).absolute() / name if folder else Path(name)

    def open_backbones(self, threads: int | None) -> tuple[Backbone | None, Backbone | None]:
        """The detector's network, and the one that judges the labels. Deep features use one for both."""
        settings = self._settings
        if settings.features == "hog":
            return None, None
        if settings.features == "deep":
            backbone = self._open(settings.backbone, threads)
            return backbone, backbone
        return self._open(settings.backbone or FAST_BACKBONE, threads), self._open(settings.teacher, threads)

    def _open(self, name: str, threads: int | None) -> Backbone:
        is_file = name and self._path(name).exists()
        return open_backbone(self._path(name) if is_file else name or None, threads=threads)

    @cached_property
    def test(self) -> Labels | None:
        if not self._settings.test:
            return None
        path = self._path(self._settings.test)
        labels = read_labels_of(path, self._settings.categories, purpose="test")
        if lost := lost_photos(labels):
            fault = f"{len(lost)} of the test photos in {path} cannot be found, such as {lost[0]}"
            if self._is_new or not any(photo.path for photo in labels.photos):
                raise PartloopError(fault)
            log.warning("%s. The scores leave them out.", fault)
        boxed = {found.category for photo in labels.photos for found in photo.annotations if not found.ignore}
        labels.categories = [name for name in labels.categories if name in boxed]
        if not labels.categories:
            raise PartloopError(f"{path} has no boxes of {', '.join(self._settings.categories)} to test on")
        if untested := [name for name in self._settings.categories if name not in labels.categories]:
            log.warning("%s has no %s, which the scores therefore leave out.", path, " or ".join(untested))
        return labels

    @property
    def test_paths(self) -> list[Path]:
        return [photo.path for photo in self.test.photos if photo.path] if self.test else []

    @cached_property
    def test_digest(self) -> str:
        """Changes with the test set's labels, but not when it is moved. Empty if there is none."""
        if self.test is None:
            return ""
        photos = sorted(
            (Path(photo.name).name, sorted((one.category, one.box, one.ignore) for one in photo.annotations))
            for photo in self.test.photos
        )
        return hashlib.sha256(json.dumps(photos).encode()).hexdigest()[:12]

    @cached_property
    def recorded(self) -> list[Answer] | None:
        kind, _, name = self._settings.crowd.partition(":")
        if kind != "replay":
            return None
        answers = read_answers(self._path(name))
        keep(self._path(name))
        found = {answer.category.casefold() for answer in answers}
        unanswered = [category for category in self._settings.categories if category.casefold() not in found]
        if unanswered and "" not in found:
            raise PartloopError(
                f"{name} has no answers about {' or '.join(unanswered)}; it has {', '.join(sorted(found))}"
            )
        return answers

    @cached_property
    def truth(self) -> Labels | None:
        """What a simulated crowd answers from."""
        kind, _, name = self._settings.crowd.partition(":")
        return read_labels_of(self._path(name), self._settings.categories) if kind == "simulated" else None


def lost_photos(labels: Labels) -> list[str]:
    return [*labels.skipped, *(photo.name for photo in labels.photos if photo.path is None)]


def read_labels_of(path: Path, categories: Sequence[str], **options: Any) -> Labels:
    """A file's labels for these categories, spelt as they are here. Other categories keep their boxes.

    options: those of `as_labels`.
    """
    labels = as_labels(path, **options)
    ours = {name.casefold(): name for name in categories}
    spelling = {name: ours.get(name.casefold(), name) for name in labels.categories}
    if labels.categories == ["object"] and len(categories) == 1:
        spelling = {"object": categories[0]}
    shared = [name for name in categories if name in spelling.values()]
    if not shared:
        raise PartloopError(f"{path} has no {' or '.join(categories)}; it has {', '.join(labels.categories)}")
    for photo in labels.photos:
        photo.annotations = [replace(found, category=spelling[found.category]) for found in photo.annotations]
        if photo.checked is not None:
            photo.checked = {spelling.get(name, name): sure for name, sure in photo.checked.items()}
    keep(path)
    return Labels(shared, labels.photos, skipped=labels.skipped)
