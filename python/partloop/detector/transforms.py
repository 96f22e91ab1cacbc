"""The geometry of an augmented copy of a photo."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from partloop.data.labels import Annotation

# An object of which less remains in a copy is neither an example nor background.
_LEAST_VISIBLE = 0.6


@dataclass(frozen=True)
class Transform:
    """A region of a photo, stretched, perhaps mirrored, and shown to the backbone at another scale."""

    region: tuple[float, float, float, float]
    """(x1, y1, x2, y2) in shares of the photo. Where it reaches outside, the copy is `fill`."""
    zoom: float = 1
    """How many times larger objects are, in patches."""
    stretch: float = 1
    """How many times wider."""
    mirror: bool = False
    fill: int = 128
    repeats: int = 1
    """The region is repeated this many times across and down."""

    def patches(self, resolution: int) -> int:
        x1, y1, x2, y2 = self.region
        return max(1, round(resolution * (self.zoom * self.repeats) ** 2 * (x2 - x1) * (y2 - y1)))

    def size(self, width: int, height: int) -> tuple[int, int]:
        """The copy's size, for a photo of this size."""
        across, down = self._region_size(width, height)
        return across * self.repeats, down * self.repeats

    def _region_size(self, width: int, height: int) -> tuple[int, int]:
        x1, y1, x2, y2 = self.region
        return max(1, round(width * (x2 - x1) * self.stretch)), max(1, round(height * (y2 - y1)))

    def apply(self, pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
        image = Image.fromarray(pixels)
        x1, y1, x2, y2 = np.multiply(self.region, image.size * 2).tolist()
        size = self._region_size(*image.size)
        borders = np.ceil([-x1, -y1, x2 - image.width, y2 - image.height]).clip(0).astype(int).tolist()
        left, top, right, bottom = (border + 2 if border else 0 for border in borders)  # 2 for the filter.
        if any(borders):
            image = ImageOps.expand(image, (left, top, right, bottom), (self.fill,) * 3)
        image = image.resize(size, Image.Resampling.BILINEAR, (x1 + left, y1 + top, x2 + left, y2 + top))
        copy: NDArray[np.uint8] = np.asarray(ImageOps.mirror(image) if self.mirror else image)
        return np.tile(copy, (self.repeats, self.repeats, 1))

    def annotations(self, items: list[Annotation], width: int, height: int) -> list[Annotation]:
        """Those that show in the copy of a photo of this size, in the copy's pixels."""
        if not items:
            return []
        region = np.multiply(self.region, (width, height) * 2)
        shares = (np.array([item.box for item in items]) - np.tile(region[:2], 2)) / np.tile(
            region[2:] - region[:2], 2
        )
        if self.mirror:
            shares[:, [0, 2]] = 1 - shares[:, [2, 0]]
        clipped = shares.clip(0, 1)
        areas, visible = (np.prod(boxes[:, 2:] - boxes[:, :2], axis=1) for boxes in (shares, clipped))
        return [
            replace(item, box=tuple(box), ignore=item.ignore or bool(shown < _LEAST_VISIBLE * area))
            for place in product(range(self.repeats), repeat=2)
            for item, box, area, shown in zip(
                items,
                ((clipped + place * 2) * (self._region_size(width, height) * 2)).tolist(),
                areas,
                visible,
                strict=True,
            )
            if shown > 0
        ]
