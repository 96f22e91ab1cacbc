"""A detector's scores, and the analysis of its mistakes."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Literal

from partloop.data.boxes import Box
from partloop.data.labels import LabelledPhoto

NO_DETECTOR = "no detector"
NO_BOXES = "no boxes to score against"
"""The two reasons for which a category has no scores."""


@dataclass(frozen=True, slots=True)
class PaperScores:
    """Osawa and Yanai's scores: one verdict a photo, on its best detection above the threshold."""

    precision: float
    recall: float
    f: float


@dataclass(frozen=True, slots=True)
class Scores:
    """Of one category, or their unweighted mean."""

    ap: float
    """COCO's average precision: the mean over IoU 0.5, 0.55, ... 0.95."""
    ap50: float
    ap75: float
    precision: float
    recall: float
    f: float
    """These three count every box above the threshold, at IoU 0.5."""
    paper: PaperScores


def mean_scores(several: Sequence[Scores]) -> Scores:
    paper = PaperScores(*map(fmean, zip(*(astuple(one.paper) for one in several), strict=True)))
    ap, ap50, ap75, precision, recall, f = map(
        fmean, zip(*(astuple(one)[:-1] for one in several), strict=True)
    )
    return Scores(ap, ap50, ap75, precision, recall, f, paper)


@dataclass(frozen=True, slots=True)
class CategoryAnalysis:
    scores: Scores
    objects: int
    precisions: Sequence[float]
    """At IoU 0.5, the best precision at a recall of at least 0, 0.01, ... 1."""
    ap_by_size: dict[str, tuple[float, int]]
    """The AP and the number of objects, for those of COCO's small, medium and large that occur."""


@dataclass(frozen=True, slots=True)
class ProbabilityBin:
    """Detections of about one probability."""

    probability: float
    """Their mean."""
    share_right: float
    count: int


@dataclass(frozen=True, slots=True)
class Mistake:
    kind: Literal["false alarm", "missed", "misplaced", "wrong name"]
    photo: LabelledPhoto
    category: str
    box: Box
    """The wrong detection, or the object that was missed."""
    probability: float | None
    """The detection's. For a miss, that of the box under the threshold that fits the object, if any."""
    actual: str | None = None
    """For a wrong name, the object's category."""


@dataclass(frozen=True, slots=True)
class Analysis:
    """Where a model goes wrong on a set of labelled photos. Its size does not grow with the set's."""

    photos: int
    categories: dict[str, CategoryAnalysis]
    confusion: Sequence[tuple[str | None, str | None, int]]
    """(true category, detected category, count) for the counts above 0. None is the background."""
    calibration: Sequence[ProbabilityBin]
    mistakes: Sequence[Mistake]
    """The worst of each kind in turn."""

    @property
    def calibration_error(self) -> float | None:
        """The mean gap between probability and share right, over the detections in `calibration`."""
        gaps = sum(row.count * abs(row.probability - row.share_right) for row in self.calibration)
        return gaps / sum(row.count for row in self.calibration) if self.calibration else None

    def to_json(self, folder: Path) -> str:
        """The paths of photos inside `folder` are written relative to it, so that it may be moved."""
        from pydantic import TypeAdapter

        mistakes = [
            _with_path(mistake, path.relative_to(folder))
            if (path := mistake.photo.path) and path.is_relative_to(folder)
            else mistake
            for mistake in self.mistakes
        ]
        return TypeAdapter(Analysis).dump_json(replace(self, mistakes=mistakes)).decode()

    @staticmethod
    def from_json(text: str, folder: Path) -> "Analysis":
        from pydantic import TypeAdapter

        stored = TypeAdapter(Analysis).validate_json(text)
        mistakes = [
            _with_path(mistake, folder / mistake.photo.path) if mistake.photo.path else mistake
            for mistake in stored.mistakes
        ]
        return replace(stored, mistakes=mistakes)


def _with_path(mistake: Mistake, path: Path) -> Mistake:
    return replace(mistake, photo=replace(mistake.photo, path=path))
