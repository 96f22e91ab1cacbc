"""A trained model of regions in context, and its file."""

import io
import json
import logging
import os
import zipfile
import zlib
from collections import Counter
from dataclasses import astuple, dataclass, fields, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax

from partloop.backbone import Backbone, FeatureCache, open_backbone
from partloop.context.aliases import class_indices
from partloop.context.pairwise import Field
from partloop.context.regions import (
    Pooling,
    Regions,
    contested_pooling,
    mean_pooling,
    regions_of,
    roi_pooling,
)
from partloop.context.unary import Unary
from partloop.data.labels import Annotation, Labels
from partloop.data.pooling import Float32s, as_shares
from partloop.errors import PartloopError
from partloop.formats import as_labels
from partloop.photos import photo_size
from partloop.runtime.outputs import Kind, write_output

log = logging.getLogger(__name__)
_FORMAT, _VERSION = "partloop context", 2
_PHOTOS_AT_ONCE = 64


@dataclass(frozen=True, slots=True)
class Accuracy:
    accuracy: float
    accuracy_without_context: float
    """Of a second f, trained alike but alone. The model's own f would overstate the gain."""


@dataclass(frozen=True, slots=True)
class Network:
    """f and g as trained together; or f alone."""

    unary: Unary
    field: Field | None

    def scores(self, regions: Regions, threads: int = 1) -> Float32s:
        random = np.random.default_rng(0)
        scores = []
        for first in range(0, regions.photos, _PHOTOS_AT_ONCE):
            some = regions.take(np.arange(first, min(first + _PHOTOS_AT_ONCE, regions.photos)))
            unary = self.unary.scores(some.features)
            if self.field:
                unary = self.field.problem(some.starts, some.boxes, unary, random).infer(threads)
            scores.append(unary)
        return np.concatenate(scores)


def pooling_of(paper: bool, in_context: bool) -> Pooling:
    if paper:
        return roi_pooling
    return contested_pooling if in_context else mean_pooling


def blend(without: Float32s, in_context: Float32s, weight: float) -> Float32s:
    """Scores that go from those without context, at a weight of 0, to those with it, at 1."""
    return without + np.float32(weight) * (in_context - without)


