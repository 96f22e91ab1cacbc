"""Which changes leave an object in its category: mirroring, zooming and stretching.

Some boxes of each category are cropped to squares and embedded. Mirroring is unsafe for a category whose
mirrored crops look like another category, as left and right arrows do. Zooming or stretching is unsafe for
two categories whose crops look alike while their sizes or aspects differ, as two coins' do.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations, groupby
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from partloop.data.labels import Annotation
from partloop.detector.examples import Example
from partloop.photos import read_photo
from partloop.runtime.parallel import map_in_order

if TYPE_CHECKING:
    from partloop.backbone import Backbone

_CROP_PIXELS, _CROP_PATCHES = 64, 16
_MOST_CROPS, _FEWEST_IN_CATEGORY, _MOST_IN_CATEGORY = 400, 6, 24
# Mirroring is unsafe if it lowers the share of crops whose nearest neighbour is of their category by this.
_MOST_LOST = 0.4
# Two categories look alike if this share of their crops have their nearest neighbour in the other.
_CONFUSED = 0.15
# A measure tells two categories apart if their means lie this many standard deviations apart.
_APART = 3.0


class Invariances(NamedTuple):
    mirror: bool = True
    zoom: bool = True
    stretch: bool = True


def find_invariances(
    examples: Sequence[Example], names: Sequence[str], backbone: "Backbone", threads: int
) -> dict[str, Invariances]:
    """By category. One that is trained alone, or has too few boxes to tell, allows every change."""
    found = dict.fromkeys(names, Invariances())
    boxes = _sample_boxes(examples, names)
    classes = np.array([item.category for _, item in boxes])
    if len(present := np.unique(classes).tolist()) < 2:
        return found
    by_photo = [
        (example, [item for _, item in some]) for example, some in groupby(boxes, lambda pair: pair[0])
    ]
    crops = np.concatenate(list(map_in_order(lambda pair: _embed(backbone, *pair), by_photo, threads)))
    crops -= crops[:, 0].mean(axis=0)
    crops /= np.linalg.norm(crops, axis=2, keepdims=True) + 1e-9
    # [plain or mirrored][crop][plain crop], without each crop's likeness to itself.
    likeness = crops.transpose(1, 0, 2) @ crops[:, 0].T - 4 * np.eye(len(crops), dtype=np.float32)
    plain, mirrored = (classes[table.argmax(axis=1)] for table in likeness)
    for name in present:
        own = classes == name
        if np.mean(plain[own] == name) - np.mean(mirrored[own] == name) > _MOST_LOST:
            found[name] = found[name]._replace(mirror=False)

    sides = np.log([np.subtract(item.box[2:], item.box[:2]) for _, item in boxes])
    sizes = sides.mean(axis=1) - np.log([example.size for example, _ in boxes]).mean(axis=1)
    for pair in combinations(present, 2):
        first, second = (classes == name for name in pair)
        confused = np.sum(plain[first] == pair[1]) + np.sum(plain[second] == pair[0])
        if confused < _CONFUSED * np.sum(first | second):
            continue
        for name in pair:
            if _lie_apart(sizes[first], sizes[second]):
                found[name] = found[name]._replace(zoom=False)
            if _lie_apart(*(sides[some, 0] - sides[some, 1] for some in (first, second))):
                found[name] = found[name]._replace(stretch=False)
    return found


def _sample_boxes(examples: Sequence[Example], names: Sequence[str]) -> list[tuple[Example, Annotation]]:
    """In the order of their photos, and spread over them where a category has several."""
    limit = min(max(_MOST_CROPS // len(names), _FEWEST_IN_CATEGORY), _MOST_IN_CATEGORY)
    counts = dict.fromkeys(names, 0)
    shown = Counter(name for one in examples for name in {item.category for item in one.labels.annotations})
    boxes = []
    for example in sorted((one for one in examples if one.is_measured), key=lambda one: one.key):
        before = counts.copy()
        for item in example.labels.annotations:
            name, (x1, y1, x2, y2) = item.category, item.box
            usable = (
                not item.ignore
                and min(x2, example.size[0]) > max(x1, 0)
                and min(y2, example.size[1]) > max(y1, 0)
            )
            share = 2 if shown[name] >= _FEWEST_IN_CATEGORY else limit
            if usable and name in counts and counts[name] < min(limit, before[name] + share):
                counts[name] += 1
                boxes.append((example, item))
    return [(example, item) for example, item in boxes if counts[item.category] >= 3]


def _embed(backbone: "Backbone", example: Example, items: list[Annotation]) -> NDArray[np.float32]:
    """(boxes, plain and mirrored, features)"""
    image = Image.fromarray(read_photo(example.path, at_least=8 * _CROP_PIXELS))
    rows = []
    for item in items:
        box = np.clip(np.divide(item.box, example.size * 2), 0, 1) * (image.size * 2)
        crop = np.asarray(image.resize((_CROP_PIXELS,) * 2, Image.Resampling.BILINEAR, tuple(box)))
        rows.append(
            [backbone.features(one, _CROP_PATCHES, threads=1).grid.ravel() for one in (crop, crop[:, ::-1])]
        )
    return np.array(rows)


def _lie_apart(first: NDArray[np.float64], second: NDArray[np.float64]) -> bool:
    return bool(abs(first.mean() - second.mean()) > _APART * np.sqrt((first.var() + second.var()) / 2) + 0.05)
