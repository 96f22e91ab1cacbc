"""What every method finds, and how that becomes verdicts and workers' records."""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from partloop.consensus.clusters import close_pairs, match_answers
from partloop.consensus.groups import Flags, Ints, total
from partloop.consensus.results import Verdict, WorkerRecord
from partloop.consensus.table import Table
from partloop.data.boxes import Floats
from partloop.data.labels import Annotation, Key


@dataclass(frozen=True)
class Estimate:
    question: Ints
    """Of each possible object, sorted."""
    boxes: Floats
    probability: Floats
    accepted: Flags
    disputed: Flags
    presence: Floats
    """This and the next three are for each question, as in `Verdict`."""
    completeness: Floats
    doubt: Floats
    settled: Flags
    careless: Flags
    """For each worker."""


def overrule(table: Table, found: Estimate) -> Estimate:
    """Put the trusted answers in place of whatever the crowd made of those questions."""
    is_truth = table.is_truth[table.worker]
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


def verdicts(table: Table, found: Estimate) -> dict[Key, Verdict]:
    objects = _annotations(table, found, found.accepted, ignore=False)
    disputed = _annotations(table, found, found.disputed, ignore=True)
    columns = (found.completeness, found.doubt, found.settled, table.answer_counts)
    rows = map(Verdict, found.presence.tolist(), objects, disputed, *(column.tolist() for column in columns))
    return dict(zip(table.questions, rows, strict=True))


def _annotations(table: Table, found: Estimate, chosen: Flags, ignore: bool) -> list[tuple[Annotation, ...]]:
    rows = np.flatnonzero(chosen)
    rows = rows[np.argsort(-found.probability[rows], kind="stable")]
    groups: list[tuple[Annotation, ...]] = [()] * len(table.questions)
    columns = (found.question[rows].tolist(), found.boxes[rows].tolist(), found.probability[rows].tolist())
    for question, box, probability in zip(*columns, strict=True):
        groups[question] += (Annotation(table.questions[question][1], tuple(box), probability, ignore),)
    return groups


def worker_records(table: Table, found: Estimate) -> dict[str, WorkerRecord]:
    question = found.question[found.accepted]
    drawn, label, overlap = close_pairs(table, question, found.boxes[found.accepted], 0.5)
    matched = drawn[match_answers(table, drawn, label, overlap)]
    hits = np.bincount(table.answer[matched], minlength=len(table.question))
    at_stake = table.box_counts + np.bincount(question, minlength=len(table.questions))[table.question]
    f1 = np.where(at_stake > 0, 2 * hits / np.maximum(at_stake, 1), 1.0)
    tasks = np.bincount(table.worker, minlength=len(table.workers))
    scores = total(table.worker, f1, len(tasks)) / np.maximum(tasks, 1)
    records = map(WorkerRecord, scores.tolist(), tasks.tolist(), found.careless.tolist())
    return dict(compress(zip(table.workers, records, strict=True), table.is_crowd))
