"""A trained model: loading, saving, combining and detecting."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image

from partloop import _core
from partloop.detector.detections import Detections, Floats, Found, from_core
from partloop.detector.frames import detect_frames
from partloop.detector.summary import summarise
from partloop.detector.thresholds import LiveThresholds, Setting, choose_thresholds
from partloop.detector.views import from_file, from_pixels
from partloop.errors import PartloopError
from partloop.photos import AnyPhoto, encoded_bytes, photo_size, read_photo
from partloop.runtime.outputs import Kind, write_output
from partloop.runtime.parallel import for_workers, spread
from partloop.runtime.project_files import MODEL_FILE, is_project
from partloop.runtime.threads import thread_count
from partloop.video import Frame, Video, VideoSource

if TYPE_CHECKING:
    from partloop.backbone import Backbone, FeatureCache

PathLike = str | os.PathLike[str]
Photo = AnyPhoto


class Model:
    """A detector for one or more categories. Threads may share it, and it can be sent to other processes."""

    def __init__(self, core: _core.Detector, backbone: "Backbone | None" = None) -> None:
        if not isinstance(core, _core.Detector):
            raise PartloopError(
                f"a Model comes from partloop.load(path) or partloop.train, not from {core!r}"
            )
        self.core = core
        self._backbone = backbone
        self._names = [category.name for category in core.categories]

    @property
    def categories(self) -> list[str]:
        return list(self._names)

    @property
    def class_names(self) -> list[str]:
        """The names in class id order. A project's model also lists those that it has no detector for."""
        return self.core.class_names or self.categories

    def with_class_names(self, names: Iterable[str]) -> "Model":
        """A copy with these class ids. Raises PartloopError unless they include all of `categories`."""
        return Model(self.core.with_class_names(list(names)), self._backbone)

    def _detections(self, found: Found, size: tuple[int, int]) -> Detections:
        return replace(from_core(found, self._names, size), categories=self.class_names)

    @property
    def thresholds(self) -> dict[str, float]:
        """The lowest score that each category reports. Assigning to it, or to an item, changes the model."""
        values = {category.name: category.threshold for category in self.core.categories}
        return LiveThresholds(values, partial(setattr, self, "thresholds"))

    @thresholds.setter
    def thresholds(self, scores: Mapping[str, float]) -> None:
        self.core = self.with_thresholds(threshold=scores).core

    @property
    def confidences(self) -> dict[str, float]:
        """`thresholds` as probabilities, which can be assigned to in the same way."""
        values = {one.name: one.probability(one.threshold) for one in self.core.categories}
        return LiveThresholds(values, partial(setattr, self, "confidences"))

    @confidences.setter
    def confidences(self, probabilities: Mapping[str, float]) -> None:
        self.core = self.with_thresholds(confidence=probabilities).core

    def with_thresholds(
        self,
        *,
        confidence: Setting | None = None,
        precision: Setting | None = None,
        threshold: Setting | None = None,
    ) -> "Model":
        """A copy that reports other boxes. Each argument is one number, or a dict for some categories.

        confidence: the lowest probability to report.
        precision: the share of reported boxes that should be right, going by the held-out detections.
        threshold: the lowest score to report.

        Raises PartloopError for an unknown category, a number out of range or a category set twice.
        """
        scores = choose_thresholds(self.core.categories, threshold, confidence, precision)
        return Model(self.core.with_thresholds(scores), self._backbone)

    @property
    def features(self) -> str:
        """The kind: "fast", "deep" or "hog"."""
        return self.core.features

    @property
    def patches(self) -> int:
        """The backbone's input resolution; 0 for HOG."""
        return max(self.core.resolutions, default=0)

    @property
    def backbone(self) -> "Backbone":
        """The network of a fast or deep model, opened on first use."""
        if self._backbone is None:
            self._backbone = _open_own_backbone(self.core, self.core.backbone, "cpu")
        return self._backbone

    def category(self, name: str) -> _core.Category:
        if name not in self._names:
            raise PartloopError(f"the model has no category {name!r}; it has {', '.join(self._names)}")
        return self.core.categories[self._names.index(name)]

    def root_filters(self, category: str) -> list[Floats]:
        """Each component's (rows, cols, channels) weights. In a HOG model, every second is a mirror image."""
        return [component.root for component in self.category(category).components]

    def save(self, path: PathLike) -> None:
        write_output(Path(path), Kind.MODEL, self.core.to_bytes())

    def to_onnx(self) -> bytes:
        """The whole detector as an ONNX file's content, with its present thresholds; see docs/onnx.md.

        Raises PartloopError, with the reason, for a model that has none, such as one with HOG features.
        """
        from partloop.export import to_onnx

        return to_onnx(self.core, lambda: self.backbone)

    def export(self, path: PathLike) -> None:
        """Writes `to_onnx` to a file. It replaces only an earlier export."""
        write_output(Path(path), Kind.ONNX, self.to_onnx())

    def detect(
        self,
        photo: Photo,
        threshold: Setting | None = None,
        exact: bool = False,
        interval: int | None = None,
        threads: int | None = None,
        *,
        confidence: Setting | None = None,
        top: int | None = None,
        min_size: float | None = None,
        bgr: bool = False,
        cache: "FeatureCache | None" = None,
    ) -> Detections:
        """The objects in a photo: a path, bytes, an open file, a PIL image, or an RGB uint8 array.

        confidence: the lowest probability to report, or a dict of them for some categories.
        threshold: the same as a score, which is a margin near 0. By default each category has its own.
        exact: score every window in full; for HOG, at every scale.
        interval: HOG pyramid levels in an octave.
        top: each category's best so many, whatever its own threshold.
        min_size: the smallest box to look for, as the root of its area in pixels. A larger one is quicker.
        bgr: the array is in OpenCV's order.
        cache: where a deep model keeps the features of files.
        """
        threads = thread_count(threads)
        _check_options(top, interval, min_size)
        if isinstance(photo, list | tuple | set | Iterator) and not hasattr(photo, "read"):
            raise PartloopError(
                "detect takes one photo, as a path or an array; for several, call detect_many"
            )
        own = threshold is None and confidence is None
        lowest = [] if own else choose_thresholds(self.core.categories, threshold, confidence)
        options = _core.DetectOptions(None, top or 0, exact, interval or 0, threads, lowest, min_size or 0)
        if isinstance(photo, str | os.PathLike):
            found = self._detect_encoded(Path(photo), options, threads, cache)
            return replace(found, photo=Path(photo).absolute())
        if isinstance(photo, bytes | bytearray | memoryview) or hasattr(photo, "read"):
            content = encoded_bytes(photo)
            return replace(self._detect_encoded(content, options, threads), photo=content)
        pixels, bgr = (read_photo(photo), False) if isinstance(photo, Image) else (_as_pixels(photo), bgr)
        found = self._detect_pixels(pixels, bgr, options, threads)
        return replace(found, photo=pixels[..., ::-1] if bgr else pixels)

    def _detect_encoded(
        self,
        photo: Path | bytes,
        options: _core.DetectOptions,
        threads: int,
        cache: "FeatureCache | None" = None,
    ) -> Detections:
        if self.features == "hog":
            return self._detect_pixels(read_photo(photo), False, options, threads)
        size = photo_size(photo)
        planned = self.core.views(*size, options)
        run = from_file(self.backbone, self.features, photo, size, planned, threads, cache)
        return self._detections(self.core.detect_views(*size, run, options), size)

    def _detect_pixels(
        self, pixels: NDArray[np.uint8], bgr: bool, options: _core.DetectOptions, threads: int
    ) -> Detections:
        size = (pixels.shape[1], pixels.shape[0])
        if self.features == "hog":
            return self._detections(self.core.detect_pixels(pixels, options, bgr), size)
        run = from_pixels(self.backbone, self.features, _from_bgr(pixels) if bgr else pixels, size, threads)
        return self._detections(self.core.detect_views(*size, run, options), size)

    def detect_many(
        self, photos: Iterable[Photo], *, threads: int | None = None, **options: Any
    ) -> Iterator[Detections]:
        """`detect` on each photo, in order, with a photo for each thread. Only a few are held at once."""
        if isinstance(photos, str | os.PathLike):
            raise PartloopError(
                f"detect_many takes a list, such as partloop.photos.find_photos({os.fspath(photos)!r})"
                if Path(photos).is_dir()
                else "detect_many takes a list of photos; for one photo, call detect"
            )
        photos = (for_workers(photo) if isinstance(photo, str | os.PathLike) else photo for photo in photos)
        results = spread(partial(self.detect, threads=1, **options), photos, thread_count(threads))
        # Without pixels, so that a list of the results stays small.
        return (found if isinstance(found.photo, Path) else replace(found, photo=None) for found in results)

    def detect_video(
        self,
        source: VideoSource | Video,
        every: int = 1,
        start: int = 0,
        *,
        threads: int | None = None,
        **options: Any,
    ) -> Iterator[tuple[Frame, Detections]]:
        """Each frame of a video with its detections, in order. Only a few frames are held at once.

        source: a file, or a camera's number or device. A camera skips the frames that come while it is busy.
        every, start: search the frames whose numbers are multiples of `every`, from `start` on.
        options: as for `detect`.
        Iterating raises PartloopError if the source cannot be read or OpenCV is not installed.
        """
        return detect_frames(partial(self.detect, **options), source, every, start, thread_count(threads))

    def info(self) -> dict[str, Any]:
        """What `partloop info --json` prints. It does not load the network."""
        return summarise(self.core, self.features)

    def __repr__(self) -> str:
        return f"<partloop model of {', '.join(self._names)} on {self.features} features>"

    def __reduce__(self) -> tuple[object, ...]:
        return _from_bytes, (self.core.to_bytes(), self._backbone)


