"""Mean field and its gradient. cpp/include/partloop/context.hpp gives the shapes and the equations."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

MAX_REGIONS: int
GEOMETRY: int
PAPER_GEOMETRY: int
HIDDEN: int
GATES: int
RESCORING_ITERATIONS: int
REGIONS_PER_CATEGORY: int

def instruction_sets() -> list[str]: ...
def use_instruction_set(name: str) -> None: ...
def choose_evidence(
    categories: Sequence[int], log_odds: ArrayLike, boxes: ArrayLike, count: int
) -> tuple[list[int], NDArray[np.float32]]: ...
def shifts(
    weights: Sequence[ArrayLike], categories: Sequence[int], log_odds: ArrayLike, boxes: ArrayLike
) -> NDArray[np.float32]: ...

class Problem:
    def __init__(
        self,
        factored: bool,
        weights: Sequence[ArrayLike],
        iterations: int,
        starts: ArrayLike,
        boxes: ArrayLike,
        unary: ArrayLike,
        noise: ArrayLike | None = None,
        temperature: float = 1.0,
    ) -> None: ...
    def infer(self, threads: int = 1) -> NDArray[np.float32]: ...
    def loss_and_gradient(
        self, targets: ArrayLike, threads: int = 1
    ) -> tuple[float, NDArray[np.float32], list[NDArray[np.float32]]]: ...
