"""Packing tasks into HITs, and reading what comes back."""

import logging
import secrets
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any
from xml.etree import ElementTree

from pydantic import TypeAdapter, ValidationError

from partloop.crowd.page import render_page
from partloop.crowd.tasks import Task
from partloop.crowd.verdicts import Refusal, Verdict
from partloop.data.labels import Answer, Key
from partloop.errors import PartloopError

log = logging.getLogger(__name__)

MOST_ASSIGNMENTS = 9  # From ten, the fee doubles and a HIT cannot be extended.
_MOST_QUESTION_BYTES = 65_535
_SCHEMA = "http://mechanicalturk.amazonaws.com/AWSMechanicalTurkDataSchemas/2011-11-11/HTMLQuestion.xsd"
_VERDICTS = TypeAdapter(list[Verdict])


@dataclass(slots=True)
class Hit:
    """Written down before it is posted, so that a kill in between can be made good."""

    endpoint: str
    images: list[str]
    tasks: list[dict[str, Any]]
    """As the page gets them, in the order of `images`."""
    assignments: int
    pay: int
    cost: int
    """Cents for one assignment, with the fee."""
    excluded: list[str]
    """Those who had already seen one of its photos."""
    token: str = field(default_factory=lambda: secrets.token_hex(16))
    id: str = ""
    workers: list[str] = field(default_factory=list)
    """Those whose work has been recorded and approved."""
    finished: bool = False

    @property
    def keys(self) -> list[Key]:
        return [(image, task["category"]) for image, task in zip(self.images, self.tasks, strict=True)]

    def answers(self, worker: str, form: str) -> list[Answer | None]:
        """One for each task. What is missing or malformed counts as a skip."""
        try:
            text = ElementTree.fromstring(form).findtext(
                "{*}Answer[{*}QuestionIdentifier='verdicts']/{*}FreeText"
            )
            verdicts = {verdict.ticket: verdict for verdict in _VERDICTS.validate_json(text or "")}
        except (ElementTree.ParseError, ValidationError):
            log.warning(f"The work of {worker} on HIT {self.id} cannot be read. They are paid all the same.")
            verdicts = {}
        answers = []
        for key, task in zip(self.keys, self.tasks, strict=True):
            try:
                answers.append(verdicts[task["ticket"]].answer(*key, worker, tuple(task["size"])))
            except (KeyError, Refusal):
                answers.append(None)
        return answers


def batches(
    tasks: Sequence[Task], wanted: Counter[Key], size: int, checks: list[Task]
) -> Iterator[tuple[list[Task], int]]:
    """Each HIT's tasks, with one of `checks` while they last, and the assignments that all of them need."""
    waiting = sorted(tasks, key=lambda task: (-wanted[task.key], task.category))
    while waiting:
        check = [checks.pop()] if checks and size > 1 else []
        batch, waiting = waiting[: size - len(check)], waiting[size - len(check) :]
        assignments = min(MOST_ASSIGNMENTS, *(wanted[task.key] for task in batch + check))
        place = secrets.randbelow(len(batch) + 1)
        yield batch[:place] + check + batch[place:], assignments


def question(data: dict[str, Any]) -> str:
    page = render_page("mturk", data)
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
