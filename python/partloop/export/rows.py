"""Windows and detections as the rows of one float tensor, so that a loop can collect them."""

from collections.abc import Sequence

import numpy as np

from partloop.export.tracing import INT, Tensor, concat, falling_order, op

# A row starts with its box: x1, y1, x2, y2. The category indexes the model's, and the view the photo's.
SCORE, CATEGORY, VIEW, COLUMNS = 4, 5, 6, 7


def lookup(values: Sequence[float], rows: Tensor) -> Tensor:
    """For each row, its category's value."""
    return op("Gather", np.array(values, np.float32), rows[:, CATEGORY].to(INT))


def best_first(rows: Tensor) -> Tensor:
    return rows[falling_order(rows[:, SCORE])]


def with_scores(rows: Tensor, scores: Tensor) -> Tensor:
    return concat([rows[:, :SCORE], scores[:, None], rows[:, CATEGORY:]], 1)
