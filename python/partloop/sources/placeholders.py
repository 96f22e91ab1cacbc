"""Recognising what a site sends in place of a photo that is gone."""

import re
from pathlib import PurePosixPath
from urllib.parse import urlsplit

import numpy as np
from numpy.typing import NDArray

_SHORTEST_SIDE = 48
_TELLING_NAME = re.compile(
    r"unavailable|placeholder|not.?(found|available)|no.?(image|photo)|\b(removed|deleted|missing|404)\b",
    re.IGNORECASE,
)


def placeholder_reason(pixels: NDArray[np.uint8], link: str, redirected_to: str) -> str:
    """Why this download is no photo, or nothing if it may be one."""
    asked, given = (PurePosixPath(urlsplit(url).path).name for url in (link, redirected_to))
    if _TELLING_NAME.search(given) and not _TELLING_NAME.search(asked):
        return f"a placeholder: the link leads to {given}"
    height, width, _ = pixels.shape
    if min(height, width) < _SHORTEST_SIDE:
        return f"too small: {width}x{height}"
    sample = pixels[:: max(height // 100, 1), :: max(width // 100, 1)].reshape(-1, 3).astype(np.int16)
    background = np.mean(np.abs(sample - np.median(sample, axis=0)).max(axis=1) <= 3)
    colourful = np.mean(np.ptp(sample, axis=1) > 30)
    if background > 0.99 or (background > 0.85 and colourful < 0.02):
        return "a placeholder: it is nearly blank"
    return ""