@dataclass(frozen=True)
class ContextModel:
    """Names given boxes. `train` and `load` make one."""

    classes: list[str]
    aliases: dict[str, str]
    paper: bool
    patches: int
    backbone: Backbone
    network: Network
    alone: Network
    context_weight: float
    """From 0 to 1: how much `network` counts against `alone`."""

    def _poolings(self) -> tuple[Pooling, Pooling]:
        return pooling_of(self.paper, self.network.field is not None), pooling_of(self.paper, False)

    def _scores(self, regions: Regions, apart: Regions) -> Float32s:
        in_context = self.network.scores(regions, self.backbone.threads)
        return blend(self.alone.scores(apart), in_context, self.context_weight)

    def classify(self, photo: str | os.PathLike[str] | NDArray[np.uint8], boxes: ArrayLike) -> Float32s:
        """For each box of a photo (a path, or RGB pixels), the probability of each of `classes`.

        Raises:
            PartloopError: The photo cannot be read, or a box has no area.
        """
        corners = np.asarray(boxes, np.float32)
        if corners.size and not (
            corners.shape[-1:] == (4,)
            and np.isfinite(corners).all()
            and (corners[..., 2:] > corners[..., :2]).all()
        ):
            raise PartloopError("boxes must be rows of x1, y1, x2, y2, with x1 < x2 and y1 < y2")
        if isinstance(photo, np.ndarray):
            grid, size = self.backbone.features(photo, self.patches).grid, (photo.shape[1], photo.shape[0])
        else:
            grid, size = self.backbone.features_of_file(Path(photo), self.patches).grid, photo_size(photo)
        shares = as_shares(corners, size)
        unknown = np.zeros(len(shares), np.intp), np.zeros(len(shares), np.float32)
        regions = (Regions.join([(shares, pool(grid, shares), *unknown)]) for pool in self._poolings())
        probabilities: Float32s = softmax(self._scores(*regions), axis=1)
        return probabilities

    def relabel(self, labels: Labels | str | os.PathLike[str], cache: FeatureCache | None = None) -> Labels:
        """A copy of `labels` in which each box has its likeliest class, and that class's probability.

        The names that the boxes had are not used. Ignored regions stay as they are. Unreadable photos are
        left out, and listed in the result's `skipped`.

        Raises:
            PartloopError: The labels have no boxes, or none of their photos can be read.
        """
        given = as_labels(labels)
        boxed = replace(given, skipped=[])
        names = dict.fromkeys((item.category for photo in given.photos for item in photo.annotations), 0)
        regions = regions_of(
            boxed, names, cache or FeatureCache(self.backbone), self.patches, self._poolings()
        )
        rows, unreadable = iter(softmax(self._scores(*regions), axis=1)), set(boxed.skipped)

        def named(item: Annotation) -> Annotation:
            row = next(rows)
            return Annotation(self.classes[row.argmax()], item.box, round(float(row.max()), 4))

        photos = [
            replace(
                photo,
                annotations=[item if item.ignore else named(item) for item in photo.annotations],
                checked=None,
                model_labelled=photo.model_labelled or any(not item.ignore for item in photo.annotations),
            )
            for photo in given.photos
            if photo.name not in unreadable
        ]
        used = (item.category for photo in photos for item in photo.annotations)
        return Labels([*dict.fromkeys([*self.classes, *used])], photos, skipped=given.skipped + boxed.skipped)

    def evaluate(self, labels: Labels, cache: FeatureCache | None = None) -> Accuracy:
        """The share of boxes whose likeliest class is right. Boxes of other classes are only reported."""
        labels = as_labels(labels, purpose="test")
        class_of = class_indices(labels.categories, self.classes, self.aliases)
        cache = cache or FeatureCache(self.backbone)
        regions, apart = regions_of(labels, class_of, cache, self.patches, self._poolings())
        counts = Counter(item.category for photo in labels.photos for item in photo.annotations)
        if others := [name for name, _ in counts.most_common() if name not in class_of]:
            count = sum(counts[name] for name in others)
            log.warning(
                "%d boxes of classes that the model lacks are not scored: %s", count, ", ".join(others[:5])
            )
        both = self._scores(regions, apart), self.alone.scores(apart)
        return Accuracy(*(float(np.mean(scores.argmax(axis=1) == regions.classes)) for scores in both))

    def save(self, path: str | os.PathLike[str]) -> None:
        field = self.network.field
        header = {
            "format": _FORMAT,
            "version": _VERSION,
            "classes": self.classes,
            "aliases": self.aliases,
            "paper": self.paper,
            "patches": self.patches,
            "backbone": self.backbone.name,
            "identity": self.backbone.identity,
            "context_weight": self.context_weight,
            "field": field and {"iterations": field.iterations, "samples": field.samples},
        }
        arrays = [
            *astuple(self.alone.unary),
            *((*astuple(self.network.unary), *field.weights) if field else ()),
        ]
        content = io.BytesIO()
        np.savez(content, *arrays, header=np.array(json.dumps(header)))
        write_output(Path(path), Kind.CONTEXT, content.getvalue())


def load(
    path: str | os.PathLike[str],
    *,
    backbone: str | None = None,
    threads: int | None = None,
    device: str = "cpu",
) -> ContextModel:
    """`backbone` says where the model's backbone lies now, if it has moved."""
    try:
        with Path(path).open("rb") as stream, np.lib.npyio.NpzFile(stream) as file:
            header = json.loads(file["header"].item())
            if header["format"] != _FORMAT or header["version"] not in (1, _VERSION):
                raise PartloopError(f"{path} has format version {header['version']}; upgrade partloop")
            arrays = [file[f"arr_{index}"] for index in range(len(file) - 1)]
        count = len(fields(Unary))
        network = alone = Network(Unary(*arrays[:count]), None)
        if header["field"]:
            field = Field(not header["paper"], **header["field"], weights=arrays[2 * count :])
            network = Network(Unary(*arrays[count : 2 * count]), field)
        settings = [header[key] for key in ("classes", "aliases", "paper", "patches")]
        weight = float(header["context_weight"]) if header["version"] > 1 else 1.0
        name, identity = header["backbone"], header["identity"]
    except PartloopError:
        raise
    except (ValueError, LookupError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise PartloopError(f"{path} is damaged, or was not written by `partloop context train`") from error
    opened = open_backbone(backbone or name, threads=threads, device=device)
    if opened.identity != identity:
        raise PartloopError(
            f"{path} was trained on another backbone than {opened.name}; name it with --backbone"
        )
    classes, aliases, paper, patches = settings
    return ContextModel(classes, aliases, paper, patches, opened, network, alone, weight)
