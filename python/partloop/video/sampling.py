"""Choosing the frames of a clip that are worth labelling."""

import io
import math
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from partloop.runtime.progress import progress
from partloop.video.reader import Video

_MOST_COMPARED = 2000
_THUMBNAIL = (24, 24)
_CHANGED_CELL = 24  # Grey levels; sensor noise and compression stay well below this in a thumbnail.
_SECONDS_APART = 0.5
_CUT = 0.4  # The share of changed cells that makes a new scene, however soon it comes.


def distinct_frames(path: Path) -> list[int]:
    """The numbers of the frames that differ from those chosen before them: two a second at most, and cuts.

    The result is remembered until the file changes. Raises VideoError.
    """
    status = path.stat()
    return list(_distinct_frames(path, status.st_size, status.st_mtime_ns))


def frame_jpeg(path: Path, number: int) -> bytes:
    """One frame of a video file as a JPEG. Raises VideoError."""
    content = io.BytesIO()
    with Video(path) as video:
        Image.fromarray(video.frame_at(number)).save(content, "JPEG", quality=95)
    return content.getvalue()


@cache
def _distinct_frames(path: Path, _size: int, _modified: int) -> tuple[int, ...]:
    chosen: dict[int, NDArray[np.int16]] = {}
    previous, chosen_at = None, -math.inf
    with Video(path) as video:
        every = max(1, math.ceil(video.frame_count / _MOST_COMPARED))
        total = math.ceil(video.frame_count / every)
        for frame in progress(video.frames(every), title=f"Reading {path.name}", total=total, unit="frame"):
            small = np.array(Image.fromarray(frame.pixels).resize(_THUMBNAIL, Image.Resampling.BOX), np.int16)
            is_cut = previous is not None and _changed_share(previous, small) >= _CUT
            is_due = is_cut or frame.seconds - chosen_at >= _SECONDS_APART
            if is_due and all(_changed_share(other, small) for other in reversed(chosen.values())):
                chosen[frame.number], chosen_at = small, frame.seconds
            previous = small
    return tuple(chosen)


def _changed_share(a: NDArray[np.int16], b: NDArray[np.int16]) -> float:
    return float((np.abs(a - b) > _CHANGED_CELL).any(axis=-1).mean())
