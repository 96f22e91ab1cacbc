"""Packing tasks into HITs, and reading what comes back."""

import logging
import secrets
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from xml.etree import ElementTree

from pydantic import TypeAdapter, ValidationError

from partloop.crowd.submissions import Refusal, Submission
from partloop.data.tasks import Action, Posting, Response, Task
from partloop.errors import PartloopError

log = logging.getLogger(__name__)

MOST_ASSIGNMENTS = 9  # From ten, the fee doubles and a HIT cannot be extended.
_MOST_QUESTION_BYTES = 65_535
_SCHEMA = "http://mechanicalturk.amazonaws.com/AWSMechanicalTurkDataSchemas/2011-11-11/HTMLQuestion.xsd"
_SUBMISSIONS = TypeAdapter(list[Submission])


def read_assignment(
    hit: Posting, assignment: dict[str, Any], size_of: Callable[[str], tuple[int, int]]
) -> list[Response]:
    """One response for each of the HIT's tasks. What is missing or malformed counts as a skip."""
    worker = assignment["WorkerId"]
    try:
        form = ElementTree.fromstring(assignment.get("Answer", ""))
        text = form.findtext("{*}Answer[{*}QuestionIdentifier='verdicts']/{*}FreeText")
        submissions = {submission.task: submission for submission in _SUBMISSIONS.validate_json(text or "")}
    except (ElementTree.ParseError, ValidationError):
        log.warning(
            f"The work of {worker} on HIT {hit.remote_id} cannot be read. They are paid all the same."
        )
        submissions = {}
    responses = []
    for place, task in enumerate(hit.tasks):
        try:
            responses.append(submissions[str(place)].response(task, worker, size_of))
        except (KeyError, Refusal):
            responses.append(Response(task, worker, Action.SKIP))
    return responses


def pack(
    tasks: Sequence[Task], wanted: Counter[str], size: int, checks: list[Task]
) -> Iterator[tuple[list[Task], int]]:
    """Each HIT's tasks, with one of `checks` while they last, and the assignments that all of them need."""
    waiting = sorted(tasks, key=lambda task: (-wanted[task.id], task.questions[0].category))
    while waiting:
        check = [checks.pop()] if checks and size > 1 else []
        packed, waiting = waiting[: size - len(check)], waiting[size - len(check) :]
        assignments = min(MOST_ASSIGNMENTS, *(wanted[task.id] for task in packed + check))
        place = secrets.randbelow(len(packed) + 1)
        yield packed[:place] + check + packed[place:], assignments


def html_question(page: str) -> str:
    xml = (
        f'<HTMLQuestion xmlns="{_SCHEMA}"><HTMLContent><![CDATA[{page}]]></HTMLContent>'
        "<FrameHeight>0</FrameHeight></HTMLQuestion>"
    )
    if len(xml.encode()) > _MOST_QUESTION_BYTES:
        raise PartloopError(
            f"a HIT would be over MTurk's {_MOST_QUESTION_BYTES:,} bytes: shorten the descriptions,"
            " or lower photos_per_payment"
        )
    return xml
