"""Look-alikes in other colours, for categories that are told apart by colour.

Nothing in photos of oranges and apples says that a lemon is neither. So if each category has one strong
colour of its own, copies with that colour changed are background. Elsewhere colour may be chance.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations, cycle, islice

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from partloop.detector.augmentation import copy_of
from partloop.detector.examples import Example
from partloop.detector.transforms import Transform
from partloop.photos import read_photo

# Hues are Pillow's, 256 to the circle.
_SAME_HUE, _APART, _TURN = 7, 11, 17
_LEAST_SATURATION, _PALE = 150, 0.6
_FEWEST_PHOTOS, _MOST_PHOTOS, _COPIES, _MOST_CATEGORIES = 5, 16, 8, 12
# As background, for each augmented copy of a photo. With more, true objects of an unusual tint are lost.
_WEIGHT = 0.12


@dataclass(frozen=True)
class Recolouring(Transform):
    """Turns the pixels near one hue, and multiplies their saturation."""

    hue: int = 0
    turn: int = 0
    saturation: float = 1

    def apply(self, pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
        hsv = np.array(Image.fromarray(super().apply(pixels)).convert("HSV"))
        near = _distance(hsv[..., 0], self.hue) <= _APART
        hsv[near, 0] += np.uint8(self.turn % 256)
        hsv[near, 1] = hsv[near, 1] * self.saturation
        return np.asarray(Image.frombytes("HSV", hsv.shape[1::-1], hsv.tobytes()).convert("RGB"))


def look_alikes(examples: Sequence[Example], names: Sequence[str]) -> list[Example]:
    """A few recoloured copies for each category, without its boxes; or none at all."""
    if not 2 <= len(names) <= _MOST_CATEGORIES:
        return []
    measured = sorted((one for one in examples if one.is_measured), key=lambda one: one.key)
    shown = {name: [one for one in measured if one.labels.objects(name)][:_MOST_PHOTOS] for name in names}
    hues = {}
    for name, some in shown.items():
        if len(some) < _FEWEST_PHOTOS or (hue := _plain_hue(some, name)) is None:
            return []
        hues[name] = hue
    if any(_distance(*pair) < _APART for pair in combinations(hues.values(), 2)):
        return []
    made, weight = [], min(1, _WEIGHT * len(examples) / len(measured))
    for name, hue in hues.items():
        turns = [turn for turn in (_TURN, -_TURN) if _distance(hue + turn, [*hues.values()]).min() >= _APART]
        changes = cycle([*((turn, 1.0) for turn in turns), (0, _PALE)])
        for example, (turn, saturation) in islice(zip(shown[name], changes, strict=False), _COPIES):
            copy = copy_of(example, Recolouring((0, 0, 1, 1), hue=hue, turn=turn, saturation=saturation))
            others = [item for item in copy.labels.annotations if item.category != name]
            checked = {name: weight * example.labels.completeness(name)}
            made.append(replace(copy, labels=replace(copy.labels, annotations=others, checked=checked)))
    return made


def _plain_hue(examples: Sequence[Example], name: str) -> int | None:
    """The hue of nine in ten pixels in the middle of the boxes, if those are saturated."""
    middles = []
    for example in examples:
        image = Image.fromarray(read_photo(example.path, at_least=256))
        box = np.divide(example.labels.objects(name)[0].box, example.size * 2).clip(0, 1) * (image.size * 2)
        middle = np.quantile(box.reshape(2, 2), [0.25, 0.75], axis=0).ravel()
        small = image.resize((8, 8), Image.Resampling.NEAREST, tuple(middle))
        middles.append(np.asarray(small.convert("HSV")).reshape(-1, 3))
    hues, saturations, _ = np.concatenate(middles).T
    hue = int(np.bincount(hues).argmax())
    plain = (_distance(hues, hue) <= _SAME_HUE) & (saturations >= _LEAST_SATURATION)
    return hue if plain.mean() >= 0.9 else None


def _distance(first: ArrayLike, second: ArrayLike) -> NDArray[np.int_]:
    """Between hues, around the circle."""
    turns: NDArray[np.int_] = np.subtract(first, second, dtype=int)
    return np.abs((turns + 128) % 256 - 128)
