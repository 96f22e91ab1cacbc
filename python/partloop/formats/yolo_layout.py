"""Which photos and label files a YOLO data set lists, found as Ultralytics and Darknet find them."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from partloop.errors import PartloopError
from partloop.formats.class_lists import is_class_list, is_yaml, read_yaml
from partloop.formats.locate import name_parts, stem_of
from partloop.formats.parsing import read_text, reading
from partloop.formats.repairs import Repair, Repairs
from partloop.formats.subsets import split_named
from partloop.photos import is_photo_name, walk

_FIRST_LINE = re.compile(rb"\s*(#.*\s+)*[\d.e+]{1,30}([ \t,;]+-?[\d.][\d.,eE+-]{0,40}){4}")
_NOT_LABELS = re.compile(r"readme|licen[cs]e|(train|val|valid|trainval|test|notes?)$", re.IGNORECASE)
_SPLIT_KEYS = ("train", "training", "val", "valid", "validation", "minival", "test", "testing")


class Item(NamedTuple):
    """A photo that is listed or a label file that exists, and where its partner should be."""

    label: Path
    has_label: bool = True
    photo: Path | None = None
    split: str | None = None


def _start(path: Path) -> bytes:
    """The first characters, without a byte order mark or the zeros of UTF-16."""
    with path.open("rb") as file:
        return file.read(400).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe").strip()


def is_label_file(path: Path) -> bool:
    return bool(_FIRST_LINE.match(_start(path)))


def is_photo_list(path: Path) -> bool:
    return any(is_photo_name(name_parts(line.strip())[-1]) for line in read_text(path).splitlines()[:5])


def label_files(texts: Iterable[Path]) -> list[Path]:
    """Of these .txt files, those in folders of labels, without class lists, photo lists and notes."""
    folders = defaultdict(list)
    for path in texts:
        folders[path.parent].append(path)
    found: list[Path] = []
    for folder, paths in folders.items():
        doubtful = {path for path in paths if is_class_list(path.name) or _NOT_LABELS.match(path.stem)}
        in_labels = "labels" in (part.lower() for part in folder.parts[-3:])
        # A few files tell what a folder holds; empty ones, which are negatives, do not.
        starts = filter(None, map(_start, paths))
        sample = [start for _, start in zip(range(20), starts, strict=False)]
        beside_photos = not sample and not _stems(folder, is_photo_name).keys().isdisjoint(
            path.stem.casefold() for path in paths
        )
        if any(map(_FIRST_LINE.match, sample)) or (in_labels and not sample) or beside_photos:
            found += (
                path
                for path in paths
                if path not in doubtful or is_label_file(path) or (in_labels and not _start(path))
            )
    return found


def label_files_below(root: Path) -> list[Path]:
    return label_files(folder / name for folder, names in walk(root) for name in names if _is_text(name))


def mirrored(folder: Path, old: str = "images", new: str = "labels") -> Path:
    """The folder with the last `old` in its path changed to `new`."""
    parts = list(folder.parts)
    if old in parts:
        parts[len(parts) - 1 - parts[::-1].index(old)] = new
    return Path(*parts)


def listed_splits(settings_file: Path) -> dict[str, list[str]]:
    """The folders and lists under each split's key in a data.yaml or an obj.data."""
    settings = _settings(settings_file)
    splits = {}
    with reading(settings_file):
        for key, value in settings.items():
            # CVAT gives each subset a key of its own name.
            is_list = isinstance(value, str) and _is_text(value) and key.lower() not in ("names", "download")
            if key.lower() in _SPLIT_KEYS or is_list:
                places = [value] if isinstance(value, str) else list(value)
                if places := [place.replace("\\", "/") for place in places if not _is_null(place)]:
                    splits[key] = places
    return splits


def items_of_settings(path: Path, repairs: Repairs, *, named: bool) -> list[Item]:
    """Everything in the splits that a data.yaml or an obj.data lists.

    If the user `named` that file, a split that is not found raises PartloopError. If they named its folder,
    the split is noted, and only that folder is searched.
    """
    splits = listed_splits(path)
    home = _absolute(path).parent
    with reading(path):
        stated = _settings(path).get("path", "")
        stated = "" if _is_null(stated) else stated.replace("\\", "/")
    roots = list(_roots(home, stated)) if named else [home / stated, home]
    scope = Path("/") if named else home
    listed = [place for places in splits.values() for place in places]
    # One root serves all splits, so that another data set's folder never stands in for a missing one.
    root = next((root for root in roots if any(_find(place, root, scope) for place in listed)), home)
    items: list[Item] = []
    for key, places in splits.items():
        found: list[Item] = []
        has_labels = False
        for place in places:
            if not (at := _find(place, root, scope)):
                if named:
                    raise PartloopError(
                        f"{path} lists `{key}: {place}`, which was not found from {root}. Correct or remove "
                        f"that line, or name the folder {path.parent} to read what it holds"
                    )
                repairs.add(Repair.NO_SPLIT, f"{key}: {place}")
                continue
            found += items_of_list(at, repairs, root) if at.is_file() else _items_of_folder(at)
            has_labels |= at.is_file() or (mirrored(at) != at and mirrored(at).is_dir())
        if has_labels or any(item.has_label for item in found):
            items += (item._replace(split=split_named(key)) for item in found)
        else:
            for item in found:
                repairs.add(Repair.NO_LABEL_FILE, f"{key}: {item.label.stem}")
    # Splits that share a folder come out in the order of its files.
    order = {folder: index for index, folder in enumerate(dict.fromkeys(item.label.parent for item in items))}
    return sorted(items, key=lambda item: (order[item.label.parent], item.label.name))