def load(path: PathLike, *, backbone: PathLike | None = None, device: str = "cpu") -> Model:
    """Opens a model file, a project's latest model, or a voc-release5 `.mat` star model.

    For a fast or deep model, `backbone` says where its network is now, and `device` is "cpu" or "cuda".
    """
    path = _model_file(Path(path))
    with path.open("rb") as file:
        is_matlab = file.read(6) == b"MATLAB"
    if is_matlab:
        from partloop.detector.voc_release5 import read_star_model

        return Model(read_star_model(path))
    core = _core.Detector.load(os.fsencode(path))
    if core.features != "hog" and (backbone is not None or device != "cpu"):
        return Model(core, _open_own_backbone(core, os.fspath(backbone or core.backbone), device))
    return Model(core)


def as_model(model: Model | PathLike) -> Model:
    if not isinstance(model, Model | str | os.PathLike):
        raise PartloopError(f"a model must be a Model or its path, not {type(model).__name__}")
    return model if isinstance(model, Model) else load(model)


def combine(models: Iterable[Model | PathLike]) -> Model:
    """One model with the categories of several, which then share each photo's features."""
    if isinstance(models, Model | str | os.PathLike):
        raise PartloopError("combine takes a list of models or of their paths")
    opened = list(map(as_model, models))
    core = _core.Detector.combine([model.core for model in opened])
    return Model(core, opened[0]._backbone)


