"""Dividing labelled photos among train, val and test, so that no near copy lies on both sides."""

import math
import random
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from partloop.data.frames import clip_of
from partloop.data.labels import LabelledPhoto
from partloop.duplicates import DuplicateIndex, fingerprint
from partloop.errors import PartloopError
from partloop.formats.locate import name_parts
from partloop.formats.subsets import SPLITS
from partloop.photos import PhotoError, read_photo
from partloop.runtime.parallel import map_in_order
from partloop.runtime.progress import progress
from partloop.runtime.threads import thread_count

_ROBOFLOW_VARIANT = re.compile(r"(.+)\.rf\.\w{16,}\.\w+")
"""Roboflow names each augmented copy after its original."""


def as_shares(split: Sequence[float]) -> dict[str, float]:
    """Each split's share, from two or three fractions or percentages. Raises PartloopError for others."""
    try:
        values = [] if isinstance(split, str) else [float(value) for value in split]
    except (TypeError, ValueError):
        values = []
    total = sum(values)
    is_whole = math.isclose(total, 1, abs_tol=0.011) or math.isclose(total, 100, abs_tol=1.1)
    if len(values) not in (2, 3) or not is_whole or min(values) < 0 or not values[0]:
        raise PartloopError(
            "a split is the shares of train, val and perhaps test, which add up to 100 or to 1, "
            f"such as 80,10,10; not {split!r}"
        )
    return {name: value / total for name, value in zip(SPLITS, values, strict=False) if value}


def assign_splits(photos: list[LabelledPhoto], shares: dict[str, float], seed: int) -> list[LabelledPhoto]:
    """The photos, each with a split. Near copies, frames of one clip and photos of one `group` share it.

    Groups are dealt out rarest category first, each to the split that most lacks that category (iterative
    stratification; Sechidis, Tsoumakas and Vlahavas, 2011). A split stays empty only if groups run out.
    Photos that are already in test stay there, and their near copies join them.
    """
    groups, tested = [], list[int]()
    for group in _groups(photos):
        if any(photos[index].split == "test" for index in group):
            tested += group
        else:
            groups.append(group)
    random.Random(seed).shuffle(groups)
    # "" stands for photos with no object, and None for all photos.
    holds = [
        Counter[str | None](
            name
            for index in group
            for name in (None, *sorted({item.category for item in photos[index].annotations} or {""}))
        )
        for group in groups
    ]
    total = Counter[str | None]()
    for held in holds:
        total.update(held)
    rarest = [min((name for name in held if name is not None), key=total.__getitem__) for held in holds]
    order = sorted(range(len(groups)), key=lambda at: (-len(groups[at]), total[rarest[at]], rarest[at]))
    lacking = {
        split: {name: share * count for name, count in total.items()} for split, share in shares.items()
    }
    dealt: dict[str, list[list[int]]] = {split: [] for split in shares}
    for at in order:
        with_room = [split for split in shares if lacking[split][None] > 0] or list(shares)
        best = max(with_room, key=lambda split: (lacking[split][rarest[at]], lacking[split][None]))
        if lacking["train"][rarest[at]] == shares["train"] * total[rarest[at]] and rarest[at]:
            best = "train"  # A category that training never sees could not be learnt.
        dealt[best].append(groups[at])
        for name, count in holds[at].items():
            lacking[best][name] -= count
    for split in shares:
        if not dealt[split] and len(fullest := max(dealt.values(), key=len)) > 1:
            dealt[split].append(fullest.pop())
    chosen = {index: split for split in shares for group in dealt[split] for index in group}
    chosen |= dict.fromkeys(tested, "test")
    return [replace(photo, split=chosen[index]) for index, photo in enumerate(photos)]


def _groups(photos: list[LabelledPhoto]) -> list[list[int]]:
    """The connected components of "is a near copy of" and "has the same origin as", by union-find."""
    parent = list(range(len(photos)))

    def root(index: int) -> int:
        while parent[index] != index:
            parent[index] = index = parent[parent[index]]
        return index

    copies, origins = DuplicateIndex[int](spots_matter=False), dict[str, int]()
    prints = progress(
        map_in_order(_fingerprint, photos, thread_count()), title="Splitting", total=len(photos)
    )
    for index, (own, photo) in enumerate(zip(prints, photos, strict=True)):
        alike = list(copies.find_all(own)) if own else []
        if own:
            copies.add(own, index)
        variant = _ROBOFLOW_VARIANT.fullmatch(name_parts(photo.name)[-1])
        if origin := photo.group or clip_of(photo.name) or (variant and variant[1]):
            alike.append(origins.setdefault(origin, index))
        for other in alike:
            parent[root(other)] = root(index)
    groups = defaultdict(list)
    for index in range(len(photos)):
        groups[root(index)].append(index)
    return list(groups.values())


def _fingerprint(photo: LabelledPhoto) -> str | None:
    try:
        return fingerprint(read_photo(photo.path, at_least=64)) if photo.path else None
    except PhotoError:
        return None