def items_of_list(path: Path, repairs: Repairs, root: Path | None = None) -> list[Item]:
    """The photos that a train.txt lists. Each line's folder is found by its longest ending that exists."""
    home = _absolute(path).parent

    @cache
    def folder_of(folders: tuple[str, ...], is_absolute: bool) -> tuple[Path, Path, dict[str, list[str]]]:
        tails = [folders[start:] for start in range(max(0, len(folders) - 32), len(folders))]
        places = [Path("/", *folders)] if is_absolute else []
        places += (base.joinpath(*tail) for tail in tails for base in (home, root or home.parent))
        places += [Path.cwd().joinpath(*folders)] if folders else []
        photos = _absolute(next(filter(_is_split_folder, places), home))
        labels = mirrored(photos) if mirrored(photos).is_dir() else photos
        return photos, labels, _stems(labels, _is_text)

    items = []
    for line in filter(None, map(str.strip, read_text(path).splitlines())):
        *folders, name = name_parts(line)
        if is_photo_name(name):
            photos, labels, texts = folder_of(tuple(folders), line.startswith("/"))
            items.append(_item(photos / name, labels, texts))
        else:
            repairs.add(Repair.NOT_DATA, f"{path.name}: {line:.60}")
    return items


def _items_of_folder(photos: Path) -> list[Item]:
    items: list[Item] = []
    for folder, names in walk(photos):
        labels = mirrored(folder) if mirrored(photos).is_dir() else folder
        texts = _stems(labels, _is_text)
        items += (_item(folder / name, labels, texts) for name in names if is_photo_name(name))
    paired = {item.label for item in items}
    alone = [label for label in label_files_below(mirrored(photos)) if label not in paired]
    # Where the split has photos, one of the same name elsewhere is not the missing one.
    return items + [
        Item(label, photo=photos / label.relative_to(mirrored(photos)).with_suffix(".jpg") if items else None)
        for label in alone
    ]


def _item(photo: Path, labels: Path, texts: dict[str, list[str]]) -> Item:
    own = f"{stem_of(photo.name)}.txt"
    alike = texts.get(stem_of(photo.name).casefold(), [])
    return Item(labels / (own if own in alike or not alike else alike[0]), bool(alike), photo)


def _stems(folder: Path, accept: Callable[[str], bool]) -> dict[str, list[str]]:
    """The accepted files of one folder, by their stems in lower case."""
    stems = defaultdict(list)
    for name in filter(accept, next(walk(folder), (folder, []))[1]):
        stems[name.rpartition(".")[0].casefold()].append(name)
    return stems


def _settings(path: Path) -> dict[str, Any]:
    if is_yaml(path):
        return read_yaml(path)
    lines = read_text(path).splitlines() if path.suffix.lower() == ".data" else []
    pairs = (line.partition("=") for line in lines if not line.lstrip().startswith("#"))
    # Darknet's paths start at its own folder, wherever that was.
    return {key.strip(): name_parts(value.strip())[-1] for key, _, value in pairs}


def _roots(home: Path, stated: str) -> Iterator[Path]:
    """Ultralytics tries `path` in the working directory, then in its datasets folder."""
    if stated:
        yield _absolute(Path(stated))
        yield from (_absolute(base / stated) for base in (home, *_datasets_folders(), home.parent))
    yield home
    if not stated:
        yield Path.cwd()


def _datasets_folders() -> Iterator[Path]:
    from platformdirs import user_config_path

    with suppress(OSError, ValueError, LookupError, TypeError):
        yield Path(
            json.loads((user_config_path("Ultralytics") / "settings.json").read_bytes())["datasets_dir"]
        )
    yield Path.cwd() / "datasets"


def _find(place: str, root: Path, scope: Path) -> Path | None:
    # Roboflow writes ../train/images, or cups/train/images, for train/images in the folder cups.
    spellings = [place, place.removeprefix("../"), f"/{place}".rpartition(f"/{root.name}/")[2]]
    for at in (_absolute(root / spelling) for spelling in spellings if spelling != f"/{place}"):
        with suppress(OSError, ValueError):
            if at.is_relative_to(scope) and (at.is_file() or _is_split_folder(at)):
                return at
    return None


def _is_split_folder(photos: Path) -> bool:
    return os.path.isdir(photos) or os.path.isdir(mirrored(photos))  # noqa: PTH112 - it never raises


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 - links must stay as they are


def _is_text(name: str) -> bool:
    return name[-4:].lower() == ".txt"


def _is_null(value: str) -> bool:
    return value.strip().lower() in ("", "~", "null", "none")
