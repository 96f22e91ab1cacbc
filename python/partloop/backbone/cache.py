"""A backbone's output, kept on disk so that the network runs once a photo."""

import io
import logging
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from urllib.parse import quote

import numpy as np
from numpy.typing import NDArray

from partloop.backbone.folders import cache_folder
from partloop.backbone.network import DEFAULT_PATCHES, Backbone, Features
from partloop.errors import PartloopError
from partloop.photos import content_hash
from partloop.runtime.files import write_atomically
from partloop.runtime.parallel import Result, for_workers, spread
from partloop.runtime.progress import progress

log = logging.getLogger(__name__)
_FORMAT = "v1"  # Two float16 arrays in NumPy's format, one after the other: the grid and the summary.


class FeatureCache:
    """Features by photo content, backbone and resolution. Threads and processes may share one folder.

    Values are rounded to float16, on a miss as on a hit. Any file in the folder may be deleted at any time.
    """

    def __init__(self, backbone: Backbone, folder: Path | str | None = None) -> None:
        self.backbone = backbone
        self.folder = (cache_folder() / "features" if folder is None else Path(folder)).absolute()
        self._warned = False

    def get(
        self, path: Path | str, patches: int = DEFAULT_PATCHES, *, threads: int | None = None
    ) -> Features:
        digest = content_hash(path)
        shelf = self.folder / _FORMAT / quote(self.backbone.identity, safe="") / str(patches)
        entry = shelf / digest[:2] / digest
        try:
            with entry.open("rb") as file:
                grid, summary = np.load(file), np.load(file)
        except (OSError, ValueError, EOFError):
            found = self.backbone.features_of_file(path, patches, threads=threads)
            grid, summary = self._rounded(found.grid, path), self._rounded(found.summary, path)
            self._store(entry, grid, summary)
        return Features(grid.astype(np.float32), summary.astype(np.float32))

    def stream(self, paths: Iterable[Path | str], patches: int = DEFAULT_PATCHES) -> Iterator[Features]:
        """Each photo's features in order, with a progress bar. Each thread takes a photo of its own."""
        return self._each(partial(self.get, patches=patches, threads=1), paths)

    def fill(self, paths: Iterable[Path | str], patches: int = DEFAULT_PATCHES) -> None:
        """Computes the features that the folder lacks."""
        for _ in self._each(partial(self._keep, patches=patches), paths):
            pass

    def _keep(self, path: Path, patches: int) -> None:
        self.get(path, patches, threads=1)

    def _each(self, function: Callable[[Path], Result], paths: Iterable[Path | str]) -> Iterator[Result]:
        files = [for_workers(path) for path in paths]
        yield from progress(
            spread(function, files, self.backbone.threads), title="Features", total=len(files)
        )

    def _rounded(self, values: NDArray[np.float32], path: Path | str) -> NDArray[np.float16]:
        if not np.abs(values).max() <= np.finfo(np.float16).max:
            raise PartloopError(f"the backbone {self.backbone.name} gave NaN or values over 65504 on {path}")
        return values.astype(np.float16)

    def _store(self, entry: Path, *arrays: NDArray[np.float16]) -> None:
        content = io.BytesIO()
        for array in arrays:
            np.save(content, array)
        try:
            entry.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(entry, content.getvalue())
        except OSError as error:
            if not self._warned:
                log.warning(
                    "Features cannot be kept in %s (%s), so they will be computed again.", self.folder, error
                )
            self._warned = True
