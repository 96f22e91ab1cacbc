"""Answers as flat arrays, so that every method handles all photos at once."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from partloop.boxes import Floats, as_array
from partloop.consensus.groups import Ints
from partloop.consensus.results import Question
from partloop.errors import PartloopError
from partloop.labels import Answer

Name = TypeVar("Name", bound=Hashable)


@dataclass(frozen=True)
class Table:
    """Answers are sorted by question, then by arrival; boxes are sorted by answer."""

    questions: list[Question]
    workers: list[str]
    category: Ints
    """Of each question."""
    photo_size: Floats
    """Of each question. Where no answer states it, how far the boxes reach."""
    question: Ints
    """Of each answer."""
    worker: Ints
    """Of each answer."""
    boxes: Floats
    answer: Ints
    """Of each box."""

    @property
    def box_question(self) -> Ints:
        return self.question[self.answer]

    @property
    def answer_counts(self) -> Ints:
        """For each question."""
        return np.bincount(self.question, minlength=len(self.questions))

    @property
    def box_counts(self) -> Ints:
        """For each answer."""
        return np.bincount(self.answer, minlength=len(self.question))


def tabulate(answers: Sequence[Answer]) -> Table:
    questions, question = _number((answer.image, answer.category) for answer in answers)
    workers, worker = _number(answer.worker for answer in answers)
    order = np.argsort(question, kind="stable")
    question, worker = question[order], worker[order]
    ordered = [answers[index] for index in order.tolist()]
    boxes = as_array([box for answer in ordered for box in answer.boxes])
    owner = np.repeat(np.arange(len(ordered)), [len(answer.boxes) for answer in ordered])

    bad = ~(np.isfinite(boxes).all(axis=1) & (boxes[:, 2:] > boxes[:, :2]).all(axis=1))
    if bad.any():
        culprit = ordered[owner[bad][0]]
        raise PartloopError(
            f"{culprit.worker}'s box {boxes[bad][0].tolist()} on {culprit.image} is not valid: "
            "give finite x1, y1, x2, y2 with x1 < x2 and y1 < y2"
        )

    images, image = _number(image for image, _ in questions)
    size = np.ones((len(images), 2))
    np.maximum.at(size, image[question[owner]], boxes[:, 2:])
    stated = [index for index, answer in enumerate(ordered) if answer.size]
    size[image[question[stated]]] = np.reshape([ordered[index].size or () for index in stated], (-1, 2))
    category = _number(category for _, category in questions)[1]
    return Table(questions, workers, category, size[image], question, worker, boxes, owner)


def _number(names: Iterable[Name]) -> tuple[list[Name], Ints]:
    """The distinct names in order of appearance, and each name's place among them."""
    places: dict[Name, int] = {}
    numbers = np.array([places.setdefault(name, len(places)) for name in names], dtype=np.intp)
    return list(places), numbers
