"""From many workers' answers to one label for each photo and category."""

from partloop.consensus.merging import METHODS, merge_answers
from partloop.consensus.plain import Merged, merge
from partloop.consensus.results import Consensus, Evidence, Verdict, WorkerRecord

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
