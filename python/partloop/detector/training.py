"""Training a model from labels."""

import logging
import math
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from partloop import _core
from partloop.data.labels import LabelledPhoto, Labels
from partloop.detector.augmentation import crowds, with_copies
from partloop.detector.colours import look_alikes
from partloop.detector.detections import Detections, concatenate
from partloop.detector.examples import Example, FeatureSource, for_neck
from partloop.detector.fitting import Fitted, Job, core_trainer, fit
from partloop.detector.invariances import find_invariances
from partloop.detector.model import Model, PathLike, as_model
from partloop.detector.resolution import choose_patches
from partloop.errors import PartloopError
from partloop.formats.readable import readable_photos
from partloop.photos import content_hash, photo_size, read_photo
from partloop.runtime.parallel import on_cluster, spread
from partloop.runtime.progress import progress, stages
from partloop.runtime.threads import thread_count

if TYPE_CHECKING:
    from partloop.backbone import Backbone, FeatureCache

log = logging.getLogger(__name__)

FEATURES = ("fast", "deep", "hog")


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


class Trainer:
    """Keeps photos' features in memory between fits, which changes their speed and never their results.

    Args:
        features: "fast", "deep" or "hog". By default "fast", or "deep" with any other network than its own.
        backbone: The network: a name, a path or an opened backbone.
        cache: Where deep features are kept on disk. Its backbone is then the network.
        patches: The network's input resolution. By default it follows the size of the boxes.
        seed: Fixes the result, whatever the number of threads.

    Raises:
        PartloopError: The kind of features or the backbone is unknown.
    """

    def __init__(
        self,
        features: str | None = None,
        *,
        backbone: "Backbone | str | os.PathLike[str] | None" = None,
        cache: "FeatureCache | None" = None,
        patches: int | None = None,
        seed: int = 0,
        threads: int | None = None,
    ) -> None:
        if features is not None and features not in FEATURES:
            raise PartloopError(f"features must be 'fast', 'deep' or 'hog', not {features!r}")
        self.threads, self.seed, self.patches = thread_count(threads), seed % 2**64, patches
        self._source = _open_source(features, backbone, cache, self.threads)
        self.features, self.backbone, self.cache = (
            self._source.features,
            self._source.backbone,
            self._source.cache,
        )
        self._core = core_trainer(self.features)
        self._checked: set[int] = set()

    def fit(
        self,
        labels: Labels,
        categories: Iterable[str] | None = None,
        warm_start: Model | PathLike | None = None,
        *,
        taught: Sequence[LabelledPhoto] = (),
    ) -> Training:
        """Trains a detector for each category.

        Args:
            labels: The photos and their boxes.
            categories: By default, all that have boxes.
            warm_start: A model of similar labels, to start from. It is ignored if its features differ.
            taught: Photos that a model labelled. They are trained on, but no score rests on them.

        Raises:
            TooFewBoxes: No category has enough usable boxes.
            PartloopError: A category is unknown, no photo is found, or memory is short.
        """
        earlier = None if warm_start is None else as_model(warm_start)
        if earlier and (earlier.features, earlier.core.backbone_identity) != self._source.names()[::2]:
            earlier = None
        names = _chosen(labels, categories)
        unreadable: list[str] = []
        examples = self._examples(labels.photos, names, unreadable)
        patches, neck = 0, None
        if self.backbone is not None:
            sized = [replace(one.labels, width=one.size[0], height=one.size[1]) for one in examples]
            patches = self.patches or choose_patches(
                sized, names, earlier.patches if earlier else 0, self.features
            )
        if self.features == "fast" and self.backbone is not None and names:
            # A category that is not trained is background, which must not be confused with the others either.
            invariances = find_invariances(examples, labels.categories, self.backbone, self.threads)
            examples = with_copies(examples, {name: invariances[name] for name in names}, patches, self.seed)
        if self.backbone is not None:
            examples += [*crowds(examples, names), *look_alikes(examples, names)]
        examples += [replace(example, taught=True) for example in self._examples(taught, names, [])]
        if self.backbone is not None:
            neck = self._fit_neck(examples, names, patches, earlier)

        jobs = [
            Job(
                name,
                [one for one in examples if one.labels.tells_about(name)],
                self._source,
                patches,
                neck,
                earlier,
                self.seed,
            )
            for name in names
        ]
        trained: list[_core.Category] = []
        held_out: dict[str, list[Detections]] = {}
        notes: list[str] = []
        skipped: dict[str, str] = {}
        for job, fitted in zip(jobs, self._fit_categories(jobs), strict=True):
            if isinstance(fitted, str):
                skipped[job.category] = fitted
                continue
            trained.append(fitted.category)
            notes += fitted.notes
            for name, found in fitted.held_out.items():
                held_out.setdefault(name, []).append(found)
        if not trained:
            reasons = "; ".join(f"{name}: {reason}" for name, reason in skipped.items())
            raise TooFewBoxes(f"there is too little to train on ({reasons or 'the labels have no boxes'})")
        model = Model(_core.Detector(trained, *self._source.names()), self.backbone)
        merged = {name: concatenate(found) for name, found in held_out.items()}
        return Training(model, merged, notes, skipped, unreadable)

    def _examples(
        self, photos: Sequence[LabelledPhoto], names: list[str], unreadable: list[str]
    ) -> list[Example]:
        wanted = [photo for photo in photos if any(photo.tells_about(name) for name in names)]
        for photo in wanted:
            if not all(math.isfinite(edge) for item in photo.annotations for edge in item.box):
                raise PartloopError(f"a box in {photo.name} is not finite")
        return list(readable_photos(self._identify, wanted, self.threads, "Checking", unreadable))

    def _identify(self, photo: LabelledPhoto, path: Path) -> Example:
        size = photo_size(path)
        key = int(content_hash(path)[:16], 16)
        if key not in self._checked:
            read_photo(path, at_least=1)  # A truncated file shows only when it is decoded.
            self._checked.add(key)
        return Example(photo, path.absolute(), key, size)

    def _fit_neck(
        self, examples: list[Example], names: list[str], patches: int, earlier: Model | None
    ) -> _core.Neck | None:
        """None if there are no boxes, which each category's training then reports."""
        neck = earlier.core.categories[0].neck if earlier else None
        if self.cache is not None:
            self.cache.fill([example.path for example in examples if not example.original], patches)
        photos, load = for_neck(examples, names, patches), partial(self._source.load, examples, patches)
        try:
            with stages({"Computing features": 1}) as report:
                show = partial(report, "Computing features")
                neck = self._core.compute_features(
                    photos, load, show, patches, neck, self.seed, self.threads, len(names)
                )
        except _core.TooFewBoxes:
            return None
        with stages({"Fitting edges": 1}) as report:
            show = partial(report, "Fitting edges")
            return self._core.fit_edges(photos, load, show, patches, neck, self.seed, self.threads)

    def _fit_categories(self, jobs: list[Job]) -> Iterator[Fitted | str]:
        if on_cluster():
            yield from progress(
                spread(fit, jobs, 1, batch=1), title="Training", total=len(jobs), unit="category"
            )
            return
        titles = [f"Training {job.category}" for job in jobs]
        with stages({title: len(job.examples) for title, job in zip(titles, jobs, strict=True)}) as report:
            for title, job in zip(titles, jobs, strict=True):
                yield fit(job, self._core, self.threads, partial(report, title))
                report(title, 1)


def report(training: Training) -> None:
    for note in training.notes:
        log.warning("%s", note)
    for name, reason in training.skipped.items():
        log.warning("%s was not trained: %s", name, reason)


def _open_source(
    features: str | None,
    backbone: "Backbone | str | os.PathLike[str] | None",
    cache: "FeatureCache | None",
    threads: int,
) -> FeatureSource:
    if features == "hog":
        return FeatureSource(features)
    from partloop.backbone import FAST_BACKBONE, Backbone, FeatureCache, open_backbone
    from partloop.backbone.catalogue import is_fast_backbone

    if cache is not None and features != "fast":
        backbone = cache.backbone
    if not isinstance(backbone, Backbone):
        backbone = open_backbone(backbone or (None if features == "deep" else FAST_BACKBONE), threads=threads)
    if features == "fast" or (features is None and is_fast_backbone(backbone)):
        return FeatureSource("fast", backbone)
    return FeatureSource("deep", backbone, cache or FeatureCache(backbone))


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
