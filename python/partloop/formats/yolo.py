"""YOLO: a text file a photo, with a class id and the box's centre and size as fractions of the photo's."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

import yaml

from partloop.data.boxes import Box
from partloop.data.labels import LabelledPhoto
from partloop.formats import geometry
from partloop.formats.class_lists import (
    MAX_CLASSES,
    class_lists,
    is_class_list,
    is_yaml,
    read_classes,
    read_yaml,
)
from partloop.formats.draft import Draft
from partloop.formats.locate import name_parts, stem_of
from partloop.formats.parsing import number, read_text, reading
from partloop.formats.repairs import Repair
from partloop.photos import is_photo_name, walk

_FIRST_LINE = re.compile(rb"\s*(#.*\s+)*[\d.e+]{1,30}([ \t,;]+-?[\d.][\d.,eE+-]{0,40}){4}")
_NOT_LABELS = re.compile(r"readme|licen[cs]e|(train|val|valid|trainval|test|notes?)$", re.IGNORECASE)


def _start(path: Path) -> bytes:
    """The first characters, without a byte order mark or the zeros of UTF-16."""
    with path.open("rb") as file:
        return file.read(400).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe").strip()


def is_label_file(path: Path) -> bool:
    return bool(_FIRST_LINE.match(_start(path)))


def label_files(texts: Iterable[Path]) -> list[Path]:
    """Of these .txt files, those in folders of labels, without class lists, photo lists and notes."""
    folders = defaultdict(list)
    for path in texts:
        folders[path.parent].append(path)
    found: list[Path] = []
    for folder, paths in folders.items():
        doubtful = {path for path in paths if is_class_list(path.name) or _NOT_LABELS.match(path.stem)}
        in_labels = "labels" in (folder.name.lower(), folder.parent.name.lower())
        # A few files tell what a folder holds; empty ones, which are negatives, do not.
        starts = filter(None, map(_start, paths))
        sample = [start for _, start in zip(range(20), starts, strict=False)]
        if any(map(_FIRST_LINE.match, sample)) or (in_labels and not sample):
            found += (
                path
                for path in paths
                if path not in doubtful or is_label_file(path) or (in_labels and not _start(path))
            )
    return found


def files_of_settings(path: Path) -> list[Path]:
    """The label files of the splits in a data.yaml, or else all of those beside it."""
    settings = read_yaml(path) if is_yaml(path) else {}
    found = []
    with reading(path):
        bases = [path.parent / settings.get("path", ""), path.parent]
        for value in filter(None, map(settings.get, ("train", "val", "test"))):
            for split in [value] if isinstance(value, str) else value:
                # Roboflow writes ../train/images for ./train/images.
                spellings = (split.replace("\\", "/").removeprefix("../"), split)
                for place in (base / spelling for spelling in spellings for base in bases):
                    files = files_of_list(place) if place.is_file() else _below(_labels_folder(place))
                    found += files
                    if files:
                        break
    return list(dict.fromkeys(found)) or _below(path.parent)


def files_of_list(path: Path) -> list[Path]:
    """The label files of the photos that a train.txt lists."""
    found = []
    for line in filter(None, map(str.strip, read_text(path).splitlines())):
        *folders, name = name_parts(line)
        if not is_photo_name(name):
            return []
        tails = [path.parent.joinpath(*folders[start:][:32]) for start in range(min(len(folders), 32) + 1)]
        places = [Path("/", *folders), *tails] if line.startswith("/") else tails
        files = (at / f"{stem_of(name)}.txt" for place in places for at in (_labels_folder(place), place))
        found += [file for file in [next(filter(Path.is_file, files), None)] if file]
    return found


def files_for_photos(folder: Path) -> list[Path]:
    """The label files that mirror a folder of photos, which is how data.yaml names a split."""
    return _below(_labels_folder(folder.absolute())) if "images" in folder.absolute().parts[-2:] else []


def _swap(folder: Path, old: str, new: str) -> Path:
    parts = list(folder.parts)
    if old in parts:
        parts[len(parts) - 1 - parts[::-1].index(old)] = new
    return Path(*parts)


def _labels_folder(photos: Path) -> Path:
    return _swap(photos, "images", "labels")


def _below(root: Path) -> list[Path]:
    return label_files(
        folder / name for folder, names in walk(root) for name in names if name[-4:].lower() == ".txt"
    )


def read(files: list[Path], source: Path, draft: Draft) -> None:
    named = (
        read_classes(source)
        if source.is_file() and source not in files and is_class_list(source.name)
        else []
    )
    folders = defaultdict(list)
    for path in files:
        folders[path.parent].append(path)
    for folder, paths in folders.items():
        root = source if source.is_dir() else source.parent
        lists = [(source, named)] if named else list(class_lists(folder, root))
        origin, names = lists[0] if lists else (None, [])
        draft.declare(names)
        settings = next((read_yaml(path) for path, _ in lists if is_yaml(path)), {})
        highest = -1
        for path in paths:
            entry = draft.photo(path.stem, folder)
            entry.fractions, entry.name_is_stem, entry.label_file = True, True, path
            with reading(path) as place:
                for line_number, line in enumerate(read_text(path).splitlines(), 1):
                    if not (line := line.partition("#")[0].strip()):
                        continue
                    place.at = f"line {line_number}"
                    index, box, outlined = _parse_line(line, "kpt_shape" in settings)
                    if names and index >= len(names):
                        raise ValueError(f"class {index} is not among the {len(names)} that {origin} names")
                    entry.add(names[index] if names else str(index), box)
                    highest = max(highest, index)
                    if outlined:
                        draft.repairs.add(Repair.ENCLOSED, path.name)
        if not names:
            draft.declare([str(index) for index in range(highest + 1)])
            draft.repairs.add(Repair.NO_CLASS_NAMES, str(folder))
        if source.suffix.lower() != ".txt":
            _add_photos_without_file(folder, paths, draft, background=bool(settings))


def _parse_line(line: str, has_keypoints: bool) -> tuple[int, Box, bool]:
    words = line.replace(", ", " ").replace(";", " ").split()
    index, *values = map(number, words if len(words) > 1 else line.split(","))
    if len(values) < 4:
        raise ValueError("expected a class id, then the box's centre x, centre y, width and height")
    if not (index.is_integer() and 0 <= index < MAX_CLASSES):
        raise ValueError(f"{index:g} is not a class id")
    outlined = len(values) >= 6 and len(values) % 2 == 0 and not has_keypoints
    if max(values if outlined else values[:4]) > 2:
        raise ValueError(
            "YOLO boxes are fractions of the photo's size, from 0 to 1, but these look like pixels"
        )
    return int(index), geometry.around(values) if outlined else geometry.from_centre(*values[:4]), outlined


def _add_photos_without_file(folder: Path, labelled: list[Path], draft: Draft, background: bool) -> None:
    """Ultralytics' layout defines them as having no object. In any other, nobody may have looked."""
    photos = _swap(folder.absolute(), "labels", "images")
    background = background and photos != folder.absolute()
    stems = {path.stem.casefold() for path in labelled}
    for name in next(walk(photos), (photos, []))[1]:
        stem = stem_of(name)
        if is_photo_name(name) and stem.casefold() not in stems and not (folder / f"{stem}.txt").exists():
            draft.repairs.add(Repair.BACKGROUND if background else Repair.NO_LABEL_FILE, name)
            if background:
                draft.photo(name, folder)


def document(photo: LabelledPhoto, ids: Mapping[str, int]) -> bytes:
    """Without the regions to ignore, for which YOLO has no word."""
    assert photo.width and photo.height
    lines = []
    for annotation in photo.annotations:
        if not annotation.ignore:
            x1, y1, x2, y2 = annotation.box
            x, width = (x1 + x2) / 2 / photo.width, (x2 - x1) / photo.width
            y, height = (y1 + y2) / 2 / photo.height, (y2 - y1) / photo.height
            lines.append(f"{ids[annotation.category]} {x:.8f} {y:.8f} {width:.8f} {height:.8f}\n")
    return "".join(lines).encode()


def settings_document(categories: list[str]) -> bytes:
    settings = {
        "train": "images",
        "val": "images",
        "nc": len(categories),
        "names": dict(enumerate(categories)),
    }
    advice = "# `val` is the training photos again; point it at other photos before you trust a score.\n"
    return (advice + yaml.safe_dump(settings, sort_keys=False, allow_unicode=True)).encode()
