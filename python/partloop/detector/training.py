"""Training a model from labels."""

import logging
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from partloop import _core
from partloop.data.labels import LabelledPhoto, Labels
from partloop.detector.detections import Detections, concatenate, from_core
from partloop.detector.folds import fold_groups, only_clip
from partloop.detector.model import Model, PathLike, as_model
from partloop.detector.resolution import choose_patches
from partloop.errors import PartloopError
from partloop.formats.readable import readable_photos
from partloop.formats.repairs import some
from partloop.photos import content_hash, photo_size, read_photo
from partloop.runtime.memory import spare_memory
from partloop.runtime.parallel import on_cluster, spread
from partloop.runtime.progress import progress
from partloop.runtime.threads import thread_count

if TYPE_CHECKING:
    from partloop.backbone import Backbone, FeatureCache

log = logging.getLogger(__name__)

# The rest is left for Python, the decoder and the backbone.
_MEMORY_SHARE = 0.7


class TooFewBoxes(PartloopError):
    """No category has enough usable boxes to train on."""


@dataclass(frozen=True)
class Training:
    model: Model
    held_out: dict[str, Detections]
    """By photo name: its best detections, whatever their scores, by models fitted without that photo."""
    notes: list[str] = field(default_factory=list)
    """What was left out, for the user to read."""
    skipped: dict[str, str] = field(default_factory=dict)
    """The categories that could not be trained, and why."""
    unreadable: list[str] = field(default_factory=list)
    """The names of the photos that could not be read."""


@dataclass(frozen=True)
class _Photo:
    labels: LabelledPhoto
    path: Path
    key: int
    size: tuple[int, int]


@dataclass(frozen=True)
class _Job:
    category: str
    photos: list[_Photo]
    patches: int


@dataclass(frozen=True)
class _Fitted:
    category: _core.Category
    backbone: tuple[str, str]
    held_out: dict[str, Detections]
    notes: list[str]

    def __reduce__(self) -> tuple[object, ...]:
        """From a cluster's worker, the category travels as a model file."""
        content = _core.Detector([self.category], *self.backbone).to_bytes()
        return _received, (content, self.backbone, self.held_out, self.notes)


def _received(content: bytes, *rest: Any) -> _Fitted:
    return _Fitted(_core.Detector.from_bytes(content).categories[0], *rest)


class Trainer:
    """Keeps photos' features in memory between fits, which changes their speed and never their results.

    backbone: for deep features, a name, a path or an opened backbone.
    patches: for deep features, the input resolution; by default it follows the size of the boxes.
    """

    def __init__(
        self,
        features: str = "deep",
        *,
        backbone: "Backbone | str | os.PathLike[str] | None" = None,
        cache: "FeatureCache | None" = None,
        patches: int | None = None,
        seed: int = 0,
        threads: int | None = None,
    ) -> None:
        if features not in ("deep", "hog"):
            raise PartloopError(f"features must be 'deep' or 'hog', not {features!r}")
        self.threads, self.seed, self.patches = thread_count(threads), seed % 2**64, patches
        self.cache = (cache or _open_cache(backbone, self.threads)) if features == "deep" else None
        self._core = _core.Trainer(features == "deep", int(_MEMORY_SHARE * spare_memory()))
        self._checked: set[int] = set()

    def fit(
        self,
        labels: Labels,
        categories: Iterable[str] | None = None,
        warm_start: Model | PathLike | None = None,
    ) -> Training:
        warm_start = None if warm_start is None else as_model(warm_start)
        names = _chosen(labels, categories)
        wanted = [photo for photo in labels.photos if any(photo.tells_about(name) for name in names)]
        unreadable: list[str] = []
        photos = list(readable_photos(self._identify, wanted, self.threads, "Checking", unreadable))
        if warm_start is not None and warm_start.core.backbone_identity != self._backbone()[1]:
            warm_start = None
        patches = 0
        if self.cache is not None:
            sized = [replace(photo.labels, width=photo.size[0], height=photo.size[1]) for photo in photos]
            patches = self.patches or choose_patches(sized, names, warm_start.patches if warm_start else 0)

        jobs = [
            _Job(name, [photo for photo in photos if photo.labels.tells_about(name)], patches)
            for name in names
        ]
        fit = partial(self._fit_job, warm_start)
        if on_cluster():
            if self.cache is not None:  # Or else every category's task would compute the same features.
                self.cache.fill([photo.path for photo in photos], patches)
            fit = partial(_fit_job_afresh, self.cache, self.seed, warm_start)

        trained: list[_core.Category] = []
        held_out: dict[str, list[Detections]] = {}
        notes: list[str] = []
        skipped: dict[str, str] = {}
        for job, fitted in zip(jobs, spread(fit, jobs, threads=1, batch=1), strict=True):
            if isinstance(fitted, TooFewBoxes):
                skipped[job.category] = str(fitted)
                continue
            trained.append(fitted.category)
            notes += fitted.notes
            for name, found in fitted.held_out.items():
                held_out.setdefault(name, []).append(found)
        if not trained:
            reasons = "; ".join(f"{name}: {reason}" for name, reason in skipped.items())
            raise TooFewBoxes(f"there is too little to train on ({reasons or 'the labels have no boxes'})")
        model = Model(_core.Detector(trained, *self._backbone()), self.cache.backbone if self.cache else None)
        merged = {name: concatenate(found) for name, found in held_out.items()}
        return Training(model, merged, notes, skipped, unreadable)

    def _backbone(self) -> tuple[str, str]:
        return ("", "") if self.cache is None else (self.cache.backbone.name, self.cache.backbone.identity)

    def _identify(self, photo: LabelledPhoto, path: Path) -> _Photo:
        size = photo_size(path)
        key = int(content_hash(path)[:16], 16)
        if key not in self._checked:
            read_photo(path, at_least=1)  # A truncated file shows only when it is decoded.
            self._checked.add(key)
        return _Photo(photo, path.absolute(), key, size)

    def _fit_job(self, warm_start: Model | None, job: _Job) -> _Fitted | TooFewBoxes:
        name = job.category
        earlier = warm_start.category(name) if warm_start and name in warm_start.categories else None
        try:
            result = self._fit_category(name, job.photos, job.patches, earlier)
        except _core.TooFewBoxes as error:
            return TooFewBoxes(str(error))
        held_out = {
            photo.labels.name: from_core(result.held_out(index), [name], photo.size)
            for index, photo in enumerate(job.photos)
        }
        return _Fitted(result.category, self._backbone(), held_out, _notes(name, job.photos, result))

    def _fit_category(
        self, name: str, photos: Sequence[_Photo], patches: int, earlier: _core.Category | None
    ) -> _core.TrainResult:
        def load(index: int, min_side: int) -> NDArray[Any]:
            if self.cache is None:
                return read_photo(photos[index].path, at_least=min_side)
            return self.cache.get(photos[index].path, patches, threads=1).grid

        examples = [
            _core.TrainingPhoto(
                photo.key,
                *photo.size,
                [(item.box, item.probability, item.ignore) for item in photo.labels.objects(name)],
                photo.labels.completeness(name),
                group,
            )
            for photo, group in zip(photos, fold_groups([one.labels for one in photos], name), strict=True)
        ]
        with progress(range(100), title=f"Training {name}", unit="%") as bar:

            def report(share: float) -> None:
                bar.update(max(0, int(100 * share) - bar.n))

            return self._core.train(name, examples, load, patches, earlier, self.seed, self.threads, report)


