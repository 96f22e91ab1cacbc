"""OpenCV, which is optional and slow to import."""

import os
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

from partloop.errors import PartloopError

INSTALL_ADVICE = "video needs OpenCV: pip install 'partloop[video]'"


class VideoError(PartloopError):
    """A video or a camera that cannot be read. The message names it."""


def has_opencv() -> bool:
    """Whether any of OpenCV's distributions is installed."""
    return find_spec("cv2") is not None


def opencv() -> ModuleType:
    """The `cv2` module. Raises PartloopError if it cannot be imported."""
    # Failures are reported as exceptions, so OpenCV's and FFmpeg's own messages would only repeat them.
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    try:
        return import_module("cv2")
    except ImportError as error:
        raise PartloopError(f"{INSTALL_ADVICE} ({error})") from error
