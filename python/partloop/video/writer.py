"""Writing a video of drawn frames."""

import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from partloop.errors import PartloopError
from partloop.runtime.files import require_writable
from partloop.video.opencv import opencv

_MARK = b"Drawn by partloop"
# For each suffix, the codec and the header of a padding block, in which the mark is appended.
_MP4 = "mp4v", (8 + len(_MARK)).to_bytes(4, "big") + b"free"
_EBML_VOID = bytes([0xEC, 0x80 + len(_MARK)])
_CONTAINERS = {
    ".mp4": _MP4,
    ".mov": _MP4,
    ".avi": ("MJPG", b"JUNK" + len(_MARK).to_bytes(4, "little")),
    ".mkv": ("mp4v", _EBML_VOID),
    ".webm": ("VP80", _EBML_VOID),
}


def check_video_output(out: Path) -> None:
    """Raises PartloopError unless `out` has a known suffix, and is new or a video that partloop drew."""
    if out.suffix.lower() not in _CONTAINERS:
        raise PartloopError(f"cannot write {out}: a video's name must end in {', '.join(_CONTAINERS)}")
    if out.exists() and out.stat().st_size:
        with out.open("rb") as file:
            file.seek(max(0, out.stat().st_size - len(_MARK)))
            if file.read() != _MARK:
                raise PartloopError(
                    f"will not overwrite {out}: it exists, and is not a video that partloop drew. "
                    "Choose another name, or delete it first"
                )
    require_writable(out)


@contextmanager
def video_writer(out: Path, fps: float) -> Iterator[Callable[[NDArray[np.uint8], float], None]]:
    """Gives `write(rgb_pixels, seconds)`. The file appears, whole, when the block ends without an error.

    Frames are repeated where needed to keep to their times. Raises PartloopError if `out` cannot be written.
    """
    cv2 = opencv()
    check_video_output(out)
    fps = round(fps, 2)  # MPEG-4 cannot store every fraction.
    codec, padding = _CONTAINERS[out.suffix.lower()]
    draft = out.absolute().with_name(f".{secrets.token_hex(8)}{out.suffix.lower()}")
    writer, written = cv2.VideoWriter(), 0

    def write(pixels: NDArray[np.uint8], seconds: float) -> None:
        nonlocal written
        if not written and not writer.open(
            str(draft), cv2.CAP_FFMPEG, cv2.VideoWriter.fourcc(*codec), fps, pixels.shape[1::-1]
        ):
            raise PartloopError(f"OpenCV cannot write {out} with the codec {codec}; try another suffix")
        bgr = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
        for _ in range(max(1, round(seconds * fps) + 1 - written)):
            writer.write(bgr)
            written += 1

    try:
        yield write
        writer.release()
        if written:
            with draft.open("ab") as file:
                file.write(padding + _MARK)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(out)
    finally:
        writer.release()
        draft.unlink(missing_ok=True)
