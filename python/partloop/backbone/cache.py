"""A backbone's output, kept on disk so that the network runs once a photo."""

import logging
import os
import shutil
import struct
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from urllib.parse import quote

import numpy as np
from numpy.typing import NDArray

from partloop.backbone.network import DEFAULT_PATCHES, Backbone, Features
from partloop.errors import PartloopError
from partloop.photos import content_hash
from partloop.runtime.files import write_atomically
from partloop.runtime.folders import cache_folder
from partloop.runtime.parallel import Result, for_workers, spread
from partloop.runtime.progress import progress

log = logging.getLogger(__name__)

DEFAULT_MAX_BYTES = 10 * 10**9

# An entry is a checksum, the shapes, then the grid and the summary as float16, all little-endian.
# Not `np.load`: it parses its header with `ast`, which is not thread-safe in Python 3.11.
_FORMAT = "v2"
_CHECKSUM = struct.Struct("<I")  # CRC-32 of the entry's name and of all that follows.
_SHAPES = struct.Struct("<4I")  # The grid's rows, columns and channels, and the summary's length.
_ENTRIES = "v[0-9]*/*/*/??/" + "?" * 64  # Matches earlier formats too, so that they are evicted.

# For each folder and limit, the bytes that this process may add before it measures the folder again.
_headroom: dict[tuple[Path, int], int] = {}


class FeatureCache:
    """Features by photo content, backbone, device and resolution. Threads and processes may share a folder.

    Values are rounded to float16, on a miss as on a hit. A deleted or damaged entry is computed again.

    Args:
        backbone: Computes the features that the folder lacks.
        folder: By default, `features` in the user's cache folder.
        max_bytes: The least recently used entries are deleted to stay under this, and under half of the
            space that the disk has for the cache. By default $PARTLOOP_CACHE_BYTES, or 10 GB.

    Raises:
        PartloopError: The limit is not a whole number of bytes.
    """

    def __init__(
        self, backbone: Backbone, folder: Path | str | None = None, *, max_bytes: int | None = None
    ) -> None:
        self.backbone = backbone
        self.folder = (cache_folder() / "features" if folder is None else Path(folder)).absolute()
        limit = (
            (os.environ.get("PARTLOOP_CACHE_BYTES") or DEFAULT_MAX_BYTES) if max_bytes is None else max_bytes
        )
        if not str(limit).isdecimal():
            name = "PARTLOOP_CACHE_BYTES" if max_bytes is None else "max_bytes"
            raise PartloopError(f"{name} must be a whole number of bytes, not {limit!r}")
        self.max_bytes = int(limit)
        self._warned = False

    def get(
        self, path: Path | str, patches: int = DEFAULT_PATCHES, *, threads: int | None = None
    ) -> Features:
        """The features of the photo at `path`, on a grid of about `patches` cells.

        Raises:
            OSError: The file cannot be opened.
            PartloopError: It is not a readable photo, or the backbone fails on it.
        """
        digest = content_hash(path)
        network = quote(f"{self.backbone.identity}-{self.backbone.device}", safe="")
        entry = self.folder.joinpath(_FORMAT, network, str(patches), digest[:2], digest)
        content = _read_entry(entry)
        if content is None:
            found = self.backbone.features_of_file(path, patches, threads=threads)
            content = _encode(entry, self._rounded(found.grid, path), self._rounded(found.summary, path))
            self._store(entry, content)
        return _decode(content)

    def stream(self, paths: Iterable[Path | str], patches: int = DEFAULT_PATCHES) -> Iterator[Features]:
        """Each photo's features in order, with a progress bar. Each thread takes a photo of its own."""
        return self._each(partial(self.get, patches=patches, threads=1), paths)

    def fill(self, paths: Iterable[Path | str], patches: int = DEFAULT_PATCHES) -> None:
        """Computes the features that the folder lacks."""
        for _ in self._each(partial(self._compute, patches=patches), paths):
            pass

    def _compute(self, path: Path, patches: int) -> None:
        self.get(path, patches, threads=1)

    def _each(self, function: Callable[[Path], Result], paths: Iterable[Path | str]) -> Iterator[Result]:
        files = [for_workers(path) for path in paths]
        yield from progress(
            spread(function, files, self.backbone.threads), title="Computing features", total=len(files)
        )

    def _rounded(self, values: NDArray[np.float32], path: Path | str) -> NDArray[np.float16]:
        if not np.abs(values).max() <= np.finfo(np.float16).max:
            raise PartloopError(f"the backbone {self.backbone.name} gave NaN or values over 65504 on {path}")
        return values.astype(np.float16)

    def _store(self, entry: Path, content: bytes) -> None:
        key = (self.folder, self.max_bytes)
        try:
            entry.parent.mkdir(parents=True, exist_ok=True)
            if _headroom.get(key, 0) < len(content):
                _headroom[key] = _evict(self.folder, self.max_bytes, len(content))
            if _headroom[key] >= len(content):
                _headroom[key] -= len(content)
                write_atomically(entry, content)
        except OSError as error:
            if not self._warned:
                log.warning(
                    "Features cannot be kept in %s (%s), so they will be computed again.", self.folder, error
                )
            self._warned = True


def _checksum(entry: Path, body: bytes | memoryview) -> bytes:
    return _CHECKSUM.pack(zlib.crc32(body, zlib.crc32(entry.name.encode())))


def _encode(entry: Path, grid: NDArray[np.float16], summary: NDArray[np.float16]) -> bytes:
    values = np.concatenate([grid, summary], axis=None, dtype="<f2")
    body = _SHAPES.pack(*grid.shape, summary.size) + values.tobytes()
    return _checksum(entry, body) + body


def _decode(content: bytes) -> Features:
    *grid_shape, summary_length = _SHAPES.unpack_from(content, _CHECKSUM.size)
    values = np.frombuffer(content, "<f2", offset=_CHECKSUM.size + _SHAPES.size)
    grid, summary = np.split(values, [values.size - summary_length])
    return Features(grid.reshape(grid_shape).astype(np.float32), summary.astype(np.float32))


def _read_entry(entry: Path) -> bytes | None:
    """The entry's bytes, or None if it is absent or damaged."""
    try:
        content = entry.read_bytes()
    except OSError:
        return None
    if content[: _CHECKSUM.size] != _checksum(entry, memoryview(content)[_CHECKSUM.size :]):
        return None
    with suppress(OSError):
        os.utime(entry)  # Eviction goes by this time.
    return content


def _evict(folder: Path, max_bytes: int, needed: int) -> int:
    """Deletes the least recently used entries until `needed` bytes and a tenth of the limit are free.

    Returns the bytes so kept free, or 0 if `needed` is over the limit.
    """
    entries = []
    for entry in folder.glob(_ENTRIES):
        with suppress(OSError):  # Another process may have deleted it.
            status = entry.stat()
            entries.append((status.st_mtime_ns, status.st_size, str(entry)))
    used = sum(size for _, size, _ in entries)
    limit = min(max_bytes, (used + shutil.disk_usage(folder).free) // 2)
    headroom = max(limit // 10, needed) if needed <= limit else 0
    for _, size, name in sorted(entries):
        if used + headroom <= limit:
            break
        Path(name).unlink(missing_ok=True)
        used -= size
    return headroom
