"""YOLO: a text file a photo, with a class id and the box's centre and size as fractions of the photo's."""

import math
import os
from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import yaml

from partloop.data.labels import LabelledPhoto
from partloop.errors import PartloopError
from partloop.formats import manifest, yolo_layout
from partloop.formats.class_lists import class_lists, is_class_list, is_yaml, read_classes, read_yaml
from partloop.formats.draft import Draft, Entry
from partloop.formats.locate import stem_of
from partloop.formats.parsing import read_text, reading
from partloop.formats.repairs import Repair
from partloop.formats.subsets import one_split, split_of_path
from partloop.formats.yolo_layout import Item, mirrored
from partloop.formats.yolo_lines import Line, keypoint_values, parse_line, shape_of
from partloop.photos import is_photo_name, walk

_SETTINGS_NAMES = ("data.yaml", "data.yml", "dataset.yaml", "obj.data")


def read_named(path: Path, draft: Draft) -> bool:
    """Reads a data.yaml, obj.data, list of photos or label file. False if `path` is none of these."""
    suffix = path.suffix.lower()
    if suffix in (".yaml", ".yml", ".names", ".data"):
        if not read_text(path).strip():
            raise PartloopError(f"{path} is empty")
        if yolo_layout.listed_splits(path):
            _read(yolo_layout.items_of_settings(path, draft.repairs, named=True), path, draft)
        elif files := yolo_layout.label_files_below(path.parent):
            _read_unlisted(files, path, draft)
        else:
            raise PartloopError(f"found no YOLO label files for {path}")
    elif suffix == ".txt" and yolo_layout.is_label_file(path):
        _read([Item(path)], path, draft)
    elif suffix == ".txt" and yolo_layout.is_photo_list(path):
        items = yolo_layout.items_of_list(path, draft.repairs)
        if not any(item.has_label for item in items):
            return False
        _read(items, path, draft)
    else:
        return False
    return True


def read_folder(files: list[Path], root: Path, draft: Draft) -> None:
    """Reads what the folder's data.yaml lists, or if that finds nothing, all of its label `files`."""
    settings = _settings_file(root)
    if settings and manifest.has_own_val(manifest.load(settings.parent)):
        settings = None  # Its lists are for Ultralytics, and lack any photo that was added since.
    items = yolo_layout.items_of_settings(settings, draft.repairs, named=False) if settings else []
    if not (settings and items):
        _read_unlisted(files, root, draft)
        return
    _read(items, settings, draft)
    listed = {str(item.label) for item in items}
    for path in files:
        if os.path.abspath(path) not in listed:  # noqa: PTH100 - links must stay as they are
            draft.repairs.add(Repair.UNLISTED, str(path.relative_to(root)))


def _settings_file(root: Path) -> Path | None:
    """In the folder, or in the one folder that wraps everything, as in many a ZIP."""
    for level, names in walk(root):
        usual = [level / name for name in names if name.lower() in _SETTINGS_NAMES]
        others = [level / name for name in names if is_yaml(Path(name))]
        for path in usual or (others if len(others) == 1 else []):
            if yolo_layout.listed_splits(path):
                return path
        if sum(child.is_dir() and child.name[0] != "." for child in level.iterdir()) != 1:
            break
    return None


def _read_unlisted(files: list[Path], source: Path, draft: Draft) -> None:
    """With a data.yaml, Ultralytics defines a photo in images/ that has no label file as a negative."""
    root = source if source.is_dir() else source.parent
    items = [Item(path) for path in files]
    stems = {(path.parent, path.stem.casefold()) for path in files}
    folders = dict.fromkeys(path.parent for path in files)
    for top in (folder for folder in folders if folders.keys().isdisjoint(folder.parents)):
        photos = mirrored(top.absolute(), "labels", "images")
        if photos != top.absolute() and any(is_yaml(path) for path, _ in class_lists(top, root)):
            for folder, names in walk(photos):
                home = top / folder.relative_to(photos)
                for name in filter(is_photo_name, names):
                    if (home, stem_of(name).casefold()) not in stems:
                        items.append(Item(home / f"{stem_of(name)}.txt", False, folder / name))
    draft.one_file_per_photo = True
    for entry in _read(items, source, draft):
        if entry.home.is_relative_to(root):
            entry.folder_split = split_of_path(entry.home.relative_to(root).parts)


