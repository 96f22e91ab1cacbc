"""Finding the photo that a label file means, which was often written on another computer."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from partloop.errors import PartloopError
from partloop.formats.subsets import split_named, split_of_path
from partloop.photos import is_photo_name, walk

_PHOTO_FOLDERS = ("images", "jpegimages", "photos", "img", "imgs", "image", "pictures", "data")
_MAX_CANDIDATES = 100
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

    @property
    def has_photos(self) -> bool:
        return bool(self._by_stem)

    def photo(self, name: str) -> str | None:
        if name in self.files:
            return name
        alike = self._by_stem.get(_fold(stem_of(name)), [])
        if len(alike) > 1:
            alike = [other for other in alike if _fold(other) == _fold(name) or stem_of(other) == name]
        return alike[0] if len(alike) == 1 else None


class Match(NamedTuple):
    path: str
    agreeing: int
    """How many trailing parts of the name led to it."""


class PhotoFinder:
    """Looks in `images` if it is given, and otherwise where the common layouts keep photos.

    A photo of the right name in the wrong folder is another photo: `pizza/1.jpg` is never `burger/1.jpg`.
    """

    def __init__(self, images: Path | None, names: Iterable[str] = ()) -> None:
        """`names` are all that the labels give, which tell what folders the photos are filed in."""
        self._images = images and Path(os.path.abspath(images))  # noqa: PTH100 - links must stay as they are
        self._listings: dict[str, _Listing] = {}
        self._layouts: dict[tuple[Path, str], list[str]] = {}
        filed = {folder for name in names for folder in name_parts(name)[-2:-1]}
        self._filed_in = set(map(_fold, filed)).difference(_PHOTO_FOLDERS)

    def find(self, name: str, home: Path, subset: str = "") -> Match | None:
        """The photo that a label file in `home` calls `name`.

        `subset` may name the photos' folder, as the label file's name `instances_val2017` does.
        """
        parts = name_parts(name)
        if name.startswith("/") and not self._images and (path := self._below("/", parts)):
            return Match(path, len(parts))
        if (home, subset) not in self._layouts:
            self._layouts[home, subset] = list(dict.fromkeys(map(str, self._likely_folders(home, subset))))
        for start in range(max(0, len(parts) - 32), len(parts)):
            for folder in self._layouts[home, subset]:
                path = self._below(folder, parts[start:])
                if path and not (start and self._is_elsewhere(parts[start - 1], folder, parts[start:-1])):
                    return Match(path, len(parts) - start)
        if self._images:
            return self._anywhere(parts, home, subset)
        if len(parts) > 1 and (path := self._below(str(Path.cwd()), parts)):
            return Match(path, len(parts))
        return self._in_only_folder(parts, home)

    def holds_photos(self, folder: str) -> bool:
        return self._listing(folder).has_photos

    def in_folder(self, folder: str, file_name: str) -> Match | None:
        path = self._below(os.path.abspath(folder), [file_name])  # noqa: PTH100
        return Match(path, 1) if path else None

    def _is_elsewhere(self, named: str, folder: str, below: list[str]) -> bool:
        """Whether a photo that the labels file under `named` cannot be the one in `folder`."""
        parent, _, own = folder.rpartition("/")
        if _fold(named) == _fold(own) or named == "..":
            return False
        if _fold(own) in self._filed_in and _fold(named) not in _PHOTO_FOLDERS:
            return True
        # Beside a folder that the user names may lie the one that it is a copy of.
        for place in (folder,) if folder == str(self._images) else (folder, parent):
            known = self._listing(place).folded_folders.get(_fold(named))
            if known and self.holds_photos("/".join((place, known, *below))):
                return True
        return False

    def _in_only_folder(self, parts: list[str], home: Path) -> Match | None:
        folder = os.path.abspath(home)  # noqa: PTH100
        below = self._listing(folder).folders
        for start in range(max(0, len(parts) - 32), len(parts)) if len(below) == 1 else ():
            (only,) = below
            path = self._below(f"{folder}/{only}", parts[start:])
            if path and (start == 0 or _may_be_same_folder(parts[start - 1], only)):
                return Match(path, len(parts) - start)
        return None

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

    def _own_folders(self, home: Path, subset: str) -> list[Path]:
        """The folders in `images` that are named like the label file or its folder."""
        assert self._images
        names = (*_subset_names(subset), _fold(home.name), _fold(home.parent.name))
        return self._children(self._images, names)

    def _likely_folders(self, home: Path, subset: str) -> Iterator[Path]:
        home = Path(os.path.abspath(home))  # noqa: PTH100
        if self._images:
            yield from self._own_folders(home, subset)
            yield self._images
            return
        yield home
        roots = [home, *self._children(home, _PHOTO_FOLDERS)]
        # labels/train beside images/train, Annotations beside JPEGImages, annotations beside val2017.
        for level in (home, *home.parents[:2]):
            if _LABEL_FOLDERS.match(level.name):
                for folder in self._children(level.parent, _PHOTO_FOLDERS):
                    mirror = folder / home.relative_to(level)
                    roots.append(mirror if mirror.is_dir() else folder)
                if level == home:
                    roots.append(home.parent)
        for root in roots:
            yield from self._children(root, _subset_names(subset))
            yield root

    @cached_property
    def _index(self) -> dict[tuple[str, ...], list[Path]]:
        """Every photo below `images`, by its stem alone and with its folder."""
        index: dict[tuple[str, ...], list[Path]] = defaultdict(list)
        for folder, names in walk(self._images) if self._images else ():
            for name in filter(is_photo_name, names):
                for key in ((stem_of(name),), (folder.name, stem_of(name))):
                    index[tuple(map(_fold, key))].append(folder / name)
        return index

    def _anywhere(self, parts: list[str], home: Path, subset: str) -> Match | None:
        assert self._images
        key = tuple(map(_fold, (*parts[-2:-1], stem_of(parts[-1]))))
        own = [
            folder for folder in self._own_folders(home, subset) if _fold(folder.name) not in _PHOTO_FOLDERS
        ]
        split = split_of_path(parts[:-1]) or split_named(subset) or split_of_path(home.parts[-2:])

        def fits(path: Path) -> bool:
            folders = path.relative_to(self._images or "").parts[:-1]
            pairs = zip(reversed(parts[:-1]), reversed(folders), strict=False)
            different = next(((a, b) for a, b in pairs if _fold(a) != _fold(b)), None)
            own_folder_agrees = folders and key[0] == _fold(folders[-1]) and key[0] not in _PHOTO_FOLDERS
            if different and not own_folder_agrees and not _may_be_same_folder(*different):
                return False
            if len(key) > 1 and self._is_elsewhere(key[0], str(path.parent), []):
                return False
            if split and split_of_path(folders) not in (None, split):
                return False
            return not own or any(map(path.is_relative_to, own))

        for tail in (key, key[-1:]):
            alike = self._index.get(tail, [])
            if len(alike) <= _MAX_CANDIDATES and len(alike := list(filter(fits, alike))) == 1:
                return Match(str(alike[0]), len(tail))
        return None


def _subset_names(subset: str) -> tuple[str, ...]:
    return _fold(subset), *re.split(r"[_. -]", _fold(subset))


def _may_be_same_folder(named: str, found: str) -> bool:
    """A name such as `images` says nothing of which photos a folder holds, and nor does a host's."""
    return (
        _fold(named) == _fold(found)
        or "." in named
        or not {_fold(named), _fold(found)}.isdisjoint(_PHOTO_FOLDERS)
    )


