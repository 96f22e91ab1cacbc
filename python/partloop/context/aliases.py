"""Labels that mean the same: finding them, and merging them."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from partloop.context.words import spelling, word_vectors
from partloop.data.labels import Labels
from partloop.errors import PartloopError
from partloop.formats.parsing import is_true, read_text, reading
from partloop.formats.sheet import Sheet, as_text, csv_bytes

_LEAST_COSINE = {"encoder": 0.8, "file": 0.45}
_NEIGHBOURS = 3
_PLURAL_ENDINGS = (
    ("s", ""), ("ses", "s"), ("xes", "x"), ("ches", "ch"), ("shes", "sh"), ("oes", "o"), ("ies", "y"),
    ("ves", "f"), ("ves", "fe"), ("men", "man"), ("people", "person"), ("children", "child"),
    ("feet", "foot"), ("teeth", "tooth"), ("mice", "mouse"), ("geese", "goose"),
)  # fmt: skip
# Their plurals are other things.
_NOT_SINGULARS = {"glass", "short", "green", "chip", "spectacle", "shade", "trunk", "iron", "wood"}


@dataclass(frozen=True, slots=True)
class Suggestion:
    alias: str
    name: str
    """The commoner of the two."""
    sure: bool
    """True for another spelling or a plural. Nearness in meaning is only a hint: cat is near dog."""
    reason: str


def suggest_aliases(labels: Labels, vectors: Path | None = None, most: int = 1000) -> list[Suggestion]:
    """Merges to consider, surest first. Meanings are compared among the `most` commonest labels."""
    counts = Counter(item.category for photo in labels.photos for item in photo.annotations)
    suggestions, names = [], []
    known: dict[str, str] = {}
    plural_of: dict[str, str] = {}
    for label, _ in counts.most_common():
        key = spelling(label)
        singulars = list(_singulars(key))
        if key in known:
            suggestions.append(Suggestion(label, known[key], True, "spelling"))
        elif name := plural_of.get(key) or next((known[one] for one in singulars if one in known), None):
            sure = _NOT_SINGULARS.isdisjoint([key, *singulars])
            suggestions.append(Suggestion(label, name, sure, "plural"))
            known[key] = name if sure else label
        else:
            names.append(label)
            known[key] = label
            plural_of.update(dict.fromkeys(singulars, label))
    return sorted(suggestions, key=lambda item: not item.sure) + _near_in_meaning(names[:most], vectors)


def _singulars(key: str) -> Iterator[str]:
    for plural, singular in _PLURAL_ENDINGS:
        if key.endswith(plural) and len(key) > 2 and not key.endswith("ss"):
            yield key.removesuffix(plural) + singular


def _near_in_meaning(names: list[str], file: Path | None) -> list[Suggestion]:
    """Pairs in which each is among the other's nearest."""
    if len(names) < 2:
        return []
    vectors = word_vectors(names, file)
    cosines = vectors @ vectors.T
    nearest = np.sort(cosines, axis=1)[:, -min(_NEIGHBOURS + 1, len(names))]
    near = cosines >= np.maximum(nearest, _LEAST_COSINE["file" if file else "encoder"])[:, None]
    pairs = sorted(np.argwhere(np.tril(near & near.T, -1)).tolist(), key=lambda pair: -cosines[tuple(pair)])
    return [Suggestion(names[i], names[j], False, f"cosine {cosines[i, j]:.2f}") for i, j in pairs]


def as_table(suggestions: Iterable[Suggestion]) -> bytes:
    """The alias file, in which only the sure merges are switched on."""
    rows = [(item.alias, item.name, "yes" if item.sure else "no", item.reason) for item in suggestions]
    return csv_bytes([("alias", "name", "merge", "reason"), *rows])


def read_aliases(path: str | os.PathLike[str]) -> dict[str, str]:
    """A table with the columns `alias`, `name` and, if only some rows are to apply, `merge`."""
    path = Path(path)
    aliases: dict[str, str] = {}
    sheet = Sheet(read_text(path), path, lambda keys: {"alias", "name"} <= set(keys))
    if not sheet.keys:
        raise PartloopError(
            f"{path} must start with the header alias,name; a row such as windows,window follows"
        )
    with reading(path, sheet):
        for cells in sheet.rows():
            row = dict(zip(sheet.keys, map(as_text, cells), strict=True))
            alias, name, merge = row["alias"], row["name"], row.get("merge", "yes")
            if merge.lower() in ("", "no", "n", "0", "false"):
                continue
            if not is_true(merge):
                raise ValueError(f"merge must be yes or no, not {merge!r}")
            if not alias or not name:
                raise ValueError("both an alias and a name are needed")
            if aliases.setdefault(alias, name) != name:
                raise ValueError(f"{alias} is merged into both {aliases[alias]} and {name}")
    return aliases


def resolve(aliases: Mapping[str, str]) -> dict[str, str]:
    """Follows chains, so that each alias leads straight to its last name."""
    resolved = {}
    for alias in aliases:
        chain = [alias]
        while (following := aliases.get(chain[-1], chain[-1])) != chain[-1]:
            if following in chain:
                raise PartloopError(f"the aliases go round in a circle: {' -> '.join([*chain, following])}")
            chain.append(following)
        resolved[alias] = chain[-1]
    return resolved


def in_own_spelling(aliases: Mapping[str, str], categories: Sequence[str]) -> dict[str, str]:
    """`aliases`, in which a name that is no label stands for the label that is spelt like it."""
    exact = set(categories)
    alike = {spelling(label): label for label in reversed(categories)}

    def own(name: str) -> str:
        return name if name in exact else alike.get(spelling(name), name)

    return {own(alias): own(name) for alias, name in aliases.items()}


def class_indices(
    categories: Sequence[str], classes: Sequence[str], aliases: Mapping[str, str]
) -> dict[str, int]:
    """The class of each category that has one."""
    index = {name: position for position, name in enumerate(classes)}
    return {label: index[name] for label in categories if (name := aliases.get(label, label)) in index}
