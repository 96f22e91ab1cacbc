"""What readers fill in as they go, and the one place where it becomes clean `Labels`."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from partloop.data.boxes import Box
from partloop.data.labels import Annotation, Credit, LabelledPhoto, Labels
from partloop.errors import PartloopError
from partloop.formats import geometry
from partloop.formats.locate import PhotoFinder, name_parts, settle
from partloop.formats.parsing import MAX_BOXES, category_name
from partloop.formats.repairs import Repair, Repairs, some
from partloop.photos import Header, PhotoError, is_photo_name, photo_header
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
    split: str = ""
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

    def add(self, category: str, box: Box, probability: float = 1.0, ignore: bool = False) -> None:
        if len(self.annotations) >= MAX_BOXES:
            raise ValueError(f"{self.name} has more than the limit of {MAX_BOXES:,} boxes")
        if not 0 <= probability <= 1:
            raise ValueError(f"the probability {probability:g} is not between 0 and 1")
        self.annotations.append(Annotation(category_name(category) or UNNAMED, box, probability, ignore))

    def move(self, change: Callable[[Box], Box]) -> None:
        self.annotations = [
            Annotation(old.category, change(old.box), old.probability, old.ignore) for old in self.annotations
        ]


class Draft:
    def __init__(self, every_annotator: bool) -> None:
        self.every_annotator = every_annotator
        self.categories: dict[str, None] = {}
        """Those that the file declares, in its order. Others follow as they appear."""
        self.category_ids: dict[str, int] = {}
        self.entries: dict[tuple[Path, str, str], Entry] = {}
        self.repairs = Repairs()

    def declare(self, names: list[str]) -> None:
        self.categories.update(dict.fromkeys(category_name(name) or UNNAMED for name in names))

    def photo(self, name: str, home: Path, split: str = "", size: tuple[int, int] | None = None) -> Entry:
        entry = self.entries.get((home, split, name))
        if entry is None:
            if not name:
                raise ValueError("the photo has no name")
            entry = self.entries[home, split, name] = Entry(name, home, split)
        entry.size = entry.size or size
        return entry

    def finish(self, source: Path, images: Path | None) -> LabelFile:
        entries, paths = _locate(list(self.entries.values()), images)
        for entry in entries:
            if entry.checked:
                entry.checked = {category_name(name) or UNNAMED: sure for name, sure in entry.checked.items()}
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
            labels.photos.append(self._tidy(entry, path))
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

    def _tidy(self, entry: Entry, path: Path | None) -> LabelledPhoto:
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
        width, height = entry.size or (None, None)
        return LabelledPhoto(
            entry.name, path, width, height, list(kept.values()), entry.checked, entry.credit
        )


def _locate(entries: list[Entry], images: Path | None) -> tuple[list[Entry], list[Path | None]]:
    """The entries, those that spell one photo's name alike joined into one, and their photos."""
    finder = PhotoFinder(images)
    distinct: dict[object, tuple[Entry, tuple[str, int] | None]] = {}
    for entry in entries:
        hinted = entry.home / entry.path_hint if entry.path_hint and not images else None
        if hinted and _is_file(hinted):
            match: tuple[str, int] | None = str(hinted.absolute()), 0
        else:
            match = finder.find(entry.name, entry.home, entry.split)
            if not match and entry.alias and (other := finder.find(entry.alias, entry.home)):
                match = other[0], 0
        spelling = "/".join(name_parts(entry.name)).casefold()
        key = (spelling, match[0]) if match and not entry.fractions else id(entry)
        first, _ = distinct.setdefault(key, (entry, match))
        if first is not entry:
            first.annotations += entry.annotations
            first.offered |= entry.offered
    entries = [entry for entry, _ in distinct.values()]
    return entries, settle([entry.name for entry in entries], [match for _, match in distinct.values()])


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:
        return False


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
    root = source if source.is_dir() else source.parent
    for with_split in (False, True):
        if len({entry.name for entry in entries}) == len(entries):
            return
        for entry, name in zip(entries, names, strict=True):
            folder = entry.home.relative_to(root) if entry.home.is_relative_to(root) else entry.home
            entry.name = f"{folder / entry.split if with_split else folder}/{name}".removeprefix("./")
