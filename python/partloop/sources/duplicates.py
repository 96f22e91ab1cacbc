"""Finding copies of a photo, at a cost that does not depend on how many photos are known."""

import base64
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray
from PIL import Image

T = TypeVar("T")

_SIDE = 16


def fingerprint(pixels: NDArray[np.uint8]) -> str:
    thumbnail = Image.fromarray(pixels).resize((_SIDE, _SIDE), Image.Resampling.BOX)
    return base64.b64encode(thumbnail.tobytes()).decode()


class DuplicateIndex(Generic[T]):
    def __init__(self) -> None:
        self._values: dict[str, T] = {}

    def add(self, fingerprint: str, value: T) -> None:
        self._values.setdefault(fingerprint, value)

    def find(self, fingerprint: str) -> T | None:
        return self._values.get(fingerprint)
