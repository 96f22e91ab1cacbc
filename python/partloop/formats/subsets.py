"""A data set's train, val and test splits: recognising their names, and choosing among them."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Literal

from partloop.data.labels import LabelledPhoto, Labels
from partloop.errors import PartloopError
from partloop.formats.repairs import counted, some
from partloop.photos import content_hash

SPLITS = ("train", "val", "test")
Purpose = Literal["train", "test"]
_WORDS = {
    "train": "train", "training": "train", "trainval": "train", "val": "val", "valid": "val",
    "validation": "val", "minival": "val", "dev": "val", "eval": "val", "test": "test", "testing": "test",
    "holdout": "test", "heldout": "test",
}  # fmt: skip


@lru_cache(maxsize=1024)
def split_named(name: str) -> str | None:
    """The split that a folder, file or key is named for, as in `valid` or `instances_test2017`."""
    words = (
        re.sub("(set|data)$", "", word)
        for word in re.findall("[a-z]+", unicodedata.normalize("NFKC", name).lower())
    )
    return next((_WORDS[word] for word in words if word in _WORDS), None)


def split_of_path(parts: Iterable[str]) -> str | None:
    """The split that the innermost of these folders is named for."""
    return next(filter(None, map(split_named, reversed(list(parts)))), None)


def one_split(first: str | None, second: str | None) -> str | None:
    """For a photo that is listed twice. A test photo never trains, and a training photo never validates."""
    return min(first, second, key=("test", "train", "val", None).index)


def choose_splits(
    labels: Labels, purpose: Purpose | None, subsets: Collection[str] | None
) -> tuple[Labels, list[str]]:
    """The photos to use, no longer marked with a split, and notes on those left out.

    `subsets` names the splits, or holds "all". Without it, training takes what is in neither val nor test,
    and testing takes test, or else val, or else everything. Raises PartloopError if that leaves nothing.
    """
    present = {photo.split for photo in labels.photos}
    if subsets:
        wanted = present if "all" in subsets else {split_named(name) or name for name in subsets}
        if absent := sorted(map(str, wanted - present)):
            known = ", ".join(split for split in SPLITS if split in present) or "none"
            raise PartloopError(f"the labels have no split named {some(absent)}; they have {known}")
    elif purpose is None or present <= {None}:
        return labels, []
    elif purpose == "test":
        wanted = present & {"test"} or present & {"val"} or present
    elif not (wanted := present & {None, "train"} or present & {"val"}):
        raise PartloopError(
            "every photo is in the test split; to train on them all the same, add --subset all"
        )
    used = [photo for photo in labels.photos if photo.split in wanted]
    rest = [photo for photo in labels.photos if photo.split not in wanted]
    notes = []
    if rest:
        notes.append(f"left out {_by_split(rest)}; --subset chooses other splits")
    if purpose == "train" and (copies := _copies_of(rest, used)):
        used = [photo for photo in used if photo.name not in copies]
        notes.append(f"left out {counted(len(copies), 'copy')} of held-out photos ({some(list(copies))})")
        if not used:
            raise PartloopError("every training photo is a copy of one in val or test; add --subset all")
    return replace(labels, photos=[replace(photo, split=None) for photo in used]), notes


def _by_split(photos: list[LabelledPhoto]) -> str:
    counts = Counter(photo.split or "no split" for photo in photos)
    return " and ".join(f"{counted(count, 'photo')} in {split}" for split, count in counts.items())


def _copies_of(held_out: list[LabelledPhoto], photos: list[LabelledPhoto]) -> dict[str, None]:
    """The names of `photos` with the same bytes as a held-out one. Only files of equal size are hashed."""
    by_size, copies = defaultdict(list), dict[str, None]()
    hashes: set[str] = set()
    for photo in held_out:
        with suppress(OSError):
            if photo.path and photo.split in ("val", "test"):
                by_size[photo.path.stat().st_size].append(photo.path)
    for photo in photos if by_size else ():
        with suppress(OSError):
            if photo.path and (size := photo.path.stat().st_size) in by_size:
                while by_size[size]:
                    hashes.add(content_hash(by_size[size].pop()))
                if content_hash(photo.path) in hashes:
                    copies[photo.name] = None
    return copies


def totals(labels: Labels) -> str:
    """One line that accounts for every photo."""
    photos = labels.photos
    splits = Counter(photo.split for photo in photos)
    shares = ", ".join(f"{split} {splits[split]}" for split in SPLITS if split in splits)
    parts = [
        counted(len(photos), "photo") + (f" ({shares})" if shares else ""),
        counted(sum(len(photo.annotations) for photo in photos), "box"),
        counted(len(labels.categories), "category"),
    ]
    extras = {
        "with no object": sum(not photo.annotations for photo in photos),
        "model-labelled": sum(photo.model_labelled for photo in photos),
        "not found": sum(photo.path is None for photo in photos),
        "skipped": len(labels.skipped),
    }
    details = ", ".join(f"{count} {what}" for what, count in extras.items() if count)
    return ", ".join(parts) + (f"; photos: {details}" if details else "")
