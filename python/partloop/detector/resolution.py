"""The backbone's input resolution, from the size of the training boxes."""

from collections.abc import Sequence

import numpy as np

from partloop.data.labels import LabelledPhoto

# Few and far apart, so that features stay in the cache as labels accumulate.
RESOLUTIONS = {"deep": (256, 576, 1024, 1600), "fast": (576, 900, 1296)}
_PATCHES_ACROSS = 3.4
_FEWEST_BOXES = 3  # A category with fewer is not trained.


def choose_patches(
    photos: Sequence[LabelledPhoto], categories: Sequence[str], earlier: int = 0, features: str = "deep"
) -> int:
    """The lowest resolution at which three quarters of each category's boxes are a few patches across.

    It never falls below an `earlier` choice, since a change runs the network again.
    """
    choices, needed = RESOLUTIONS[features], 0.0
    for category in categories:
        sides = [
            min(item.box[2] - item.box[0], item.box[3] - item.box[1]) / np.sqrt(photo.width * photo.height)
            for photo in photos
            for item in photo.objects(category)
            if not item.ignore and photo.width and photo.height
        ]
        if len(sides) >= _FEWEST_BOXES:
            needed = max(needed, (_PATCHES_ACROSS / max(float(np.quantile(sides, 0.25)), 1e-3)) ** 2)
    if earlier and min(needed, choices[-1]) <= earlier:
        return earlier
    return next((patches for patches in choices if patches >= needed), choices[-1])
