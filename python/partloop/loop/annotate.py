"""Turning the open requests into the batch that a crowd is asked."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set

from partloop.data.labels import Answer, Key
from partloop.data.predictions import Predictions
from partloop.data.tasks import OWNER, Batch, Example, Instructions, Request
from partloop.project.settings import About
from partloop.project.state import RequestState

_MOST_SHOWN = 3


def split_examples(answers: Iterable[Answer]) -> tuple[list[Answer], list[Key]]:
    """The owner's labels: the few that workers are shown, and the rest, which are hidden checks."""
    owned = {(one.image, one.category): one for one in answers if one.worker == OWNER and not one.unboxed}
    positives = Counter(category for (_, category), answer in owned.items() if answer.boxes)
    places = {category: min(_MOST_SHOWN, math.ceil(count / 2)) for category, count in positives.items()}
    shown = []
    for answer in owned.values():
        if answer.boxes and places[answer.category]:
            places[answer.category] -= 1
            shown.append(answer)
    seen = {answer.image for answer in shown}
    return shown, [key for key in owned if key[0] not in seen]


def make_batch(
    number: int,
    requests: Sequence[RequestState],
    answers: Sequence[Answer],
    about: Mapping[str, About],
    banned: Set[str],
    predictions: Predictions,
) -> Batch:
    """The batch for round `number`.

    requests: those of every round, open or not. A question that the owner has answered becomes a check.
    about: what workers are told of each category, in the order of the class ids.
    predictions: the source of the suggestions.
    """
    shown, hidden = split_examples(answers)
    owned = {(one.image, one.category) for one in answers if one.worker == OWNER and not one.unboxed}
    checkable = set(hidden)
    wanted = [Request(one.task, one.total) for one in requests if one.open and one.round <= number]
    asked = [request for request in wanted if not owned.issuperset(request.task.keys)]
    asked_ids = {request.task.id for request in asked}
    instructions = {
        category: Instructions(
            told.description,
            tuple(Example(one.image, one.boxes) for one in shown if one.category == category),
        )
        for category, told in about.items()
    }
    return Batch(
        asked,
        instructions,
        [request for request in wanted if checkable.issuperset(request.task.keys)],
        banned,
        {key: tuple(one.box for one in found if one.margin > 0) for key, found in predictions.items()},
        round=number,
        done=sum(one.round == number and one.task.id not in asked_ids for one in requests),
    )
