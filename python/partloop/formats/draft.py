"""What readers fill in as they go, and the one place where it becomes clean `Labels`."""

import math
import os
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from partloop.data.boxes import Box
from partloop.data.frames import clip_of
from partloop.data.labels import Annotation, Credit, LabelledPhoto, Labels
from partloop.errors import PartloopError
from partloop.formats import geometry
from partloop.formats.locate import Match, PhotoFinder, confirm, has_other_suffix, name_parts
from partloop.formats.parsing import MAX_BOXES, category_name
from partloop.formats.repairs import Repair, Repairs, some
from partloop.formats.subsets import one_split
from partloop.photos import Header, PhotoError, is_photo_name, photo_header, walk
from partloop.runtime.progress import progress

UNNAMED = "object"
"""The category of boxes that have none."""


@dataclass(slots=True)
class LabelFile(Labels):
    """Labels that were read from disk."""

    category_ids: dict[str, int] = field(default_factory=dict)
    image_ids: dict[str, int | str] = field(default_factory=dict)
    """A COCO file's own ids, by name. COCO output keeps them."""


@dataclass(slots=True)
class Entry:
    """A photo as its label file describes it."""

    name: str
    home: Path
    """The folder that the name is relative to."""
    subset: str = ""
    """The label file's name or CVAT's subset, which the photos' folder may be named for."""
    size: tuple[int, int] | None = None
    annotations: list[Annotation] = field(default_factory=list)
    fractions: bool = False
    """Whether the boxes are shares of the photo's width and height."""
    path_hint: str = ""
    name_is_stem: bool = False
    alias: str = ""
    """The name to try if no photo has that stem."""
    label_file: Path | None = None
    """Its own, in formats that have one a photo."""
    checked: dict[str, float] | None = None
    credit: Credit | None = None
    coco_id: int | str | None = None
    offered: frozenset[str] = frozenset()
    """The categories that its file declares."""
    split: str | None = None
    folder_split: str | None = None
    """The split that its label file or folder is named for. It counts only if other photos' differs."""
    model_labelled: bool = False
    unread: list[str] = field(default_factory=list)
    """The category of each shape that gives no box."""
    embedded: Callable[[], Path] | None = None
    """Saves the copy of the photo that the label file holds."""
    if_overhanging: str = ""
    """The error to raise if a box overruns the photo, which would show that the file was misread."""

    def add(self, category: str, box: Box, probability: float = 1.0, ignore: bool = False) -> None:
        if len(self.annotations) >= MAX_BOXES:
            raise ValueError(f"{self.name} has more than the limit of {MAX_BOXES:,} boxes")
        if not math.isfinite(sum(box)):
            raise ValueError(f"a box on {self.name} is too large")
        if not 0 <= probability <= 1:
            raise ValueError(f"the probability {probability:g} is not between 0 and 1")
        self.annotations.append(Annotation(category_name(category) or UNNAMED, box, probability, ignore))

    def move(self, change: Callable[[Box], Box]) -> None:
        self.annotations = [
            Annotation(old.category, change(old.box), old.probability, old.ignore) for old in self.annotations
        ]


