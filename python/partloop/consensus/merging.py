"""The rules that hold under every method: one vote each, and trusted answers first."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from partloop.consensus import voting
from partloop.consensus.estimate import Estimate, verdicts, worker_records
from partloop.consensus.model import worker_model
from partloop.consensus.results import Consensus, Evidence
from partloop.consensus.table import Table, tabulate
from partloop.errors import PartloopError
from partloop.labels import Answer

_VOTES = {"paper": voting.paper, "majority": voting.majority}
METHODS = ("auto", *_VOTES)
_OWNER = "\0owner"


def merge_answers(
    answers: Iterable[Answer], method: str = "auto", evidence: Evidence | None = None, *, min_tasks: int = 0
) -> Consensus:
    """Merge answers, given in order of arrival. A worker's later answer replaces their earlier one.

    Workers with fewer than `min_tasks` answers are left out; 10 gives the paper's experts.
    """
    if method not in METHODS:
        raise PartloopError(f"method must be one of {', '.join(METHODS)}, not {method!r}")
    evidence = evidence or Evidence()
    latest = {(answer.image, answer.category, answer.worker): answer for answer in answers}.values()
    tasks = Counter(answer.worker for answer in latest)
    trusted = set(evidence.trusted_workers)
    kept = [answer for answer in latest if tasks[answer.worker] >= min_tasks or answer.worker in trusted]
    sure = [*(answer for answer in kept if answer.worker in trusted), *evidence.known]
    truth = {(answer.image, answer.category): replace(answer, worker=_OWNER) for answer in sure}
    if not kept and not truth:
        return Consensus({}, {})

    table = tabulate([*kept, *truth.values()])
    is_truth = table.worker == (table.workers.index(_OWNER) if truth else -1)
    found = worker_model(table, evidence, is_truth, is_truth & False) if method == "auto" else _VOTES[method](table)
    found = _overrule(table, found, is_truth)
    workers = worker_records(table, found)
    workers.pop(_OWNER, None)
    return Consensus(
        verdicts(
            table,
            found,
            table.answer_counts - np.bincount(table.question[is_truth], minlength=len(table.questions)),
        ),
        workers,
    )


def _overrule(table: Table, found: Estimate, is_truth: "np.ndarray") -> Estimate:
    """Put the trusted answers in place of whatever the crowd made of those questions."""
    known = np.zeros(len(table.questions), dtype=bool)
    known[table.question[is_truth]] = True
    true_boxes, rest = is_truth[table.answer], ~known[found.question]
    question = np.concatenate([found.question[rest], table.box_question[true_boxes]])
    order = np.argsort(question, kind="stable")
    yes = np.ones(true_boxes.sum(), dtype=bool)
    presence = found.presence.copy()
    presence[table.question[is_truth]] = table.box_counts[is_truth] > 0
    return Estimate(
        question=question[order],
        boxes=np.concatenate([found.boxes[rest], table.boxes[true_boxes]])[order],
        probability=np.concatenate([found.probability[rest], yes])[order],
        accepted=np.concatenate([found.accepted[rest], yes])[order],
        disputed=np.concatenate([found.disputed[rest], ~yes])[order],
        presence=presence,
        completeness=np.where(known, 1.0, found.completeness),
        doubt=np.where(known, 0.0, found.doubt),
        settled=known | found.settled,
        careless=found.careless,
    )
