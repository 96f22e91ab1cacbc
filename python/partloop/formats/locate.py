"""Finding the photo that a label file means, which was often written on another computer."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from partloop.photos import is_photo_name, walk

_PHOTO_FOLDERS = ("images", "jpegimages", "photos", "img", "imgs", "image", "pictures", "data")
_LABEL_FOLDERS = re.compile(r"annot|annos?$|labels?|xmls?$|voc|coco|yolo|cvat", re.IGNORECASE)


def name_parts(name: str) -> list[str]:
    """The folders and file name in a path of any system, a URL, or a Label Studio address."""
    if "?d=" in name:
        name = unquote(name.partition("?d=")[2])
    elif "://" in name:
        name = unquote(name.partition("://")[2].partition("?")[0])
    elif upload := re.match(r"/data/upload/\d+/(?:[0-9a-f]{8}-)?(.+)", name):
        name = unquote(upload[1])
    return [part for part in name.replace("\\", "/").split("/") if part not in ("", ".")] or [""]


def stem_of(name: str) -> str:
    """A file name without its photo suffix. Other dots are part of the name."""
    return name.rpartition(".")[0] if is_photo_name(name) else name


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold().strip()


class _Listing:
    """One folder, read once, whose entries are found whatever their letter case or suffix."""

    def __init__(self, folder: str) -> None:
        try:
            with os.scandir(folder) as scan:
                entries = [(entry.name, entry.is_dir()) for entry in scan]
        except (OSError, ValueError):
            entries = []
        self.files = {name for name, is_folder in entries if not is_folder}
        self.folders = {name for name, is_folder in entries if is_folder}

    @cached_property
    def folded_folders(self) -> dict[str, str]:
        return {_fold(name): name for name in sorted(self.folders)}

    @cached_property
    def _by_stem(self) -> dict[str, list[str]]:
        photos = defaultdict(list)
        for name in filter(is_photo_name, self.files):
            photos[_fold(stem_of(name))].append(name)
        return photos

    def photo(self, name: str) -> str | None:
        if name in self.files:
            return name
        alike = self._by_stem.get(_fold(stem_of(name)), [])
        if len(alike) > 1:
            alike = [other for other in alike if _fold(other) == _fold(name) or stem_of(other) == name]
        return alike[0] if len(alike) == 1 else None


class PhotoFinder:
    """Looks in `images` if it is given, and otherwise where the common layouts keep photos."""

    def __init__(self, images: Path | None) -> None:
        self._images = images
        self._listings: dict[str, _Listing] = {}
        self._layouts: dict[tuple[Path, str], list[str]] = {}

    def find(self, name: str, home: Path, split: str = "") -> tuple[str, int] | None:
        """The photo that a label file in `home` calls `name`, and how many parts of the name agree.

        `split` is the label file's own name, as in `instances_val2017`.
        """
        parts = name_parts(name)
        if name.startswith("/") and not self._images and (path := self._below("/", parts)):
            return path, len(parts)
        if (home, split) not in self._layouts:
            self._layouts[home, split] = list(dict.fromkeys(map(str, self._likely_folders(home, split))))
        for start in range(max(0, len(parts) - 32), len(parts)):
            for folder in self._layouts[home, split]:
                if path := self._below(folder, parts[start:]):
                    return path, len(parts) - start
        if len(parts) > 1 and not self._images and (path := self._below(str(Path.cwd()), parts)):
            return path, len(parts)
        return self._anywhere(parts)

    def _listing(self, folder: str) -> _Listing:
        if folder not in self._listings:
            self._listings[folder] = _Listing(folder)
        return self._listings[folder]

    def _below(self, folder: str, parts: list[str]) -> str | None:
        for part in parts[:-1]:
            listing = self._listing(folder)
            known = (
                part if part in listing.folders or part == ".." else listing.folded_folders.get(_fold(part))
            )
            if known is None:
                return None
            folder = f"{folder.rstrip('/')}/{known}"
        name = self._listing(folder).photo(parts[-1])
        return name and f"{folder.rstrip('/')}/{name}"

    def _children(self, folder: Path, names: tuple[str, ...]) -> list[Path]:
        known = self._listing(str(folder)).folded_folders
        return [folder / known[name] for name in names if name in known]

    def _likely_folders(self, home: Path, split: str) -> Iterator[Path]:
        home = Path(os.path.abspath(home))  # noqa: PTH100 - links must stay as they are
        splits = (_fold(split), *re.split(r"[_. -]", _fold(split)))
        if self._images:
            yield from self._children(self._images, (*splits, _fold(home.name), _fold(home.parent.name)))
            yield self._images
            return
        yield home
        roots = [home, *self._children(home, _PHOTO_FOLDERS)]
        # labels/train beside images/train, Annotations beside JPEGImages, annotations beside val2017.
        for level in (home, *home.parents[:2]):
            if _LABEL_FOLDERS.match(level.name):
                beside = self._children(level.parent, _PHOTO_FOLDERS)
                roots += [folder / home.relative_to(level) for folder in beside] + beside
                if level == home:
                    roots.append(home.parent)
        for root in roots:
            yield from self._children(root, splits)
            yield root
        below = self._listing(str(home)).folders
        if len(below) == 1:
            yield home / next(iter(below))

    @cached_property
    def _index(self) -> dict[tuple[str, ...], list[Path]]:
        """Every photo below `images`, by its stem alone and with its folder."""
        index: dict[tuple[str, ...], list[Path]] = defaultdict(list)
        for folder, names in walk(self._images) if self._images else ():
            for name in filter(is_photo_name, names):
                for key in ((stem_of(name),), (folder.name, stem_of(name))):
                    index[tuple(map(_fold, key))].append(folder / name)
        return index

    def _anywhere(self, parts: list[str]) -> tuple[str, int] | None:
        key = tuple(map(_fold, (*parts[-2:-1], stem_of(parts[-1]))))
        for tail in (key, key[-1:]):
            if len(alike := self._index.get(tail, [])) == 1:
                return str(alike[0]), len(tail)
        return None


def settle(names: Sequence[str], found: list[tuple[str, int] | None]) -> list[Path | None]:
    """Gives a file that several names lead to (`a/1.jpg`, `b/1.jpg`) only to one that spells it fully."""
    claims = Counter(match[0] for match in found if match)

    def sure(name: str, path: str, agreeing: int) -> bool:
        parts = name_parts(name)
        return claims[path] == 1 or (agreeing == len(parts) and path.endswith(parts[-1]))

    return [
        Path(match[0]) if match and sure(name, *match) else None
        for name, match in zip(names, found, strict=True)
    ]


def locate_photos(names: Sequence[str], beside: Path, images: Path | None = None) -> list[Path | None]:
    """The photos that the file `beside` means by these distinct names."""
    finder, home = PhotoFinder(images), beside.parent
    return settle(names, [finder.find(name, home, beside.stem) for name in names])