def _suffix(name: str) -> str:
    suffix = name.removeprefix(stem_of(name)).lower()
    return {".jpeg": ".jpg", ".tiff": ".tif"}.get(suffix, suffix)


def has_other_suffix(name: str, path: str) -> bool:
    return _suffix(name_parts(name)[-1]) not in ("", _suffix(path.rpartition("/")[2]))


def confirm(names: Sequence[str], found: list[Match | None]) -> list[Path | None]:
    """The matches that no other name casts doubt on.

    A file that several names lead to (`a/1.jpg`, `b/1.jpg`) goes only to one that spells it fully. `1.png`
    serves for `1.jpg` only if no JPEG was found, as when a whole set has been converted.
    """
    claims = Counter(match.path for match in found if match)
    present = {_suffix(match.path.rpartition("/")[2]) for match in found if match}

    def is_sure(name: str, match: Match) -> bool:
        parts = name_parts(name)
        if match.agreeing and _suffix(parts[-1]) in present and has_other_suffix(name, match.path):
            return False
        return claims[match.path] == 1 or (match.agreeing == len(parts) and match.path.endswith(parts[-1]))

    return [
        Path(match.path) if match and is_sure(name, match) else None
        for name, match in zip(names, found, strict=True)
    ]


def locate_photos(names: Sequence[str], beside: Path, images: Path | None = None) -> list[Path | None]:
    """The photos that the file `beside` means by these distinct names."""
    finder, home = PhotoFinder(images, names), beside.parent
    return confirm(names, [finder.find(name, home, beside.stem) for name in names])


def photo_folder(images: str | os.PathLike[str] | None) -> Path | None:
    """The value of `images`, checked."""
    if images is not None and not Path(images).is_dir():
        raise PartloopError(f"{images} is not a folder of photos")
    return None if images is None else Path(images)
