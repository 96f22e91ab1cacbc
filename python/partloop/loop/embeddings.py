"""The backbone's description of a project's photos, from which the priors are computed."""

from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from partloop.backbone import FeatureCache
from partloop.labelling.patch_classifier import Tiles, tiles_of


class Embedder:
    """Reads a photo's features once for both classifiers, and keeps only the tiles that were last wanted."""

    def __init__(self, cache: FeatureCache) -> None:
        self._cache = cache
        self._patches = 0
        self._embeddings: dict[str, NDArray[np.float32]] = {}
        self._tiles: dict[str, Tiles] = {}

    def describe(
        self, paths: Mapping[str, Path], tiled: Collection[str], patches: int
    ) -> tuple[NDArray[np.float32], dict[str, Tiles]]:
        """An embedding for each of `paths`, which are by name, and the tiles of those in `tiled`."""
        if patches != self._patches:
            self._patches, self._embeddings, self._tiles = patches, {}, {}
        new = [
            name
            for name in paths
            if name not in self._embeddings or (name in tiled and name not in self._tiles)
        ]
        for name, features in zip(
            new, self._cache.stream([paths[name] for name in new], patches), strict=True
        ):
            self._embeddings[name] = features.summary
            if name in tiled:
                self._tiles[name] = tiles_of(features.grid)
        self._tiles = {name: self._tiles[name] for name in paths if name in tiled}
        return np.stack([self._embeddings[name] for name in paths]), dict(self._tiles)