class Draft:
    def __init__(self, every_annotator: bool, ids: LabelFile | None = None) -> None:
        self.every_annotator = every_annotator
        self.ids = ids
        """The labels that COCO results refer to."""
        self.folder_split: str | None = None
        """For the photos of the file that is being read."""
        self.one_file_per_photo = False
        """Whether the photos beside the labelled ones should have had label files too."""
        self.last_resort: Path | None = None
        """Where to look for photos that a ZIP lacks."""
        self.categories: dict[str, None] = {}
        """Those that the file declares, in its order. Others follow as they appear."""
        self.category_ids: dict[str, int] = {}
        self.entries: dict[tuple[Path, str, str], Entry] = {}
        self.repairs = Repairs()

    def declare(self, names: list[str]) -> None:
        self.categories.update(dict.fromkeys(category_name(name) or UNNAMED for name in names))

    def photo(self, name: str, home: Path, subset: str = "", size: tuple[int, int] | None = None) -> Entry:
        """The entry for a photo, which is made when it is first named."""
        entry = self.entries.get((home, subset, name))
        if entry is None:
            if not (name and isinstance(name, str)):
                raise ValueError("the photo has no name")
            entry = self.entries[home, subset, name] = Entry(
                name, home, subset, folder_split=self.folder_split
            )
        entry.size = entry.size or size
        return entry

    def finish(self, source: Path, images: Path | None) -> LabelFile:
        """Finds the photos and mends the boxes. Raises PartloopError if no labelled photo is left."""
        if len({entry.folder_split for entry in self.entries.values()}) > 1:
            for entry in self.entries.values():
                entry.split = entry.split or entry.folder_split
        entries, paths = self._locate(images)
        if self.one_file_per_photo and not images:
            self._note_photos_without_labels(paths)
        for entry in entries:
            if entry.checked:
                entry.checked = {
                    category_name(name) or UNNAMED: probability for name, probability in entry.checked.items()
                }
            # Some tables say "no object" with 0,0,0,0 and no category.
            drawn = (a.category for a in entry.annotations if a.category != UNNAMED or a.box[:2] != a.box[2:])
            self.declare([*drawn, *(entry.checked or ())])
        # Of files read together, each speaks only for its own categories.
        partial = {
            offered: dict.fromkeys(sorted(offered), 1.0)
            for offered in {entry.offered for entry in entries}
            if offered and not offered.issuperset(self.categories)
        }
        _name_uniquely(entries, paths, source)
        labels = LabelFile([], [])
        boxed = {item.category for entry in entries for item in entry.annotations}
        for entry, path in progress(
            zip(entries, paths, strict=True), title="Reading labels", total=len(paths)
        ):
            try:
                header = photo_header(path) if path else None
            except PhotoError as error:
                header = None
                labels.notes.append(str(error))
            if entry.fractions and not (header or entry.size):
                labels.skipped.append(entry.name)
                continue
            if entry.checked is None:
                entry.checked = partial.get(entry.offered)
            self._fit(entry, header)
            if (photo := self._tidy(entry, path, boxed)) is None:
                continue
            labels.photos.append(photo)
            if entry.coco_id is not None:
                labels.image_ids[entry.name] = entry.coco_id
        if labels.skipped:
            remedy = (
                f"boxes in {source} are fractions of the photo's size; name the photos' folder with --images"
            )
            if not labels.photos:
                raise PartloopError(f"found none of the photos ({some(labels.skipped)}): {remedy}")
            labels.notes.append(
                f"skipped {len(labels.skipped)} missing or broken photos ({some(labels.skipped)}): {remedy}"
            )
        labels.notes += self.repairs.notes()
        if not labels.photos:
            raise PartloopError("; ".join([f"{source} holds no labelled photo", *labels.notes]))
        labels.categories, labels.category_ids = list(self.categories), self.category_ids
        return labels

    def _fit(self, entry: Entry, header: Header | None) -> None:
        """Brings the boxes into the pixels of the upright photo as it is on disk."""
        stated = entry.size
        entry.size = header[:2] if header else stated
        if entry.size is None:
            return
        width, height = entry.size
        if entry.if_overhanging:
            boxes = [item.box for item in entry.annotations]
            overrun = any(x2 > 1.05 * width or y2 > 1.05 * height for _, _, x2, y2 in boxes)
            if overrun and all(x2 - x1 <= width + 1 and y2 - y1 <= height + 1 for x1, y1, x2, y2 in boxes):
                raise PartloopError(entry.if_overhanging)
        if entry.fractions:
            entry.move(lambda box: geometry.scaled(box, width, height))
        elif header and stated and stated != entry.size and entry.annotations:
            across, down = width / stated[0], height / stated[1]
            if stated == (height, width) and header.orientation >= 5:
                # Some tools state the stored size but show the photo upright; their boxes overrun that size.
                boxes = [annotation.box for annotation in entry.annotations]
                if all(max(box[::2]) <= height + 1 and max(box[1::2]) <= width + 1 for box in boxes):
                    entry.move(lambda box: geometry.upright(box, header.orientation, width, height))
                    self.repairs.add(Repair.TURNED, entry.name)
            elif abs(across / down - 1) < 0.01:
                entry.move(lambda box: geometry.scaled(box, across, down))
                self.repairs.add(Repair.SCALED, entry.name)
            else:
                self.repairs.add(Repair.OTHER_SIZE, entry.name)

    def _tidy(self, entry: Entry, path: Path | None, boxed: set[str]) -> LabelledPhoto | None:
        """None for a photo that is left with no box, though somebody marked something on it."""
        kept: dict[tuple[str, Box], Annotation] = {}
        for annotation in entry.annotations:
            box = self.repairs.tidy(annotation.box, entry.size, entry.name)
            if box is None:
                continue
            if (annotation.category, box) in kept:
                self.repairs.add(Repair.REPEATED, entry.name)
            else:
                kept[annotation.category, box] = (
                    annotation if box == annotation.box else replace(annotation, box=box)
                )
        for _ in entry.unread:
            self.repairs.add(Repair.NOT_A_BOX, entry.name)
        # A box of 0,0,0,0 or -1,-1,-1,-1 is how some tables say "no object".
        if not kept and (entry.unread or any(max(item.box) > 0 for item in entry.annotations)):
            self.repairs.add(Repair.NOT_NEGATIVE, entry.name)
            return None
        checked = entry.checked
        if unboxed := boxed.intersection(category_name(name) or UNNAMED for name in entry.unread):
            # The photo holds one more of these than its boxes show, so the rest of it is not background.
            known = dict.fromkeys(self.categories, 1.0) if checked is None else checked
            checked = {name: probability for name, probability in known.items() if name not in unboxed}
        width, height = entry.size or (None, None)
        photo = LabelledPhoto(entry.name, path, width, height, list(kept.values()), checked, entry.credit)
        photo.group, photo.split, photo.model_labelled = (
            clip_of(entry.name),
            entry.split,
            entry.model_labelled,
        )
        return photo

    def _locate(self, images: Path | None) -> tuple[list[Entry], list[Path | None]]:
        """The entries, those that spell one photo's name alike joined into one, and their photos."""
        finder = PhotoFinder(images, (entry.name for entry in self.entries.values()))
        distinct: dict[object, tuple[Entry, Match | None]] = {}
        for entry in self.entries.values():
            match = _find(entry, finder, use_hint=not images)
            if not match and self.last_resort:
                match = finder.find(entry.name, self.last_resort, entry.subset)
            if not match and entry.embedded:
                match = Match(str(entry.embedded()), 0)
            spelling = "/".join(name_parts(entry.name)).casefold()
            key: object = (spelling, match.path) if match and not entry.fractions else id(entry)
            first, _ = distinct.setdefault(key, (entry, match))
            if first is entry:
                continue
            if entry.name != first.name and entry.coco_id is not None and entry.subset == first.subset:
                distinct[id(entry)] = entry, match  # Two ids in one file are two photos.
            else:
                first.annotations += entry.annotations
                first.unread += entry.unread
                first.offered |= entry.offered
                first.split = one_split(first.split, entry.split)
        entries = [entry for entry, _ in distinct.values()]
        paths = confirm([entry.name for entry in entries], [match for _, match in distinct.values()])
        for (entry, match), path in zip(distinct.values(), paths, strict=True):
            if path and match and match.agreeing and has_other_suffix(entry.name, match.path):
                self.repairs.add(Repair.OTHER_SUFFIX, entry.name)
        return entries, paths

    def _note_photos_without_labels(self, paths: list[Path | None]) -> None:
        used = {os.path.split(path) for path in paths if path}
        for folder in sorted({folder for folder, _ in used}):
            for name in next(walk(Path(folder)), (folder, []))[1]:
                if is_photo_name(name) and (folder, name) not in used:
                    self.repairs.add(Repair.NO_LABEL_FILE, name)


