"""Reading frames from a file or a camera."""

import logging
import os
import re
import time
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import cache
from itertools import count
from numbers import Integral
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Event, Thread
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from partloop.errors import PartloopError
from partloop.photos import walk
from partloop.video.opencv import INSTALL_ADVICE, VideoError, has_opencv, opencv

log = logging.getLogger(__name__)

VideoSource = str | os.PathLike[str] | int
_VIDEO_NAME = re.compile(r"[^.].*\.(mp4|m4v|mov|avi|mkv|webm|mpe?g|m2?ts|wmv|flv|3gp|ogv)", re.I | re.DOTALL)
_CAMERA = re.compile(r"(?:/dev/video)?([0-9]{1,3})")
_DEFAULT_FPS = 30.0


class Frame(NamedTuple):
    """One frame of a video."""

    number: int
    """Counted from 0, including the frames that were skipped."""
    seconds: float
    """Since the video's first frame."""
    pixels: NDArray[np.uint8]
    """(height, width, 3), upright, in RGB order."""


def is_video_name(name: str) -> bool:
    """Whether a file's name has a video's suffix and is not hidden."""
    return _VIDEO_NAME.fullmatch(name) is not None


def find_videos(folder: Path) -> list[Path]:
    """The videos at any depth in a folder. Without OpenCV they are left out, with one warning."""
    videos = [inner / name for inner, names in walk(folder) for name in names if is_video_name(name)]
    if videos and not has_opencv():
        _warn_of_skipped(folder)
        return []
    return videos


@cache
def _warn_of_skipped(folder: Path) -> None:
    log.warning("Skipped the videos in %s, since %s", folder, INSTALL_ADVICE)


def is_camera(source: VideoSource) -> bool:
    """Whether `source` is a camera's number or `/dev/videoN`. A file or folder of that name comes first."""
    if isinstance(source, int):
        return True
    named = _CAMERA.fullmatch(os.fspath(source)) is not None
    return named and not (Path(source).is_file() or Path(source).is_dir())


class Video:
    """An open video file or camera, to be read once. Use it in a `with` block.

    Raises VideoError if it cannot be opened, and PartloopError if OpenCV is not installed.
    """

    def __init__(self, source: VideoSource) -> None:
        self._cv2 = cv2 = opencv()
        self.is_camera = is_camera(source)
        self.name = f"camera {source}" if self.is_camera else str(source)
        with ExitStack() as opened:
            self._capture = self._open(source, opened)
            opened.callback(self._capture.release)
            if not self._capture.isOpened():
                reason = "it is absent or in use" if self.is_camera else "it is damaged, or is not a video"
                raise VideoError(f"cannot read {self.name}: {reason}")
            self._resources = opened.pop_all()
        self._capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # Some releases leave it off.
        fps = self._capture.get(cv2.CAP_PROP_FPS)
        self.fps: float = fps if fps > 0 else _DEFAULT_FPS
        self.frame_count = max(0, int(self._capture.get(cv2.CAP_PROP_FRAME_COUNT)))
        """The header's figure, which may be an estimate; 0 if there is none."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def frames(self, every: int = 1, start: int = 0) -> Iterator[Frame]:
        """The frames from `start` on whose numbers are multiples of `every`.

        A thread decodes a file's next frame while the caller works on this one. A camera gives its newest
        frame, so a slow caller skips frames and does not fall behind.
        Raises VideoError if not one frame can be decoded.
        """
        if not isinstance(every, Integral) or every < 1:
            raise PartloopError(f"every must be a positive whole number, not {every!r}")
        decoded = self._decode(every, start)
        frames = _newest(decoded) if self.is_camera else _prefetched(decoded)
        self._resources.callback(frames.close)  # The thread must stop before the capture is released.
        return frames

    def frame_at(self, number: int) -> NDArray[np.uint8]:
        """One frame's pixels, by seeking. Raises VideoError if there is no such frame."""
        if number:
            self._capture.set(self._cv2.CAP_PROP_POS_FRAMES, number)
        self._capture.grab()
        return self._retrieve(number)

    def _open(self, source: VideoSource, opened: ExitStack) -> Any:
        cv2 = self._cv2
        if isinstance(source, int) or self.is_camera:
            return cv2.VideoCapture(int(str(source).removeprefix("/dev/video")))
        try:
            file = opened.enter_context(Path(os.fspath(source)).open("rb"))  # noqa: SIM115
        except OSError as error:
            raise VideoError(f"cannot read {self.name}: {error.strerror}") from error
        # By descriptor, since FFmpeg reads some names as addresses or patterns, and OpenCV takes only UTF-8.
        return cv2.VideoCapture(f"/dev/fd/{file.fileno()}", cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])

    def _decode(self, every: int, start: int) -> Iterator[Frame]:
        first = seconds = 0.0
        for number in count():
            if not self._capture.grab():
                self._check_end(number, seconds)
                return
            now = time.monotonic() if self.is_camera else self._capture.get(self._cv2.CAP_PROP_POS_MSEC) / 1e3
            if number == 0:
                first = now
            else:  # Phones vary their frame rate, so the rate serves only where a frame has no timestamp.
                seconds = now - first if now - first > seconds else seconds + 1 / self.fps
            if number >= start and number % every == 0:
                yield Frame(number, seconds, self._retrieve(number))

    def _retrieve(self, number: int) -> NDArray[np.uint8]:
        decoded, bgr = self._capture.retrieve()
        if not decoded:
            raise VideoError(f"cannot read frame {number} of {self.name}")
        rgb: NDArray[np.uint8] = self._cv2.cvtColor(bgr, self._cv2.COLOR_BGR2RGB, bgr)
        return rgb

    def _check_end(self, frames: int, seconds: float) -> None:
        if frames == 0:
            raise VideoError(f"cannot read {self.name}: it has no frame that OpenCV can decode")
        # Only a warning, since the header of a sound file may count trimmed frames or a longer audio track.
        if max(frames, seconds * self.fps + 1) < 0.9 * self.frame_count:
            log.warning(
                "%s ends after %d of %d frames; it may be damaged", self.name, frames, self.frame_count
            )


def _prefetched(frames: Iterator[Frame]) -> Generator[Frame, None, None]:
    with ThreadPoolExecutor(1) as decoder:
        coming = decoder.submit(next, frames, None)
        while frame := coming.result():
            coming = decoder.submit(next, frames, None)
            yield frame


def _newest(frames: Iterator[Frame]) -> Generator[Frame, None, None]:
    """Reads without pause on a thread, and drops each frame that a newer one overtakes."""
    latest: SimpleQueue[Frame | Exception | None] = SimpleQueue()
    stop = Event()

    def read() -> None:
        try:
            for frame in frames:
                if stop.is_set():
                    break
                with suppress(Empty):
                    latest.get_nowait()
                latest.put(frame)
        except Exception as error:  # Raised again in the caller's thread.
            latest.put(error)
        latest.put(None)

    reader = Thread(target=read, daemon=True)
    reader.start()
    try:
        while item := latest.get():
            if isinstance(item, Exception):
                raise item
            yield item
    finally:
        stop.set()
        reader.join()
