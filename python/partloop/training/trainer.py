"""Training a whole model: a detector for each category, and then context where it helps."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from partloop import detector
from partloop.data.labels import LabelledPhoto, Labels
from partloop.data.pooling import as_shares
from partloop.detector import Detections, Model, Training, score_detections
from partloop.detector.detections import concatenate
from partloop.detector.evaluation import match
from partloop.detector.model import PathLike
from partloop.detector.training import report
from partloop.errors import PartloopError
from partloop.formats import as_labels
from partloop.runtime.parallel import map_in_order
from partloop.training.teaching import photos_not_in, teach

if TYPE_CHECKING:
    from partloop.backbone import FeatureCache
    from partloop.context.rescoring import Sightings

log = logging.getLogger(__name__)
# With fewer photos, or by less, a gain in cross-validated AP is mostly chance.
_FEWEST_PHOTOS = 100
_LEAST_GAIN = 0.005
_MOST_F_LOST = 0.005
# The thresholds were set before rescoring, which tells against its F. A large gain in AP outweighs that.
_F_FOR_AP = 1 / 3


class Trainer(detector.Trainer):
    """A detector's trainer that also lets the categories' detections rescore one another.

    context: False leaves the rescoring out. It is otherwise kept only if cross-validation shows a gain.
    cache: with fast features, that of the deep model that labels unlabelled photos.
    """

    def __init__(self, features: str | None = None, *, context: bool = True, **options: Any) -> None:
        super().__init__(features, **options)
        self.context = context
        self._teacher_cache: FeatureCache | None = options.get("cache") if features == "fast" else None
        self._teacher: detector.Trainer | None = None
        self._last_teacher: Model | None = None

    def fit(
        self,
        labels: Labels | PathLike,
        categories: Iterable[str] | None = None,
        warm_start: Model | PathLike | None = None,
        *,
        taught: Sequence[LabelledPhoto] = (),
        unlabelled: PathLike | Iterable[PathLike] | None = None,
    ) -> Training:
        """As `detector.Trainer.fit`, for labels in any format. The result's `held_out` is not rescored.

        unlabelled: a folder or a list of photos. A deep model is trained on the labels and labels these for
            the fast or HOG model. Photos that the labels list, in any split, are left out.
        """
        everything = as_labels(labels)
        labels = as_labels(everything, purpose="train")
        categories = (
            None if categories is None else [categories] if isinstance(categories, str) else list(categories)
        )
        if unlabelled is not None:
            taught = [*taught, *self._teach(labels, categories, photos_not_in(everything, unlabelled))]
        training = super().fit(labels, categories, warm_start, taught=taught)
        return self.add_context(training, labels) if self.context else training

    def _teach(self, labels: Labels, categories: list[str] | None, paths: list[Path]) -> list[LabelledPhoto]:
        if self.features == "deep":
            raise PartloopError(
                "a deep model is the teacher, so unlabelled photos are for fast or hog features"
            )
        if not paths:
            return []
        if self._teacher is None:
            cache = self._teacher_cache
            if cache is None and self.backbone is not None:
                from partloop.backbone import FeatureCache, open_backbone

                cache = FeatureCache(open_backbone(threads=self.threads, device=self.backbone.device))
            self._teacher = detector.Trainer("deep", cache=cache, seed=self.seed, threads=self.threads)
        self._last_teacher = self._teacher.fit(labels, categories, self._last_teacher).model
        return teach(self._last_teacher, paths, self._teacher.cache, self.seed, self.threads)

    def add_context(self, training: Training, labels: Labels) -> Training:
        model = training.model
        photos = [photo for photo in labels.photos if photo.name in training.held_out]
        calibrated = all(category.slope > 0 for category in model.core.categories)
        if len(model.categories) < 2 or len(photos) < _FEWEST_PHOTOS or not calibrated:
            return training
        from partloop.context.rescoring import Rescorer

        found = list(map_in_order(lambda photo: self._unseen(training, photo), photos, self.threads))
        sightings = [_sightings(model, *pair) for pair in zip(photos, found, strict=True)]
        rescorer = Rescorer(sightings, len(model.categories), self.seed)
        slopes = np.array([category.slope for category in model.core.categories], np.float32)
        rescored = {}
        for photo, some, seen, shifts in zip(
            photos, found, sightings, rescorer.cross_validate(), strict=True
        ):
            rescored[photo.name] = concatenate(
                [replace(some, scores=some.scores + shifts / slopes[seen.categories])]
            )
        scored = Labels(labels.categories, photos)
        before, after = (
            score_detections(some, scored, model.thresholds).mean for some in (training.held_out, rescored)
        )
        gain = after.ap50 - before.ap50
        helps = gain >= _LEAST_GAIN and before.f - after.f <= max(_MOST_F_LOST, _F_FOR_AP * gain)
        log.info(
            "Rescoring by context is %s: cross-validated AP %.3f and F %.3f with it, %.3f and %.3f without",
            *("kept" if helps else "left out", after.ap50, after.f, before.ap50, before.f),
        )
        if not helps:
            return training
        core = model.core.with_rescoring(rescorer.fit())
        return replace(training, model=Model(core, self.backbone))

    def _unseen(self, training: Training, photo: LabelledPhoto) -> Detections:
        """Every category's best detections in the photo, by models that did not train on it."""
        from partloop._context import REGIONS_PER_CATEGORY

        held_out = training.held_out[photo.name]
        unasked = [name for name in training.model.categories if not photo.tells_about(name)]
        if not unasked or photo.path is None:
            return held_out
        found = training.model.detect(photo.path, threads=1, top=REGIONS_PER_CATEGORY, cache=self.cache)
        return concatenate([held_out, *map(found.of, unasked)])


def _sightings(model: Model, photo: LabelledPhoto, found: Detections) -> "Sightings":
    from partloop.context.rescoring import Sightings

    assert found.size
    names = model.categories
    indices = np.array([names.index(label) for label in found.labels], np.intp)
    log_odds, verdicts, weights = (np.zeros(len(found), np.float32) for _ in range(3))
    for index in set(indices.tolist()):
        rows, category = indices == index, model.core.categories[index]
        log_odds[rows] = category.slope * found.scores[rows] + category.offset
        verdicts[rows] = match(found.boxes[rows], photo.objects(category.name))
        weights[rows] = (verdicts[rows] == 1) + (verdicts[rows] == 0) * photo.completeness(category.name)
    return Sightings(indices.tolist(), log_odds, as_shares(found.boxes, found.size), verdicts == 1, weights)


def train(
    labels: Labels | PathLike,
    features: str | None = None,
    *,
    categories: Iterable[str] | None = None,
    warm_start: Model | PathLike | None = None,
    unlabelled: PathLike | Iterable[PathLike] | None = None,
    **options: Any,
) -> Model:
    """A model for labels in any format that partloop reads. `options` are those of `Trainer`."""
    training = Trainer(features, **options).fit(labels, categories, warm_start, unlabelled=unlabelled)
    report(training)
    return training.model