def _model_file(path: Path) -> Path:
    if not path.is_dir():
        return path
    if (path / MODEL_FILE).exists():
        return path / MODEL_FILE
    if is_project(path):
        raise PartloopError(f"{path} has no model yet; `partloop run {path}` trains one")
    raise PartloopError(f"{path} is a folder but not a project; name a model file")


def _check_options(top: object, interval: object, min_size: object) -> None:
    if min_size is not None and not (isinstance(min_size, Real) and 0 < float(min_size) < 1e9):
        raise PartloopError(f"min_size must be a positive number of pixels, not {min_size!r}")
    for name, value in (("top", top), ("interval", interval)):
        if value is not None and not (isinstance(value, Integral) and 1 <= int(value) < 2**31):
            raise PartloopError(f"{name} must be a positive whole number, not {value!r}")


def _from_bytes(content: bytes, backbone: "Backbone | None") -> Model:
    return Model(_core.Detector.from_bytes(content), backbone)


def _open_own_backbone(core: _core.Detector, name: str, device: str) -> "Backbone":
    from partloop.backbone import open_backbone

    if core.features == "hog":
        raise PartloopError("a HOG model has no backbone")
    backbone = open_backbone(name, device=device)
    if backbone.identity != core.backbone_identity:
        raise PartloopError(f"{name} is not the backbone that this model was trained with; name that one")
    return backbone


def _from_bgr(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    # Several times quicker than copying a view with its last axis reversed.
    return np.stack([pixels[..., channel] for channel in (2, 1, 0)], axis=-1)


def _as_pixels(photo: object) -> NDArray[np.uint8]:
    pixels = np.asarray(photo)
    if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] != 3 or pixels.size == 0:
        raise PartloopError(
            "a photo must be a path, bytes, an open file, a PIL image or a (height, width, 3) uint8 array, "
            f"not {pixels.dtype} of shape {pixels.shape}"
        )
    rows_are_packed = pixels.strides[1:] == (3, 1) and abs(pixels.strides[0]) >= 3 * pixels.shape[1]
    return pixels if rows_are_packed else np.ascontiguousarray(pixels)
