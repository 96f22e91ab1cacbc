"""Labelled photos, and the answers that people give."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from partloop.data.boxes import Box
from partloop.data.frames import clip_of

Key = tuple[str, str]
"""A question: a photo's name and a category."""


@dataclass(frozen=True, slots=True)
class Credit:
    """Who made a photo, on what terms it may be used, and where it was found."""

    author: str = ""
    licence: str = ""
    licence_url: str = ""
    page: str = ""


@dataclass(frozen=True, slots=True)
class Annotation:
    """One object in a photo."""

    category: str
    box: Box
    probability: float = 1.0
    """How sure the label is, which is also its weight in training."""
    ignore: bool = False
    """A `difficult`, `iscrowd` or disputed region: it counts neither for nor against."""


@dataclass(slots=True)
class LabelledPhoto:
    """A photo and all that is known to be in it."""

    name: str
    """As the label file spells it; unique within one `Labels`."""
    path: Path | None = None
    width: int | None = None
    height: int | None = None
    annotations: list[Annotation] = field(default_factory=list)
    checked: Mapping[str, float] | None = None
    """For each category that was looked for, the probability that no object was missed. None: all, surely."""
    credit: Credit | None = None
    group: str | None = None
    """Photos of one group, such as the frames of a clip, share a cross-validation fold."""
    split: str | None = None
    """`train`, `val` or `test`, where the data set says."""
    model_labelled: bool = False
    """Whether the boxes are a model's predictions, which no person has checked."""

    def __post_init__(self) -> None:
        self.group = self.group or clip_of(self.name)

    def objects(self, category: str) -> list[Annotation]:
        return [annotation for annotation in self.annotations if annotation.category == category]

    def completeness(self, category: str) -> float:
        """The probability that what lies outside this category's boxes is background."""
        return 1.0 if self.checked is None else self.checked.get(category, 0.0)

    def tells_about(self, category: str) -> bool:
        """Whether the category's detector has anything to learn from this photo."""
        return self.completeness(category) > 0 or any(not item.ignore for item in self.objects(category))


@dataclass(slots=True)
class Labels:
    """A labelled set of photos. The order of `categories` gives the class ids."""

    categories: list[str]
    photos: list[LabelledPhoto]
    notes: list[str] = field(default_factory=list)
    """What was clipped, dropped or skipped on the way in, for the user to read."""
    skipped: list[str] = field(default_factory=list)
    """Photos whose labels were lost on the way in, because they need a photo that is missing or broken."""


@dataclass(frozen=True, slots=True)
class Answer:
    """One person's verdict on one photo for one category. No boxes means "no object"."""

    image: str
    category: str
    worker: str
    boxes: tuple[Box, ...] = ()
    size: tuple[int, int] | None = None
    """The photo's (width, height), where it is known."""
    unboxed: bool = False
    """The object is present, but was not boxed: a tile was tapped. `boxes` is then empty."""
    probabilities: tuple[float, ...] = ()
    """From a model, how sure it is of each box; one under 0.5 is only a doubtful region. People give none."""
