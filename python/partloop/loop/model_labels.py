"""What a model is asked, and which of its answers people are asked about afterwards."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import product

from partloop.consensus import Verdict
from partloop.data.labels import Key
from partloop.data.tasks import Batch, Capabilities, Kind, Question, Request, Response, Task, current_answers
from partloop.loop import plan
from partloop.project.settings import Settings

LEAST_DOUBT = 0.2
"""A model's label with less doubt than this is not worth a person's time."""


def model_batch(
    number: int, photos: Iterable[str], categories: Sequence[str], responses: Sequence[Response]
) -> Batch:
    """Every question that has no answer. Those that the model skipped come again, in case it now can.

    The serial number keeps these tasks apart from those that people get, and from other rounds'.
    """
    answered = {(answer.image, answer.category) for answer in current_answers(responses)}
    keys = (key for key in product(photos, categories) if key not in answered)
    return Batch([Request(Task(Kind.BOXES, (Question(*key),), serial=-number)) for key in keys], round=number)


def doubts(
    settings: Settings, crowd: Capabilities, verdicts: Mapping[Key, Verdict], tally: plan.Tally
) -> plan.Plan:
    """The model's most doubtful labels, as many for each category as a round asks about."""
    doubtful = [key for key, verdict in verdicts.items() if verdict.by_model and verdict.doubt >= LEAST_DOUBT]
    at_once, taken, wanted = plan.answers_at_once(settings, crowd), Counter[str](), {}
    cost = plan.MEAN_ANSWERS if plan.asks_until_settled(settings, crowd) else at_once
    for key in sorted(doubtful, key=lambda key: -verdicts[key].doubt):
        places = min(math.ceil(settings.candidates / 2), plan.room(settings, tally, key[1]) / cost)
        if key not in tally.requests and taken[key[1]] + 1 <= places:
            taken[key[1]] += 1
            wanted[key] = at_once
    limits = {category: tally.committed[category] + int(cost * count) for category, count in taken.items()}
    return plan.Plan(plan.requests_for(wanted, tally), limits)


def has_answers(number: int, responses: Sequence[Response]) -> bool:
    """Whether the model has answered anything of round `number`'s batch."""
    return any(response.task.serial == -number and not response.is_skip for response in responses)
