"""One embedding for each photo of a large folder, in a file that is only appended to."""

import hashlib
import logging
import os
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from urllib.parse import quote

import numpy as np
from numpy.typing import NDArray

from partloop.backbone.network import Backbone
from partloop.data.frames import parse_frame_name
from partloop.errors import PartloopError
from partloop.photos import read_photo
from partloop.runtime.parallel import for_workers, spread
from partloop.runtime.progress import progress

log = logging.getLogger(__name__)

PATCHES = 196
"""MobileNetV3's own 224 by 224 pixels."""
_FORMAT = "v1"
_LONG_SIDE = 320
_KEY_BYTES = 16
_PHOTOS_A_TASK = 64

Load = Callable[[Path], Path | bytes]
"""Gives a photo's file or content, which for a video's frame has to be made. Raises PartloopError."""


@dataclass(frozen=True, slots=True)
class Embeddings:
    """The rows of `vectors` stay on disk until they are read."""

    readable: list[int]
    """Which of the photos could be read, in order."""
    rows: NDArray[np.intp]
    """Each one's row in `vectors`."""
    vectors: NDArray[np.float16]


def _embed(backbone: Backbone, pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
    """The network's summary of the pixels, of length 1."""
    summary = backbone.features(pixels, PATCHES, threads=1).summary
    return summary / max(float(np.linalg.norm(summary)), 1e-12)


def embed_photos(
    backbone: Backbone, paths: Sequence[Path], root: Path, folder: Path, load: Load = Path
) -> Embeddings:
    """Embeds the photos that the file in `folder` lacks. A killed call resumes where it stopped.

    A photo is known by its path under `root`, its size and its time, so an unchanged one is not opened again.
    Inside `use_cluster` the workers do the work. Only one process may use `folder` at a time.

    Raises:
        PartloopError: The network cannot be fetched or run. An unreadable photo is only left out.
    """
    width = len(_embed(backbone, np.zeros((32, 32, 3), np.uint8)))
    record = np.dtype([("checksum", "<u4"), ("key", f"V{_KEY_BYTES}"), ("vector", "<f2", (width,))])
    folder.mkdir(parents=True, exist_ok=True)
    file = folder / f"{_FORMAT}-{quote(backbone.identity, safe='')}-{PATCHES}"
    keys = [_key(path, root) for path in paths]
    with file.open("a+b") as store:
        store.seek(0)
        rows, count = {}, 0
        while len(content := store.read(record.itemsize)) == record.itemsize:
            if content == _sealed(content[4:]):
                rows[content[4 : 4 + _KEY_BYTES]] = count
            count += 1
        store.truncate(count * record.itemsize)  # A kill may have left part of a record.
        new = [(path, key) for path, key in zip(paths, keys, strict=True) if key and key not in rows]
        files = (for_workers(path) for path, _ in new)
        found = spread(partial(_embed_file, backbone, load), files, backbone.threads, batch=_PHOTOS_A_TASK)
        failures = []
        for vector, (_, key) in zip(progress(found, title="Embedding", total=len(new)), new, strict=True):
            if isinstance(vector, str):
                failures.append(vector)
            else:
                store.write(_sealed(key + vector.astype("<f2").tobytes()))
                rows[key], count = count, count + 1
    if failures:
        log.warning("Left out %d unreadable photos, such as: %s.", len(failures), failures[0])
    readable = [index for index, key in enumerate(keys) if key in rows]
    records = np.memmap(file, record, mode="r") if count else np.zeros(0, record)
    return Embeddings(
        readable, np.array([rows[keys[index]] for index in readable], np.intp), records["vector"]
    )


def _embed_file(backbone: Backbone, load: Load, path: Path) -> NDArray[np.float32] | str:
    """The embedding, or why there is none."""
    try:
        pixels = read_photo(load(path), at_least=_LONG_SIDE)
    except PartloopError as error:
        return str(error)
    return _embed(backbone, pixels)


def _key(path: Path, root: Path) -> bytes:
    frame = parse_frame_name(os.fspath(path))
    try:
        status = (Path(frame[0]) if frame and not path.exists() else path).stat()
    except OSError:  # A broken link, or a photo that was deleted since the folder was listed.
        return b""
    name = os.fspath(path).removeprefix(os.fspath(root))
    version = os.fsencode(f"{name}\0{status.st_size}\0{status.st_mtime_ns}")
    return hashlib.blake2b(version, digest_size=_KEY_BYTES).digest()


def _sealed(body: bytes) -> bytes:
    return zlib.crc32(body).to_bytes(4, "little") + body
