"""A trained model of regions in context, and its file."""

import io
import json
import logging
import os
import zipfile
import zlib
from collections import Counter
from dataclasses import astuple, dataclass, fields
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
from partloop.data.labels import Labels
from partloop.data.pooling import Float32s, as_shares
from partloop.errors import PartloopError
from partloop.formats import as_labels
from partloop.photos import photo_size
from partloop.runtime.outputs import Kind, write_output

log = logging.getLogger(__name__)
_FORMAT, _VERSION = "partloop context", 1
_PHOTOS_AT_ONCE = 64


@dataclass(frozen=True, slots=True)
class Accuracy:
    accuracy: float
    accuracy_without_context: float
    """Of a second f, trained alike but alone. The model's own f would flatter the gain."""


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

    def accuracy(self, regions: Regions, threads: int = 1) -> float:
        return float(np.mean(self.scores(regions, threads).argmax(axis=1) == regions.classes))


def pooling_of(paper: bool, in_context: bool) -> Pooling:
    if paper:
        return roi_pooling
    return contested_pooling if in_context else mean_pooling


@dataclass(frozen=True)
class ContextModel:
    classes: list[str]
    aliases: dict[str, str]
    paper: bool
    patches: int
    backbone: Backbone
    network: Network
    alone: Network

    def _pooling(self, network: Network) -> Pooling:
        return pooling_of(self.paper, network.field is not None)

    def classify(self, photo: str | os.PathLike[str] | NDArray[np.uint8], boxes: ArrayLike) -> Float32s:
        """For each box of a photo (a path, or RGB pixels), the probability of each of `classes`."""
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
        regions = Regions.join([(shares, self._pooling(self.network)(grid, shares), *unknown)])
        probabilities: Float32s = softmax(self.network.scores(regions), axis=1)
        return probabilities

    def evaluate(self, labels: Labels, cache: FeatureCache | None = None) -> Accuracy:
        """The share of boxes whose likeliest class is right. Boxes of other classes are only reported."""
        labels = as_labels(labels, purpose="test")
        class_of = class_indices(labels.categories, self.classes, self.aliases)
        cache = cache or FeatureCache(self.backbone)
        poolings = self._pooling(self.network), self._pooling(self.alone)
        regions, apart = regions_of(labels, class_of, cache, self.patches, poolings)
        counts = Counter(item.category for photo in labels.photos for item in photo.annotations)
        if others := [name for name, _ in counts.most_common() if name not in class_of]:
            count = sum(counts[name] for name in others)
            log.warning(
                "%d boxes of classes that the model lacks are not scored: %s", count, ", ".join(others[:5])
            )
        return Accuracy(self.network.accuracy(regions, self.backbone.threads), self.alone.accuracy(apart))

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
            if (header["format"], header["version"]) != (_FORMAT, _VERSION):
                raise PartloopError(f"{path} has format version {header['version']}; upgrade partloop")
            arrays = [file[f"arr_{index}"] for index in range(len(file) - 1)]
        count = len(fields(Unary))
        network = alone = Network(Unary(*arrays[:count]), None)
        if header["field"]:
            field = Field(not header["paper"], **header["field"], weights=arrays[2 * count :])
            network = Network(Unary(*arrays[count : 2 * count]), field)
        settings = [header[key] for key in ("classes", "aliases", "paper", "patches")]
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
    return ContextModel(classes, aliases, paper, patches, opened, network, alone)
