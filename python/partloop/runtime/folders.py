"""Where files that can be made again are kept."""

import os
import tempfile
from pathlib import Path

import platformdirs

from partloop.errors import PartloopError


def can_write(folder: Path) -> bool:
    """Whether `folder` exists, or could be made, and takes new files."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return False
    return os.access(folder, os.W_OK)


def cache_folder() -> Path:
    """$PARTLOOP_CACHE, or the user's cache folder, or a private temporary one if the home is read-only."""
    if chosen := os.environ.get("PARTLOOP_CACHE"):
        return Path(chosen).expanduser()
    if can_write(usual := platformdirs.user_cache_path("partloop")):
        return usual
    private = Path(tempfile.gettempdir(), f"partloop-{os.getuid()}")
    private.mkdir(mode=0o700, exist_ok=True)
    if private.lstat().st_uid != os.getuid():
        raise PartloopError(f"{private} belongs to another user; set PARTLOOP_CACHE to a folder of your own")
    return private
