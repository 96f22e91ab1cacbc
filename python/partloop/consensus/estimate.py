"""What every method finds, and how that becomes verdicts and workers' records."""

from dataclasses import dataclass
from itertools import compress, pairwise

import numpy as np

from partloop.consensus.clusters import match_answers
from partloop.consensus.groups import Flags, Ints, total
from partloop.consensus.overlaps import close_pairs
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


def apply_truth(table: Table, found: Estimate) -> Estimate:
    """Put the trusted answers in place of the crowd's. One with `unboxed` fixes only the presence."""
    is_truth = table.is_truth[table.worker]
    known = np.zeros(len(table.questions), dtype=bool)
    known[table.question[is_truth & ~table.unboxed]] = True
    true_boxes, rest = is_truth[table.answer], ~known[found.question]
    question = np.concatenate([found.question[rest], table.box_question[true_boxes]])
    order = np.argsort(question, kind="stable")
    yes = np.ones(true_boxes.sum(), dtype=bool)
    presence = found.presence.copy()
    presence[table.question[is_truth]] = table.says_present[is_truth]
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
    needs_boxes = _needs_boxes(table, found)
    columns = (
        np.where(needs_boxes, np.minimum(found.completeness, 1 - found.presence), found.completeness),
        np.where(needs_boxes, 1.0, found.doubt),
        found.settled & ~needs_boxes,
        table.answer_counts,
        needs_boxes,
    )
    rows = map(Verdict, found.presence.tolist(), objects, disputed, *(column.tolist() for column in columns))
    return dict(zip(table.questions, rows, strict=True))


def _needs_boxes(table: Table, found: Estimate) -> Flags:
    boxless = total(found.question, found.accepted, len(table.questions)) == 0
    needs_boxes: Flags = table.has_unboxed & boxless & (found.presence >= 0.5)
    return needs_boxes


def _annotations(table: Table, found: Estimate, chosen: Flags, ignore: bool) -> list[tuple[Annotation, ...]]:
    rows = np.flatnonzero(chosen)
    rows = rows[np.lexsort((-found.probability[rows], found.question[rows]))]
    columns = (found.question[rows].tolist(), found.boxes[rows].tolist(), found.probability[rows].tolist())
    annotations = tuple(
        Annotation(table.questions[question][1], tuple(box), probability, ignore)
        for question, box, probability in zip(*columns, strict=True)
    )
    bounds = np.searchsorted(found.question[rows], np.arange(len(table.questions) + 1)).tolist()
    return [annotations[start:end] for start, end in pairwise(bounds)]


def worker_records(table: Table, found: Estimate) -> dict[str, WorkerRecord]:
    question = found.question[found.accepted]
    drawn, label, overlap = close_pairs(
        table.box_question, table.boxes, question, found.boxes[found.accepted], 0.5
    )
    matched = drawn[match_answers(table, drawn, label, overlap)]
    hits = np.bincount(table.answer[matched], minlength=len(table.question))
    labels = np.bincount(question, minlength=len(table.questions))
    present = ((labels > 0) | _needs_boxes(table, found))[table.question]
    boxes = table.box_counts + labels[table.question]
    f1 = np.where(table.box_counts > 0, 2 * hits / np.maximum(boxes, 1), table.unboxed == present)
    tasks = np.bincount(table.worker, minlength=len(table.workers))
    scores = total(table.worker, f1, len(tasks)) / np.maximum(tasks, 1)
    records = map(WorkerRecord, scores.tolist(), tasks.tolist(), found.careless.tolist())
    return dict(compress(zip(table.workers, records, strict=True), table.is_crowd))