def _fit_job_afresh(
    cache: "FeatureCache | None", seed: int, warm_start: Model | None, job: _Job
) -> _Fitted | TooFewBoxes:
    """For a cluster's worker, to which a trainer and its features cannot be sent."""
    trainer = Trainer("hog" if cache is None else "deep", cache=cache, seed=seed, threads=1)
    return trainer._fit_job(warm_start, job)


def report(training: Training) -> None:
    for note in training.notes:
        log.warning("%s", note)
    for name, reason in training.skipped.items():
        log.warning("%s was not trained: %s", name, reason)


def _open_cache(backbone: "Backbone | str | os.PathLike[str] | None", threads: int) -> "FeatureCache":
    from partloop.backbone import Backbone, FeatureCache, open_backbone

    return FeatureCache(
        backbone if isinstance(backbone, Backbone) else open_backbone(backbone, threads=threads)
    )


def _chosen(labels: Labels, categories: Iterable[str] | None) -> list[str]:
    if categories is None:
        boxed = {item.category for photo in labels.photos for item in photo.annotations}
        return [name for name in labels.categories if name in boxed]
    names = list(dict.fromkeys([categories] if isinstance(categories, str) else categories))
    for name in names:
        if name not in labels.categories:
            raise PartloopError(
                f"the labels have no category {name!r}; they have {', '.join(labels.categories)}"
            )
    return names


def _notes(name: str, photos: Sequence[_Photo], result: _core.TrainResult) -> list[str]:
    def describe(index: int, box: int) -> str:
        x1, y1, x2, y2 = photos[index].labels.objects(name)[box].box
        return f"{x2 - x1:.0f}x{y2 - y1:.0f} at ({x1:.0f}, {y1:.0f}) in {photos[index].labels.name}"

    notes = []
    if left_out := result.left_out:
        total = sum(not item.ignore for photo in photos for item in photo.labels.objects(name))
        notes.append(
            f"Left out {len(left_out)} of {total} {name} boxes, as too small or too unlike the others in "
            f"shape: {some([describe(*place) for place in left_out])}"
        )
    if not result.validated:
        notes.append(f"All {name} boxes are in one photo, so its threshold could not be cross-validated")
    elif clip := only_clip([photo.labels for photo in photos], name):
        notes.append(f"All {name} boxes are in {clip}, so its scores are likely too high for other footage")
    return notes
