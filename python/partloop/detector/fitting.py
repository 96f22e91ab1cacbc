"""Fitting one category, here or on a cluster's worker."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from partloop import _core
from partloop.detector.detections import Detections, from_core
from partloop.detector.examples import Example, FeatureSource, for_category
from partloop.detector.folds import only_clip
from partloop.detector.model import Model
from partloop.formats.repairs import some
from partloop.runtime.memory import spare_memory

# The rest is left for Python, the decoder and the backbone.
_MEMORY_SHARE = 0.7


@dataclass(frozen=True)
class Job:
    """All that one category's training takes."""

    category: str
    examples: list[Example]
    source: FeatureSource
    patches: int
    neck: _core.Neck | None
    warm_start: Model | None
    seed: int


@dataclass(frozen=True)
class Fitted:
    category: _core.Category
    names: tuple[str, str, str]
    """As `FeatureSource.names`."""
    held_out: dict[str, Detections]
    notes: list[str]

    def __reduce__(self) -> tuple[object, ...]:
        """From a cluster's worker, the category travels as a model file."""
        content = _core.Detector([self.category], *self.names).to_bytes()
        return _received, (content, self.names, self.held_out, self.notes)


def _received(content: bytes, *rest: Any) -> Fitted:
    return Fitted(_core.Detector.from_bytes(content).categories[0], *rest)


def core_trainer(features: str) -> _core.Trainer:
    return _core.Trainer(features, int(_MEMORY_SHARE * spare_memory()))


def fit(
    job: Job,
    trainer: _core.Trainer | None = None,
    threads: int = 1,
    progress: Callable[[float], object] = abs,
) -> Fitted | str:
    """The category, or the reason why it has too few boxes to train on.

    trainer: holds features from earlier jobs. A cluster's worker has none.
    """
    name, earlier = job.category, job.warm_start
    try:
        result = (trainer or core_trainer(job.source.features)).train(
            for_category(job.examples, name, job.patches),
            partial(job.source.load, job.examples, job.patches),
            progress,
            job.patches,
            job.neck,
            job.seed,
            threads,
            name,
            earlier.category(name) if earlier and name in earlier.categories else None,
        )
    except _core.TooFewBoxes as error:
        return str(error)
    held_out = {
        example.labels.name: from_core(result.held_out(index), [name], example.size)
        for index, example in enumerate(job.examples)
        if example.is_measured
    }
    return Fitted(result.category, job.source.names(), held_out, _notes(job, result))


def _notes(job: Job, result: _core.TrainResult) -> list[str]:
    name, photos = job.category, [example.labels for example in job.examples if example.is_measured]

    def describe(index: int, box: int) -> str:
        labels = job.examples[index].labels
        x1, y1, x2, y2 = labels.objects(name)[box].box
        return f"{x2 - x1:.0f}x{y2 - y1:.0f} at ({x1:.0f}, {y1:.0f}) in {labels.name}"

    notes = []
    if left_out := result.left_out:
        total = sum(not item.ignore for photo in photos for item in photo.objects(name))
        notes.append(
            f"Left out {len(left_out)} of {total} {name} boxes, as too small or too unlike the others in "
            f"shape: {some([describe(*place) for place in left_out])}"
        )
    if not result.validated:
        notes.append(f"All {name} boxes are in one photo, so its threshold could not be cross-validated")
    elif clip := only_clip(photos, name):
        notes.append(f"All {name} boxes are in {clip}, so its scores are likely too high for other footage")
    return notes
