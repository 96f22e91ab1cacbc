from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

_Floats = NDArray[np.float32]
_Pixels = NDArray[np.uint8]
_Found = tuple[list[int], _Floats, _Floats, _Floats, list[_Floats]]

COCO_IOUS: list[float]
HOG_MIRROR: list[int]

def instruction_sets() -> list[str]: ...
def instruction_set() -> str: ...
def use_instruction_set(name: str) -> None: ...

class Part:
    def __init__(
        self, filter: ArrayLike, anchor_x: int, anchor_y: int, deformation: Sequence[float]
    ) -> None: ...
    filter: _Floats
    anchor_x: int
    anchor_y: int
    deformation: list[float]

class Component:
    def __init__(
        self,
        root: ArrayLike,
        parts: Sequence[Part],
        bias: float = ...,
        prior: Sequence[float] = ...,
        regression: Sequence[float] = ...,
    ) -> None: ...
    root: _Floats
    parts: list[Part]
    bias: float
    prior: list[float]
    regression: list[float]

class Validation:
    photos: int
    boxes: int
    ap: float
    ap50: float
    ap75: float
    curve: list[tuple[float, float, float, float]]

class Reduction:
    projection: _Floats
    search_channels: int
    search_gain: float
    edge_channels: int

class Neck:
    patches: int
    min_photo_pixels: float
    max_photo_pixels: float
    reductions: list[Reduction]
    edge_heads: list[list[_Floats]]

class View:
    x: int
    y: int
    width: int
    height: int
    patches: int

class Category:
    def __init__(
        self,
        name: str,
        components: Sequence[Component],
        threshold: float = ...,
        interval: int = ...,
        pad_x: int = ...,
        pad_y: int = ...,
        smallest: float = ...,
    ) -> None: ...
    name: str
    components: list[Component]
    threshold: float
    slope: float
    offset: float
    def probability(self, score: float) -> float: ...
    def score_at(self, probability: float) -> float: ...
    validation: Validation
    reach: int
    smallest: float
    min_box_pixels: float
    max_box_pixels: float
    max_iou: float
    max_cover: float
    interval: int
    pad_x: int
    pad_y: int
    neck: Neck | None
    patches: int

class DetectOptions:
    def __init__(
        self,
        threshold: float | None = ...,
        top: int = ...,
        exact: bool = ...,
        interval: int = ...,
        threads: int = ...,
        thresholds: Sequence[float] = ...,
        min_size: float = ...,
    ) -> None: ...

class Detector:
    def __init__(
        self,
        categories: Sequence[Category],
        features: str = ...,
        backbone: str = ...,
        backbone_identity: str = ...,
    ) -> None: ...
    @staticmethod
    def load(path: bytes) -> Detector: ...
    @staticmethod
    def from_bytes(content: bytes) -> Detector: ...
    @staticmethod
    def combine(detectors: Sequence[Detector]) -> Detector: ...
    def with_rescoring(self, weights: Sequence[ArrayLike]) -> Detector: ...
    def with_thresholds(self, thresholds: Sequence[float]) -> Detector: ...
    def to_bytes(self) -> bytes: ...
    def with_class_names(self, names: Sequence[str]) -> Detector: ...
    class_names: list[str]
    rescored: bool
    categories: list[Category]
    features: str
    backbone: str
    backbone_identity: str
    resolutions: list[int]
    def detect_pixels(self, pixels: _Pixels, options: DetectOptions, bgr: bool = ...) -> _Found: ...
    def views(self, width: int, height: int, options: DetectOptions) -> list[View]: ...
    def detect_views(
        self, width: int, height: int, backbone: Callable[[View], Sequence[_Floats]], options: DetectOptions
    ) -> _Found: ...

GRID_CONSTANTS: dict[str, float]

class CategoryGroup:
    categories: list[int]

class Rescoring:
    first: int
    count: int
    weights: list[_Floats]

def category_groups(detector: Detector) -> list[CategoryGroup]: ...
def tiling(detector: Detector, group: CategoryGroup) -> tuple[float, float, float]: ...
def window_limits(category: Category) -> tuple[float, float, float]: ...
def merged_filter(component: Component) -> _Floats: ...
def edge_kernel_shapes(neck: Neck) -> list[tuple[int, int]]: ...
def with_components(category: Category, components: Sequence[Component]) -> Category: ...
def rescorings(detector: Detector) -> list[Rescoring]: ...

class TooFewBoxes(ValueError): ...

class TrainingPhoto:
    def __init__(
        self,
        key: int,
        width: int,
        height: int,
        boxes: Sequence[tuple[Sequence[float], float, bool]],
        background: float,
        group: int = ...,
        original: int = ...,
        taught: bool = ...,
        patches: int = ...,
    ) -> None: ...

class TrainResult:
    category: Category
    left_out: list[tuple[int, int]]
    validated: bool
    def held_out(self, photo: int) -> _Found: ...

class Trainer:
    def __init__(self, features: str, memory_bytes: int) -> None: ...
    def compute_features(
        self,
        photos: Sequence[TrainingPhoto],
        load: Callable[[int, int], NDArray[Any] | list[NDArray[Any]]],
        progress: Callable[[float], object],
        patches: int,
        neck: Neck | None,
        seed: int,
        threads: int,
        categories: int,
    ) -> Neck: ...
    def fit_edges(
        self,
        photos: Sequence[TrainingPhoto],
        load: Callable[[int, int], NDArray[Any] | list[NDArray[Any]]],
        progress: Callable[[float], object],
        patches: int,
        neck: Neck | None,
        seed: int,
        threads: int,
    ) -> Neck: ...
    def train(
        self,
        photos: Sequence[TrainingPhoto],
        load: Callable[[int, int], NDArray[Any] | list[NDArray[Any]]],
        progress: Callable[[float], object],
        patches: int,
        neck: Neck | None,
        seed: int,
        threads: int,
        name: str,
        warm_start: Category | None,
    ) -> TrainResult: ...

def match_boxes(
    found: ArrayLike,
    found_groups: ArrayLike,
    truth: ArrayLike,
    true_groups: ArrayLike,
    kinds: ArrayLike,
    ious: Sequence[float],
) -> NDArray[np.int32]: ...
def interpolated_precisions(right: ArrayLike, objects: float) -> list[float]: ...
def hog(pixels: _Pixels, cell_size: int) -> _Floats: ...
def pyramid(pixels: _Pixels, interval: int = ..., threads: int = ...) -> list[_Floats]: ...
def correlate(features: ArrayLike, filters: Sequence[ArrayLike], direct: bool = ...) -> list[_Floats]: ...
def distance_transform(
    responses: ArrayLike, deformation: Sequence[float], reach: int = ..., recover_moves: bool = ...
) -> tuple[_Floats, NDArray[np.int32], NDArray[np.int32]]: ...
def pool(grid: ArrayLike, area: Sequence[float], rows: int, cols: int) -> _Floats: ...
def solve_svm(
    heads: ArrayLike,
    tails: ArrayLike,
    labels: Sequence[float],
    costs: Sequence[float],
    centre: Sequence[float],
    lower: Sequence[float],
    tolerance: float = ...,
) -> list[float]: ...
