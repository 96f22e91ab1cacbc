"""What an open-vocabulary model sees in a photo, before it is told what to look for."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

CONFIDENT = -1.5
"""Log-odds that the model seldom gives to a name that it does not know, or to the wrong object."""


@dataclass(frozen=True, slots=True)
class Proposals:
    """Candidate boxes, a row each."""

    boxes: NDArray[np.float32]
    """As shares of the photo's width and height."""
    embeddings: NDArray[np.float32]
    biases: NDArray[np.float32]

    def log_odds(self, queries: NDArray[np.float32]) -> NDArray[np.float32]:
        """That each box (a row) holds what each of `queries` (a column) names."""
        return self.embeddings @ queries.T + self.biases[:, None]
