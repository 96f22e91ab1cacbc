"""Augmented copies of the photos that hold objects.

An object keeps its colour. It also keeps anything else that `invariances` finds to tell two categories apart.
"""

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from partloop.detector.examples import Example
from partloop.detector.invariances import Invariances
from partloop.detector.transforms import Transform

_MOST_COPIES = 5
# The copies of a set have about this many patches in all: some ten seconds of the network.
_PATCH_BUDGET = 260_000
# With more photos that hold objects, a copy of each adds little.
_MOST_PHOTOS = 2000
_ZOOMS = (0.55, 1.35)
_MOST_STRETCH = 1.16
_SHORTEST_CROP = 0.85
_PADDED_SHARE = 0.4
_CROWDS_IN_CATEGORY, _MOST_CROWDS = 3, 24


def with_copies(
    examples: Sequence[Example], invariances: Mapping[str, Invariances], patches: int, seed: int
) -> list[Example]:
    """The examples, each followed by its copies. `invariances` has the categories in training.

    A copy depends on its photo and not on the rest of the set, so its features serve later rounds too.
    """

    def shown(example: Example) -> list[Invariances]:
        items = example.labels.annotations
        return [
            invariances[item.category] for item in items if item.category in invariances and not item.ignore
        ]

    photos = sum(example.is_measured and bool(shown(example)) for example in examples)
    count = round(_PATCH_BUDGET / patches / max(photos, 1))
    count = min(max(count, 1), _MOST_COPIES) if photos <= _MOST_PHOTOS else 0
    augmented = []
    for example in examples:
        augmented.append(example)
        if example.is_measured and (kinds := shown(example)):
            allowed = Invariances(*map(all, zip(*kinds, strict=True)))
            for number in range(count):
                random = np.random.default_rng([seed, example.key, number])
                augmented.append(copy_of(example, _draw_transform(random, number, allowed)))
    return augmented


def crowds(examples: Sequence[Example], names: Sequence[str]) -> list[Example]:
    """A few copies that repeat one object in a grid.

    Where training shows objects alone, nothing else teaches that the gap between two is not one.
    """
    made: list[Example] = []
    measured = sorted((example for example in examples if example.is_measured), key=lambda one: one.key)
    for name in names[:_MOST_CROWDS]:
        transforms = ((example, _crowd_transform(example, name)) for example in measured)
        usable = (copy_of(example, transform) for example, transform in transforms if transform)
        made += islice(usable, min(_CROWDS_IN_CATEGORY, max(1, _MOST_CROWDS // len(names))))
    return made


def _crowd_transform(example: Example, name: str) -> Transform | None:
    """None unless the photo has just one object of the category, small enough to repeat."""
    items = example.labels.objects(name)
    if len(items) != 1 or items[0].ignore:
        return None
    box = np.divide(items[0].box, example.size * 2)
    margin = np.random.default_rng(example.key).uniform(0.03, 0.15) * (box[2:] - box[:2])
    x1, y1, x2, y2 = np.concatenate([box[:2] - margin, box[2:] + margin]).clip(0, 1).tolist()
    if x2 <= x1 or y2 <= y1 or (repeats := min(3, int(1.3 / math.sqrt((x2 - x1) * (y2 - y1))))) < 2:
        return None
    return Transform((x1, y1, x2, y2), repeats=repeats)


def _draw_transform(random: np.random.Generator, number: int, allowed: Invariances) -> Transform:
    zoom = math.exp(random.uniform(*np.log(_ZOOMS))) if allowed.zoom else 1.0
    stretch = _MOST_STRETCH ** random.uniform(-1, 1) if allowed.stretch else 1.0
    sides = min(1, 1 / zoom) * random.uniform(_SHORTEST_CROP, 1, 2)
    # Some copies lie on a flat ground, since a photo that was padded or placed on a page is common.
    if zoom < 0.8 and random.random() < _PADDED_SHARE:
        sides = random.uniform(1, 1.5, 2)
    start = (1 - sides) * random.random(2)
    (x1, y1), (x2, y2) = start.tolist(), (start + sides).tolist()
    fill = int(random.choice([0, 128, 255]))
    return Transform((x1, y1, x2, y2), zoom, stretch, allowed.mirror and number % 2 == 0, fill)


def copy_of(example: Example, transform: Transform) -> Example:
    key = hashlib.blake2b(repr((example.key, transform)).encode(), digest_size=8).digest()
    labels = replace(
        example.labels, annotations=transform.annotations(example.labels.annotations, *example.size)
    )
    size = transform.size(*example.size)
    return Example(labels, example.path, int.from_bytes(key), size, original=example.key, transform=transform)