def _find(entry: Entry, finder: PhotoFinder, use_hint: bool) -> Match | None:
    if entry.path_hint and use_hint:
        hinted = os.path.join(entry.home, entry.path_hint)  # noqa: PTH118 - unlike Path's, these never raise
        if os.path.isfile(hinted):  # noqa: PTH113
            return Match(str(Path(hinted).absolute()), 0)
        if finder.holds_photos(folder := hinted.rpartition("/")[0]):
            # The photo's folder is there, so a photo of its name anywhere else is another one.
            return finder.in_folder(folder, name_parts(entry.path_hint)[-1])
    if match := finder.find(entry.name, entry.home, entry.subset):
        return match
    match = finder.find(entry.alias, entry.home) if entry.alias else None
    return match and Match(match.path, 0)


def _name_uniquely(entries: list[Entry], paths: list[Path | None], source: Path) -> None:
    """Where two folders use one name, as splits do, all names get their folder in front."""
    aliases = Counter(entry.alias or entry.name for entry in entries)
    for entry, path in zip(entries, paths, strict=True):
        if entry.name_is_stem:
            guess = entry.name if is_photo_name(entry.name) else f"{entry.name}.jpg"
            entry.name = (
                path.name if path else entry.alias if entry.alias and aliases[entry.alias] == 1 else guess
            )
    names = [entry.name for entry in entries]
    root = (source if source.is_dir() else source.parent).absolute()
    for with_subset in (False, True):
        if len({entry.name for entry in entries}) == len(entries):
            return
        for entry, name in zip(entries, names, strict=True):
            folder = entry.home.absolute()
            folder = folder.relative_to(root) if folder.is_relative_to(root) else folder
            entry.name = f"{folder / entry.subset if with_subset else folder}/{name}".removeprefix("./")
