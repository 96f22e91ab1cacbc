"""The rules that hold under every method: one vote each, and trusted answers first."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from partloop.consensus import voting
from partloop.consensus.estimate import overrule, verdicts, worker_records
from partloop.consensus.model import worker_model
from partloop.consensus.results import Consensus, Evidence
from partloop.consensus.table import tabulate
from partloop.data.labels import Answer
from partloop.errors import PartloopError

_VOTES = {"paper": voting.paper, "majority": voting.majority, "mean-shift": voting.mean_shift}
METHODS = ("auto", *_VOTES)
LEAST_DETECTION = 0.3
"""The probability from which a detector's box takes part."""


def merge_answers(
    answers: Iterable[Answer], method: str = "auto", evidence: Evidence | None = None, *, min_tasks: int = 0
) -> Consensus:
    """Merge answers, given in order of arrival. A worker's later answer replaces their earlier one.

    Workers with fewer than `min_tasks` answers are left out; 10 gives the paper's experts.
    """
    if method not in METHODS:
        raise PartloopError(f"method must be one of {', '.join(METHODS)}, not {method!r}")
    evidence = evidence or Evidence()
    trusted, answers = set(evidence.trusted_workers), list(answers)
    crowd = list({(answer.image, answer.category, answer.worker): answer for answer in answers}.values())
    if min_tasks:
        tasks = Counter(answer.worker for answer in crowd)
        crowd = [answer for answer in crowd if tasks[answer.worker] >= min_tasks or answer.worker in trusted]
    sure = [*(answer for answer in answers if answer.worker in trusted), *evidence.known]
    truth = {(answer.image, answer.category): answer for answer in sure}
    if not crowd and not truth:
        return Consensus({}, {})

    detections = {}
    if method == "auto" and evidence.detections:
        for question in dict.fromkeys((answer.image, answer.category) for answer in crowd):
            found = evidence.detections.get(question, ())
            detections[question] = [(box, p) for box, p in found if p >= LEAST_DETECTION and _has_area(box)]
    detected = [Answer(*key, "", tuple(box for box, _ in found)) for key, found in detections.items()]
    table = tabulate(crowd, list(truth.values()), detected)
    if method == "auto":
        box_probability = np.ones(len(table.boxes))
        box_probability[table.is_detector[table.box_worker]] = [
            p for found in detections.values() for _, p in found
        ]
        estimate = worker_model(table, evidence, box_probability)
    else:
        estimate = _VOTES[method](table)
    estimate = overrule(table, estimate)
    return Consensus(verdicts(table, estimate), worker_records(table, estimate))


def merge_table(
    answers: Sequence[Answer], method: str, trusted: Collection[str], min_tasks: int
) -> Consensus:
    """As `merge_answers`, for a finished table, in which a choice that matches no worker is a mistake."""
    if trusted and (strangers := set(trusted) - {answer.worker for answer in answers}):
        raise PartloopError(f"cannot trust {', '.join(sorted(strangers))}, who gave no answer")
    consensus = merge_answers(answers, method, Evidence(trusted), min_tasks=min_tasks)
    if answers and not consensus.verdicts:
        raise PartloopError(f"no worker has {min_tasks} answers; ask for fewer tasks")
    return consensus


def _has_area(box: tuple[float, ...]) -> bool:
    return box[2] > box[0] and box[3] > box[1]
