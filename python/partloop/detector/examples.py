"""The photos that a detector trains on, as the C++ trainer takes them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from partloop import _core
from partloop.data.labels import LabelledPhoto
from partloop.detector.folds import fold_groups
from partloop.detector.transforms import Transform
from partloop.photos import read_photo

if TYPE_CHECKING:
    from partloop.backbone import Backbone, FeatureCache


@dataclass(frozen=True)
class Example:
    """A labelled photo, or an augmented copy of one."""

    labels: LabelledPhoto
    path: Path
    key: int
    """Identifies the pixels."""
    size: tuple[int, int]
    taught: bool = False
    """Whether the teacher labelled it."""
    original: int = 0
    """For a copy: its photo's key."""
    transform: Transform | None = None
    """For a copy: how it is made from the file."""

    @property
    def is_measured(self) -> bool:
        return not self.original and not self.taught

    def patches(self, resolution: int) -> int:
        return self.transform.patches(resolution) if self.transform else resolution


@dataclass(frozen=True)
class FeatureSource:
    """Gives the C++ trainer an example's pixels or maps. It can be sent to a cluster's worker."""

    features: str
    backbone: "Backbone | None" = None
    cache: "FeatureCache | None" = None

    def load(
        self, examples: Sequence[Example], patches: int, index: int, min_side: int
    ) -> NDArray[Any] | list[NDArray[Any]]:
        example = examples[index]
        if self.backbone is None:
            return read_photo(example.path, at_least=min_side)
        if self.features == "deep" and self.cache is not None and not example.transform:
            return [self.cache.get(example.path, patches, threads=1).grid]
        from partloop.backbone.network import read_for_patches

        pixels = read_for_patches(example.path, patches)
        if example.transform:
            pixels = example.transform.apply(pixels)
        maps = self.backbone.maps(pixels, example.patches(patches), threads=1)
        return maps if self.features == "fast" else maps[:1]

    def names(self) -> tuple[str, str, str]:
        """What a model file records: the kind of features, and the backbone's name and identity."""
        return (self.features, *((self.backbone.name, self.backbone.identity) if self.backbone else ("", "")))


def for_category(examples: Sequence[Example], name: str, patches: int) -> list[_core.TrainingPhoto]:
    """The examples with one category's boxes."""
    originals = [example for example in examples if example.is_measured]
    numbers = fold_groups([example.labels for example in originals], name)
    groups = {example.key: number for example, number in zip(originals, numbers, strict=True)}
    return [
        _to_core(
            example,
            [(item.box, item.probability, item.ignore) for item in example.labels.objects(name)],
            example.labels.completeness(name),
            groups.get(example.original or example.key, 0),
            patches,
        )
        for example in examples
    ]


def for_neck(examples: Sequence[Example], names: Sequence[str], patches: int) -> list[_core.TrainingPhoto]:
    """The examples with these categories' boxes. Those of a rare category weigh more."""
    counts = Counter(item.category for example in examples for item in example.labels.annotations)
    weights = {name: counts[name] ** -0.5 for name in names if counts[name]}
    return [
        _to_core(
            example,
            [
                (item.box, item.probability * weights[item.category], item.ignore)
                for item in example.labels.annotations
                if item.category in weights
            ],
            1,
            0,
            patches,
        )
        for example in examples
    ]


def _to_core(
    example: Example, boxes: list[tuple[Any, float, bool]], background: float, group: int, patches: int
) -> _core.TrainingPhoto:
    return _core.TrainingPhoto(
        example.key,
        *example.size,
        boxes,
        background,
        group,
        example.original,
        example.taught,
        example.patches(patches),
    )
