"""What every method finds, and how that becomes verdicts and workers' records."""

from dataclasses import dataclass

import numpy as np

from partloop.boxes import Floats, iou
from partloop.consensus.groups import Flags, Ints, match, pairs, total
from partloop.consensus.results import Question, Verdict, WorkerRecord
from partloop.consensus.table import Table
from partloop.labels import Annotation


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


def verdicts(table: Table, found: Estimate, answer_counts: Ints) -> dict[Question, Verdict]:
    objects = _annotations(table, found, found.accepted, ignore=False)
    disputed = _annotations(table, found, found.disputed, ignore=True)
    columns = (found.completeness, found.doubt, found.settled, answer_counts)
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
    question, boxes = found.question[found.accepted], found.boxes[found.accepted]
    drawn, label = pairs(table.box_question, question)
    overlap = iou(table.boxes[drawn], boxes[label])
    drawn, label, overlap = drawn[overlap >= 0.5], label[overlap >= 0.5], overlap[overlap >= 0.5]
    slot = np.unique(table.answer[drawn] * len(boxes) + label, return_inverse=True)[1]
    hits = np.bincount(table.answer[drawn[match(drawn, slot, overlap)]], minlength=len(table.question))
    at_stake = table.box_counts + np.bincount(question, minlength=len(table.questions))[table.question]
    f1 = np.where(at_stake > 0, 2 * hits / np.maximum(at_stake, 1), 1.0)
    tasks = np.bincount(table.worker, minlength=len(table.workers))
    scores = total(table.worker, f1, len(tasks)) / tasks
    records = map(WorkerRecord, scores.tolist(), tasks.tolist(), found.careless.tolist())
    return dict(zip(table.workers, records, strict=True))
