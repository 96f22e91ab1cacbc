"""Running a backbone on photos."""

import ctypes
import math
import os
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from partloop.backbone.runtime import check_device, start_session
from partloop.errors import PartloopError
from partloop.photos import read_photo
from partloop.runtime.files import write_atomically
from partloop.runtime.folders import cache_folder
from partloop.runtime.threads import thread_count

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

DEFAULT_PATCHES = 256
MAX_PATCHES = 16384
MAP_PREFIX = "map"
"""The start of the names of a network's outputs that are further feature maps."""
_DECODED_PIXELS_A_PATCH = 40  # Along a side; enough for 16-pixel patches up to an aspect of 6 to 1.


@dataclass(frozen=True, slots=True)
class Features:
    grid: NDArray[np.float32]
    """(rows, cols, channels). The cells divide the whole photo evenly."""
    summary: NDArray[np.float32]
    """(channels,): the photo as a whole."""


class Backbone:
    """A frozen network. It loads on first use, and may be shared by threads, forked and pickled."""

    def __init__(
        self,
        name: str,
        identity: str,
        channels: int,
        graph: Callable[[], bytes] | Path,
        *,
        threads: int | None = None,
        device: str = "cpu",
    ) -> None:
        check_device(device)
        self.name = name
        """What `open_backbone` takes to open it again."""
        self.identity = identity
        """Equal for two backbones that give the same features, wherever their files lie."""
        self.channels = channels
        self.threads = thread_count(threads)
        self.device = device
        self._graph = graph
        self._forget_sessions()

    def features(
        self, pixels: NDArray[np.uint8], patches: int = DEFAULT_PATCHES, *, threads: int | None = None
    ) -> Features:
        """The features of (height, width, 3) RGB pixels, on a grid of about `patches` cells."""
        return Features(*self._run(pixels, patches, threads, with_maps=False))

    def maps(
        self, pixels: NDArray[np.uint8], patches: int = DEFAULT_PATCHES, *, threads: int | None = None
    ) -> list[NDArray[np.float32]]:
        """The grid of `features`, then the other maps, which cover the photo at other strides."""
        grid, _, *others = self._run(pixels, patches, threads, with_maps=True)
        return [grid, *others]

    def _run(
        self, pixels: NDArray[np.uint8], patches: int, threads: int | None, with_maps: bool
    ) -> list[NDArray[np.float32]]:
        if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] != 3 or not pixels.size:
            raise PartloopError(f"pixels must be (height, width, 3) uint8, not {pixels.shape} {pixels.dtype}")
        _check_patches(patches)
        session = self._session(self.threads if threads is None else thread_count(threads))
        inputs = {"pixels": np.ascontiguousarray(pixels), "patches": np.array(patches, np.int64)}
        maps = [end.name for end in session.get_outputs() if with_maps and end.name.startswith(MAP_PREFIX)]
        try:
            return list(session.run(["grid", "summary", *maps], inputs))
        except Exception as error:  # ONNX Runtime's errors share no other base.
            raise PartloopError(
                f"the backbone {self.name} failed on {pixels.shape} pixels: {error}"
            ) from error

    def features_of_file(
        self, path: Path | str | bytes, patches: int = DEFAULT_PATCHES, *, threads: int | None = None
    ) -> Features:
        """As `features`, but a big JPEG is decoded no larger than the network needs."""
        return self.features(read_for_patches(path, patches), patches, threads=threads)

    def export(self) -> bytes:
        """The ONNX file that `features` runs, preprocessing included."""
        return self._graph.read_bytes() if isinstance(self._graph, Path) else self._graph()

    def _session(self, threads: int) -> "InferenceSession":
        with self._lock:
            if threads not in self._sessions:
                self._sessions[threads] = self._start(threads)
            return self._sessions[threads]

    def _start(self, threads: int) -> "InferenceSession":
        if isinstance(self._graph, Path):
            return start_session(str(self._graph), threads, self.device)
        # Building the graph takes several times as long as loading it, so it is kept.
        kept = cache_folder() / "graphs" / f"{self.identity}.onnx"
        with suppress(Exception):  # Absent or damaged.
            return start_session(str(kept), threads, self.device)
        graph = self._graph()
        with suppress(OSError):
            kept.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(kept, graph)
        return start_session(graph, threads, self.device)

    def _forget_sessions(self) -> None:
        self._lock = threading.Lock()
        self._sessions: dict[int, InferenceSession] = {}
        _ALIVE.add(self)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key not in ("_lock", "_sessions")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._forget_sessions()


def read_for_patches(path: Path | str | bytes, patches: float) -> NDArray[np.uint8]:
    """A photo's pixels. A big JPEG is decoded no larger than a grid of so many patches needs."""
    return read_photo(path, at_least=round(_DECODED_PIXELS_A_PATCH * math.sqrt(max(patches, 1))))


def _check_patches(patches: int) -> None:
    if not 1 <= patches <= MAX_PATCHES:
        raise PartloopError(f"patches must be from 1 to {MAX_PATCHES}, not {patches}")


def _abandon_sessions() -> None:
    """A forked child has no worker threads, and freeing a session would wait for them for ever."""
    for backbone in list(_ALIVE):
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(backbone._sessions))
        backbone._forget_sessions()


_ALIVE: "weakref.WeakSet[Backbone]" = weakref.WeakSet()
os.register_at_fork(after_in_child=_abandon_sessions)
