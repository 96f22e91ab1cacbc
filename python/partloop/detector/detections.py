"""What a model found in one photo."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Found = tuple[list[int], Floats, Floats, Floats, list[Floats]]


class Detection(NamedTuple):
    """One row of `Detections`."""

    label: str
    score: float
    probability: float
    box: tuple[float, ...]


@dataclass(frozen=True, eq=False)
class Detections:
    """Detections, best first."""

    boxes: Floats
    """(n, 4): x1, y1, x2, y2."""
    scores: Floats
    """Margins, which lie near 0 and may be negative."""
    labels: list[str]
    probabilities: Floats
    """That each detection is right; NaN for an imported model, which is not calibrated."""
    parts: list[Floats] = field(default_factory=list)
    """For each detection, the boxes of its parts."""
    size: tuple[int, int] | None = None
    """The photo's (width, height)."""

    def __len__(self) -> int:
        return len(self.labels)

    def __iter__(self) -> Iterator[Detection]:
        boxes = map(tuple, self.boxes.tolist())
        return map(Detection, self.labels, self.scores.tolist(), self.probabilities.tolist(), boxes)

    def select(self, indices: Sequence[int] | NDArray[np.intp]) -> "Detections":
        rows = list(indices)
        return Detections(
            self.boxes[rows],
            self.scores[rows],
            [self.labels[row] for row in rows],
            self.probabilities[rows],
            [self.parts[row] for row in rows] if self.parts else [],
            self.size,
        )

    def of(self, category: str) -> "Detections":
        return self.select([row for row, label in enumerate(self.labels) if label == category])


def from_core(found: Found, categories: Sequence[str], size: tuple[int, int]) -> Detections:
    indices, boxes, scores, probabilities, parts = found
    return Detections(boxes, scores, [categories[index] for index in indices], probabilities, parts, size)


def concatenate(several: Sequence[Detections]) -> Detections:
    """The detections of one photo by several models."""
    together = Detections(
        np.concatenate([some.boxes for some in several]),
        np.concatenate([some.scores for some in several]),
        [label for some in several for label in some.labels],
        np.concatenate([some.probabilities for some in several]),
        [parts for some in several for parts in some.parts],
        several[0].size,
    )
    return together.select(np.argsort(-together.scores, kind="stable"))
