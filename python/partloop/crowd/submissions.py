"""What the task page sends back. Anyone may have written it, so all of it is checked."""

from collections.abc import Callable, Collection, Sequence

from pydantic import AliasChoices, BaseModel, ConfigDict, Field

from partloop.crowd.gallery import shown_size
from partloop.data.boxes import Box
from partloop.data.labels import Answer
from partloop.data.tasks import Action, Kind, Response, Task, sheet_answers
from partloop.errors import PartloopError

MOST_BOXES = 500
_MOST_SECONDS = 3600.0


class Refusal(PartloopError):
    """Said to a worker, whose request would fail again if it were repeated."""


class Conflict(Refusal):
    """The submission would replace an answer that its page has not seen, so the worker is asked first."""

    def __init__(self, revision: int) -> None:
        super().__init__("You have already answered this, in another tab or on another device.")
        self.revision = revision


class Submission(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    task: str = Field(max_length=64, validation_alias=AliasChoices("task", "ticket"))
    """The id that the page was given. HITs posted from a version 1 project call it "ticket"."""
    boxes: tuple[Box, ...] | None = Field(max_length=MOST_BOXES)
    """In the photo's pixels. Empty means "no object", and None a skip."""
    categories: tuple[str, ...] = ()
    """One for each box. They may be left out if the task has one category."""
    loaded: tuple[int, int] = (0, 0)
    """The size of the picture that the browser had decoded: (0, 0) until it has."""
    tapped: tuple[int, ...] = ()
    unseen: tuple[int, ...] = ()
    """The tiles whose pictures did not load. They get no answer."""
    seconds: float | None = Field(default=None, ge=0)
    revision: int = Field(default=0, ge=0)
    """How many responses this worker had given to the task when the page showed it."""

    def response(
        self, task: Task, worker: str, size_of: Callable[[str], tuple[int, int]], known: Collection[str] = ()
    ) -> Response:
        """The answer or skip that this stands for. A whole-photo task may add boxes of `known` categories.

        Raises:
            Refusal: It does not fit the task.
        """
        seconds = None if self.seconds is None else min(self.seconds, _MOST_SECONDS)
        if self.boxes is None:
            return Response(task, worker, Action.SKIP, seconds=seconds)
        if task.kind.is_sheet:
            if self.boxes or not {*self.tapped, *self.unseen} <= set(range(len(task.tiles))):
                raise Refusal("That answer does not fit this sheet.")
            answers = sheet_answers(task, worker, set(self.tapped), size_of, unseen=set(self.unseen))
            # A planted check that did not load must not count as failed.
            excused = {index for index in self.unseen if task.tiles[index][0].planted}
            tapped = tuple(sorted({*self.tapped} - {*self.unseen} | excused))
            return Response(task, worker, Action.ANSWER, answers, tapped, seconds=seconds)
        answers = self._photo_answers(task, worker, size_of(task.questions[0].image), self.boxes, known)
        return Response(task, worker, Action.ANSWER, answers, seconds=seconds)

    def _photo_answers(
        self, task: Task, worker: str, size: tuple[int, int], boxes: Sequence[Box], known: Collection[str]
    ) -> tuple[Answer, ...]:
        if self.loaded != shown_size(size):
            raise Refusal("The photo had not loaded when this answer was given.")
        by_category: dict[str, list[Box]] = {question.category: [] for question in task.questions}
        categories = self.categories or (list(by_category) * len(boxes) if len(by_category) == 1 else ())
        if len(categories) != len(boxes):
            raise Refusal("Every box needs a category.")
        for category, (x1, y1, x2, y2) in zip(categories, boxes, strict=True):
            if not (0 <= x1 < x2 <= size[0] and 0 <= y1 < y2 <= size[1]):
                raise Refusal("A box is empty or lies outside the photo.")
            if category not in by_category and not (task.kind is Kind.PHOTO and category in known):
                raise Refusal("A box has a category that this task does not offer.")
            by_category.setdefault(category, []).append((x1, y1, x2, y2))
        image = task.questions[0].image
        return tuple(Answer(image, name, worker, tuple(own), size) for name, own in by_category.items())
