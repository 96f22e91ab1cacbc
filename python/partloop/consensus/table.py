"""Answers as flat arrays, so that every method handles all photos at once."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import TypeVar

import numpy as np

from partloop.consensus.groups import Flags, Ints
from partloop.data.boxes import Floats, area, as_array
from partloop.data.labels import Answer, Key
from partloop.errors import PartloopError

Name = TypeVar("Name", bound=Hashable)


@dataclass(frozen=True)
class Table:
    """Answers are sorted by question, then by arrival; boxes are sorted by answer."""

    questions: list[Key]
    workers: list[str]
    """The last two stand for the trusted answers and for the detector."""
    category: Ints
    """Of each question."""
    photo_size: Floats
    """Of each question. Where no answer states it, how far the boxes reach."""
    question: Ints
    """Of each answer."""
    worker: Ints
    """Of each answer."""
    unboxed: Flags
    """Of each answer: it says "present" and has no box."""
    boxes: Floats
    answer: Ints
    """Of each box."""

    @cached_property
    def box_question(self) -> Ints:
        return self.question[self.answer]

    @cached_property
    def box_worker(self) -> Ints:
        return self.worker[self.answer]

    @cached_property
    def box_shares(self) -> Floats:
        """The share of its photo that each box covers."""
        shares: Floats = area(self.boxes) / self.photo_size.prod(axis=1)[self.box_question]
        return shares.clip(1e-12, 1)

    @cached_property
    def is_crowd(self) -> Flags:
        """This and the next two are for each worker."""
        return ~self.is_truth & ~self.is_detector

    @cached_property
    def is_truth(self) -> Flags:
        return np.asarray(np.arange(len(self.workers)) == len(self.workers) - 2)

    @cached_property
    def is_detector(self) -> Flags:
        return np.asarray(np.arange(len(self.workers)) == len(self.workers) - 1)

    @cached_property
    def answer_counts(self) -> Ints:
        """The crowd's, for each question."""
        return np.bincount(self.question[self.is_crowd[self.worker]], minlength=len(self.questions))

    @cached_property
    def box_counts(self) -> Ints:
        """For each answer."""
        return np.bincount(self.answer, minlength=len(self.question))

    @cached_property
    def says_present(self) -> Flags:
        """For each answer."""
        return self.unboxed | (self.box_counts > 0)

    @cached_property
    def has_unboxed(self) -> Flags:
        """For each question."""
        return np.bincount(self.question[self.unboxed], minlength=len(self.questions)) > 0


def tabulate(crowd: Sequence[Answer], truth: Sequence[Answer], detected: Sequence[Answer]) -> Table:
    answers = [*crowd, *truth, *detected]
    questions, question = _number((answer.image, answer.category) for answer in answers)
    workers, worker = _number(answer.worker for answer in crowd)
    worker = np.append(worker, np.repeat([len(workers), len(workers) + 1], [len(truth), len(detected)]))
    workers += ["truth", "detector"]
    order = np.argsort(question, kind="stable")
    question, worker = question[order], worker[order]
    ordered = [answers[index] for index in order.tolist()]
    boxes = as_array(
        np.fromiter(chain.from_iterable(box for answer in ordered for box in answer.boxes), float)
    )
    owner = np.repeat(np.arange(len(ordered)), [len(answer.boxes) for answer in ordered])

    bad = ~((np.abs(boxes) < 1e9).all(axis=1) & (boxes[:, 2:] - boxes[:, :2] > 1e-9).all(axis=1))
    if bad.any():
        invalid = ordered[owner[bad][0]]
        raise PartloopError(
            f"{invalid.worker}'s box {boxes[bad][0].tolist()} on {invalid.image} is not valid: "
            "give pixels, under a billion, with x1 < x2 and y1 < y2"
        )

    images, image = _number(image for image, _ in questions)
    size = np.ones((len(images), 2))
    np.maximum.at(size, image[question[owner]], boxes[:, 2:])
    stated = [index for index, answer in enumerate(ordered) if answer.size]
    size[image[question[stated]]] = np.reshape([ordered[index].size or () for index in stated], (-1, 2))
    category = _number(category for _, category in questions)[1]
    unboxed = np.array([answer.unboxed and not answer.boxes for answer in ordered], dtype=bool)
    return Table(questions, workers, category, size[image], question, worker, unboxed, boxes, owner)


def _number(names: Iterable[Name]) -> tuple[list[Name], Ints]:
    """The distinct names in order of appearance, and each name's place among them."""
    places: dict[Name, int] = {}
    numbers = np.array([places.setdefault(name, len(places)) for name in names], dtype=np.intp)
    return list(places), numbers
