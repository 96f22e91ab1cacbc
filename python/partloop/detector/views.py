"""Running a model's backbone on the views of a photo that its search asks for."""

from collections.abc import Callable
from functools import cache as remember
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from partloop import _core
from partloop.detector.detections import Floats

if TYPE_CHECKING:
    from partloop.backbone import Backbone, FeatureCache

RunBackbone = Callable[[_core.View], list[Floats]]


def from_pixels(
    backbone: "Backbone", features: str, pixels: NDArray[np.uint8], size: tuple[int, int], threads: int
) -> RunBackbone:
    """`pixels` show a photo of `size`, and may have been reduced."""
    across, down = pixels.shape[1] / size[0], pixels.shape[0] / size[1]

    def run(view: _core.View) -> list[Floats]:
        rows = slice(int(view.y * down), max(round((view.y + view.height) * down), 1))
        cols = slice(int(view.x * across), max(round((view.x + view.width) * across), 1))
        maps = backbone.maps(pixels[rows, cols], view.patches, threads=threads)
        return maps if features == "fast" else maps[:1]

    return run


def from_file(
    backbone: "Backbone",
    features: str,
    photo: Path | bytes,
    size: tuple[int, int],
    views: list[_core.View],
    threads: int,
    cache: "FeatureCache | None",
) -> RunBackbone:
    """Decodes the photo once, no larger than the finest view needs, and not at all if `cache` has it."""
    from partloop.backbone.network import read_for_patches

    @remember
    def decoded() -> RunBackbone:
        patches = max(view.patches * size[0] * size[1] / (view.width * view.height) for view in views)
        return from_pixels(backbone, features, read_for_patches(photo, patches), size, threads)

    def run(view: _core.View) -> list[Floats]:
        whole = (view.width, view.height) == size
        if features == "deep" and cache is not None and whole and isinstance(photo, Path):
            return [cache.get(photo, view.patches, threads=threads).grid]
        return decoded()(view)

    return run