def _read(items: list[Item], source: Path, draft: Draft) -> list[Entry]:
    root = source if source.is_dir() else source.parent
    is_list = source.is_file() and is_class_list(source.name) and not yolo_layout.is_label_file(source)
    named = read_classes(source) if is_list else []

    @cache
    def classes(folder: Path) -> tuple[Path | None, tuple[str, ...], Path | None]:
        """The list of classes for a folder of labels, its names, and the data.yaml."""
        lists = [(source, named)] if named else list(class_lists(folder, root))
        origin, names = lists[0] if lists else (None, [])
        draft.declare(names)
        if not names:
            draft.repairs.add(Repair.NO_CLASS_NAMES, str(folder))
        return origin, tuple(names), next(filter(is_yaml, (source, *(path for path, _ in lists))), None)

    entries, lines = [], defaultdict[Path | None, list[tuple[Entry, int, Line]]](list)
    for item in items:
        home = item.label.parent
        entry = draft.photo(item.photo.name if item.photo else item.label.stem, home)
        entry.split = one_split(entry.split, item.split)
        if entry.label_file:
            continue
        entries.append(entry)
        entry.fractions, entry.name_is_stem, entry.label_file = True, not item.photo, item.label
        entry.path_hint = str(item.photo or "")
        settings = classes(home)[2]
        if item.has_label:
            lines[settings] += ((entry, *numbered) for numbered in _lines(item.label))
        else:
            draft.repairs.add(Repair.BACKGROUND, entry.name)
    highest, predicted = -1, False
    for settings, found in lines.items():
        keypoints = _keypoints(settings, found)
        with reading("") as place:
            for entry, line_number, line in found:
                place.at = f"{entry.label_file}, line {line_number}"
                origin, names, _ = classes(entry.home)
                if names and line.class_id >= len(names):
                    raise ValueError(
                        f"class {line.class_id} is not among the {len(names)} that {origin} names"
                    )
                box, probability, outlined = shape_of(line, keypoints)
                name = names[line.class_id] if names else str(line.class_id)
                entry.add(name, box, 1.0 if probability is None else probability)
                highest = highest if names else max(highest, line.class_id)
                predicted |= probability is not None
                if outlined:
                    draft.repairs.add(Repair.ENCLOSED, entry.name)
                elif len(line.values) == 5 and probability is None:
                    draft.repairs.add(Repair.TRACK_ID, entry.name)
    draft.declare([str(index) for index in range(highest + 1)])
    for entry in entries:
        # Only predictions have probabilities.
        entry.model_labelled = predicted and (
            not entry.annotations or any(item.probability < 1 for item in entry.annotations)
        )
    return entries


def _lines(path: Path) -> list[tuple[int, Line]]:
    found = []
    with reading(path) as place:
        for line_number, text in enumerate(read_text(path).splitlines(), 1):
            if text := text.partition("#")[0].strip():
                place.at = f"line {line_number}"
                found.append((line_number, parse_line(text)))
    return found


def _keypoints(settings: Path | None, lines: list[tuple[Entry, int, Line]]) -> int | None:
    if settings and (shape := read_yaml(settings).get("kpt_shape")):
        with reading(settings):
            return math.prod(map(int, shape))
    with reading(next((entry.label_file for entry, _, line in lines if len(line.values) > 5), "")):
        return keypoint_values([line for *_, line in lines], settings is not None)


def document(photo: LabelledPhoto, ids: Mapping[str, int]) -> bytes:
    """Without the regions to ignore, which YOLO cannot mark. Predictions end with their probability."""
    assert photo.width and photo.height
    lines = []
    is_unsure = photo.model_labelled and any(item.probability < 1 for item in photo.annotations)
    for annotation in photo.annotations:
        if not annotation.ignore:
            x1, y1, x2, y2 = annotation.box
            x, width = (x1 + x2) / 2 / photo.width, (x2 - x1) / photo.width
            y, height = (y1 + y2) / 2 / photo.height, (y2 - y1) / photo.height
            end = f" {annotation.probability:.4f}\n" if is_unsure else "\n"
            lines.append(f"{ids[annotation.category]} {x:.8f} {y:.8f} {width:.8f} {height:.8f}{end}")
    return "".join(lines).encode()


def settings_document(categories: list[str], splits: Mapping[str, str]) -> bytes:
    """A data.yaml. `splits` has the folder or the list of each split that has photos."""
    settings = {
        "train": None,
        "val": None,
        **splits,
        "nc": len(categories),
        "names": dict(enumerate(categories)),
    }
    return yaml.safe_dump(settings, sort_keys=False, allow_unicode=True).encode()
