"""From many workers' answers to one label for each photo and category."""

from typing import TYPE_CHECKING

from partloop.consensus.results import Consensus, Evidence, Verdict, WorkerRecord
from partloop.runtime.lazy import lazy_getattr

if TYPE_CHECKING:
    from partloop.consensus.merging import METHODS, merge_answers
    from partloop.consensus.plain import Merged, merge
else:
    # Reading stored labels needs only the results, and SciPy is slow to import.
    __getattr__ = lazy_getattr(
        __name__, {"METHODS": "merging", "merge_answers": "merging", "Merged": "plain", "merge": "plain"}
    )

__all__ = [
    "METHODS",
    "Consensus",
    "Evidence",
    "Merged",
    "Verdict",
    "WorkerRecord",
    "merge",
    "merge_answers",
]
