"""Answers from a model that gives each box a probability, which says more than a single vote can."""

import math
from dataclasses import replace

from partloop.consensus.model import SETTLED
from partloop.consensus.results import Verdict
from partloop.data.boxes import iou_matrix
from partloop.data.labels import Annotation, Answer
from partloop.errors import PartloopError


def sure_part(answer: Answer) -> Answer:
    """The answer as a vote: only its boxes of probability 0.5 or more. Raises PartloopError."""
    scores = answer.probabilities
    if not scores:
        return answer
    if len(scores) != len(answer.boxes) or not all(0 <= p <= 1 for p in scores):
        raise PartloopError(f"{answer.worker} on {answer.image}: give each box one probability, from 0 to 1")
    boxes = tuple(box for box, p in zip(answer.boxes, scores, strict=True) if p >= 0.5)
    return replace(answer, boxes=boxes, probabilities=())


def scored_verdict(answer: Answer, voted: Verdict) -> Verdict:
    """The model's own probabilities, on the boxes of `voted`, from which its bias has been removed."""
    corrected = [found.box for found in (*voted.objects, *voted.disputed)]
    scores = answer.probabilities or (1.0,) * len(answer.boxes)
    found = []
    for box, p, overlaps in zip(answer.boxes, scores, iou_matrix(answer.boxes, corrected), strict=True):
        moved = corrected[overlaps.argmax()] if p >= 0.5 and overlaps.max(initial=0) >= 0.5 else box
        found.append(Annotation(answer.category, moved, p, ignore=p < 0.5))
    found.sort(key=lambda annotation: -annotation.probability)
    doubt = max((min(p, 1 - p) for p in scores), default=0.0)
    return Verdict(
        presence=1 - math.prod(1 - p for p in scores),
        objects=tuple(annotation for annotation in found if not annotation.ignore),
        disputed=tuple(annotation for annotation in found if annotation.ignore),
        completeness=1.0,
        doubt=doubt,
        settled=doubt < SETTLED,
        answers=1,
    )
