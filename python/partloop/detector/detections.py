"""What a model found in one photo."""

import io
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, overload

import numpy as np
from numpy.typing import NDArray

from partloop.detector.drawing import draw
from partloop.errors import PartloopError
from partloop.photos import AnyPhoto, read_photo

if TYPE_CHECKING:
    import supervision
    from PIL.Image import Image

Floats = NDArray[np.float32]
Found = tuple[list[int], Floats, Floats, Floats, list[Floats]]
Rows = slice | Sequence[int] | NDArray[np.integer[Any]] | NDArray[np.bool_]
_NOTEBOOK_SIZE = (1024, 1024)


class Detection(NamedTuple):
    """One row of `Detections`."""

    label: str
    score: float
    probability: float
    box: tuple[float, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Detections:
    """Detections, best first. A number indexes one `Detection`; a mask, slice or list gives `Detections`."""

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
    categories: Sequence[str] = ()
    """The model's class names, which `class_ids` index. By default, the labels in alphabetical order."""
    photo: Path | bytes | NDArray[np.uint8] | None = None
    """What `plot` draws on. Pixels are not copied, and only a path is kept in a pickle."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "categories", tuple(self.categories or sorted(set(self.labels))))

    @property
    def class_ids(self) -> NDArray[np.int64]:
        """(n,): each detection's index in `categories`."""
        ids = {name: index for index, name in enumerate(self.categories)}
        return np.array([ids[label] for label in self.labels], np.int64)

    def __len__(self) -> int:
        return len(self.labels)

    def __iter__(self) -> Iterator[Detection]:
        boxes = map(tuple, self.boxes.tolist())
        return map(Detection, self.labels, self.scores.tolist(), self.probabilities.tolist(), boxes)

    @overload
    def __getitem__(self, index: int) -> Detection: ...
    @overload
    def __getitem__(self, index: Rows) -> "Detections": ...
    def __getitem__(self, index: int | Rows) -> "Detection | Detections":
        if isinstance(index, bool):  # What `found.labels == "pizza"` gives, since `labels` is a list.
            raise TypeError("an index cannot be True or False; for one category, call .of(name)")
        if isinstance(index, int | np.integer):
            return next(iter(self.select([int(index)])))
        return self.select(index)

    def select(self, indices: Rows) -> "Detections":
        """The rows that a mask, a slice or row numbers pick. Raises IndexError as NumPy does."""
        rows = np.arange(len(self))[indices if isinstance(indices, slice | np.ndarray) else list(indices)]
        return replace(
            self,
            boxes=self.boxes[rows],
            scores=self.scores[rows],
            labels=[self.labels[row] for row in rows],
            probabilities=self.probabilities[rows],
            parts=[self.parts[row] for row in rows] if self.parts else [],
        )

    def of(self, category: str) -> "Detections":
        """The detections of one category."""
        return self.select([row for row, label in enumerate(self.labels) if label == category])

    def plot(self, photo: AnyPhoto | None = None) -> "Image":
        """A new PIL image of the photo with these boxes on it.

        photo: what to draw on, in any form that `Model.detect` takes; by default, the photo searched.
        Raises PartloopError if there is no photo or it cannot be read.
        """
        photo = self.photo if photo is None else photo
        if photo is None:
            raise PartloopError("these detections do not hold their photo; pass it: found.plot(photo)")
        return draw(read_photo(photo), self)

    def to_records(self) -> list[dict[str, Any]]:
        """A dict for each detection, ready for JSON or pandas: label, class_id, score, probability, box."""
        return [
            {
                "label": label,
                "class_id": class_id,
                "score": round(score, 6),
                "probability": None if math.isnan(probability) else round(probability, 6),
                "box": [round(edge, 3) for edge in box],
            }
            for (label, score, probability, box), class_id in zip(self, self.class_ids.tolist(), strict=True)
        ]

    def to_supervision(self) -> "supervision.Detections":
        """The same as `supervision.Detections`. Raises PartloopError if that package is not installed."""
        try:
            import supervision
        except ImportError as error:
            raise PartloopError(f"this needs supervision: pip install supervision ({error})") from error
        return supervision.Detections(
            xyxy=self.boxes.copy(),
            confidence=None if np.isnan(self.probabilities).any() else self.probabilities.copy(),
            class_id=self.class_ids,
            data={"class_name": np.array(self.labels, str), "score": self.scores.copy()},
        )

    def describe(self) -> list[str]:
        """A line of text for each detection."""
        return [
            f"{label}: {'' if math.isnan(probability) else f'probability {probability:.0%}, '}"
            f"score {score:.2f}, at {', '.join(f'{edge:.0f}' for edge in box)}"
            for label, score, probability, box in self
        ]

    def __repr__(self) -> str:
        return "\n  ".join([f"Detections ({len(self)})", *self.describe()])

    def _repr_png_(self) -> bytes | None:
        """The picture that a notebook shows. Without the photo, it shows the text."""
        try:
            picture = self.plot()
        except PartloopError:
            return None
        picture.thumbnail(_NOTEBOOK_SIZE)
        content = io.BytesIO()
        picture.save(content, "PNG")
        return content.getvalue()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"photo": self.photo if isinstance(self.photo, Path) else None}


def from_core(found: Found, categories: Sequence[str], size: tuple[int, int]) -> Detections:
    """The C++ library's result for a photo of this (width, height)."""
    indices, boxes, scores, probabilities, parts = found
    labels = [categories[index] for index in indices]
    return Detections(boxes, scores, labels, probabilities, parts, size, categories)


def concatenate(several: Sequence[Detections]) -> Detections:
    """The detections of one photo by several models."""
    together = Detections(
        np.concatenate([some.boxes for some in several]),
        np.concatenate([some.scores for some in several]),
        [label for some in several for label in some.labels],
        np.concatenate([some.probabilities for some in several]),
        [parts for some in several for parts in some.parts],
        several[0].size,
        list(dict.fromkeys(name for some in several for name in some.categories)),
        several[0].photo,
    )
    return together.select(np.argsort(-together.scores, kind="stable"))
