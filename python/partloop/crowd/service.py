"""The task service: it admits people, leases them tasks and stores their responses."""

import re
import threading
import time
import unicodedata
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from partloop.crowd.gallery import Gallery, Tokens
from partloop.crowd.money import Rate
from partloop.crowd.protocols import CrowdStore, Outcome
from partloop.crowd.queue import TaskQueue
from partloop.crowd.sessions import Sessions, Visitor
from partloop.crowd.settings import CrowdSettings
from partloop.crowd.submissions import Conflict, Refusal, Submission
from partloop.crowd.tally import MOST_SKIPS, Tally
from partloop.data.tasks import (
    FEW_CATEGORIES,
    OWNER,
    Action,
    Batch,
    Kind,
    Response,
    SessionState,
    Task,
    skips_nearly_all,
)

_TASKS_HELD = 2  # The one on the screen, and the next.
_CALL_SECONDS = 2.0  # How often an open page calls.


class NameTaken(Refusal):
    """A teammate of that name has joined before. It may be the same person, on another device."""


class Call(BaseModel):
    """What a page says each time that it calls."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    idle: float = Field(ge=0)
    """Seconds since the person last touched the page, or since it showed a new task."""
    submission: Submission | None = None
    showing: str | None = None
    """The id of the task on the screen."""
    editing: bool = False
    """It holds boxes or a correction that the person has not yet sent."""


class Unfinished(NamedTuple):
    """Who is still at a page when the work is over."""

    without_code: int
    editing: int
    not_told: int


class TaskService:
    """Any thread may call any method.

    The tasks go to the owner if `owner` is true, and otherwise to everyone else. Either way, anyone's
    response to a task that they were ever given is stored.
    """

    def __init__(self, settings: CrowdSettings, folder: Path, store: CrowdStore, *, owner: bool) -> None:
        self._settings = settings
        self._crowd_store = store
        self._for_owner = owner
        self._tokens = Tokens(store)
        self.gallery = Gallery(folder, store, self._tokens)
        self.invitation = self._tokens("invitation")
        self.rate = None
        if settings.web_pay_cents and not owner:
            self.rate = Rate(settings.web_pay_cents, settings.web_fee_percent, settings.photos_per_payment)
        self._timeout = settings.task_timeout_seconds
        self._call_seconds = min(_CALL_SECONDS, self._timeout / 3)
        self._tally = Tally(store)
        self._queue = TaskQueue(store, self._tally, timeout=self._timeout, is_set_aside=self._is_set_aside)
        self._sessions = Sessions(store, self._tokens, self.rate, self._timeout)
        self._given: defaultdict[str, dict[str, Task]] = defaultdict(dict)
        """For each session, tasks under the ids that its page knows them by."""
        self._batch = Batch()
        self._posted = time.monotonic()
        self._instructions: dict[str, Any] = {}
        self._closing = False
        self._told: set[str] = set()
        self._changed = threading.Condition()

    def _is_banned(self, worker: str) -> bool:
        return worker in self._batch.banned or worker in self._tally.careless

    def _is_set_aside(self, skippers: set[str]) -> bool:
        if self._for_owner:
            return OWNER in skippers
        counted = [worker for worker in skippers if not self._is_banned(worker)]
        if self.rate:  # A stranger's skip counts once they have shown that they answer at all.
            counted = [worker for worker in counted if self._done(worker)]
        return len(counted) >= MOST_SKIPS

    def post(self, batch: Batch) -> None:
        """Replace the tasks on offer."""
        instructions = {name: self.gallery.instructions(told) for name, told in batch.instructions.items()}
        for request in (*batch.requests, *batch.checks):  # A page may ask for its photo before it calls.
            for question in request.task.questions:
                self.gallery.publish(question.image)
        with self._changed:
            self._tally.refresh()
            self._queue.replace(replace(batch, checks=()) if self._for_owner else batch)
            if self._for_owner:  # All at once, which spares each answer a second write to the disk.
                self._queue.record(OWNER, self._queue.tasks())
            self._batch, self._instructions, self._posted = batch, instructions, time.monotonic()
            self._closing = False

    def wait(self) -> tuple[Outcome | None, int]:
        """Wait briefly. Returns how the batch ended, if it has, and the answers still wanted."""
        with self._changed:
            if self._queue.wanted():
                self._changed.wait(0.2)
            self._sessions.release_absent()
            wanted = self._queue.wanted()
            if not wanted or self._is_stuck():
                return Outcome.DONE, wanted
            if not self._sessions.can_pay() and not self._sessions.with_places():
                return Outcome.OUT_OF_BUDGET, wanted
            return None, wanted

    def _is_stuck(self) -> bool:
        """A small team has answered all it can, and nobody else has come. A panel can send more people."""
        if (self.rate and self._sessions.can_pay()) or self._queue.is_held():
            return False
        waiting = [one for one in self._present() if one.waiting_since is not None]
        patience = 0 if self._for_owner else self._settings.patience_seconds
        return bool(waiting) and all(
            one.heard > self._posted and one.waited() > patience and (one.has_place or not self.rate)
            for one in waiting
        )

    def _present(self) -> list[Visitor]:
        return self._sessions.heard_within(2 * self._call_seconds + 1)

    @property
    def is_for_owner(self) -> bool:
        return self._for_owner

    def present(self) -> set[str]:
        """The workers whose pages are open now."""
        with self._changed:
            return {visitor.worker for visitor in self._present()}

    def wanted(self) -> int:
        """The answers still to come for the tasks on offer."""
        with self._changed:
            return 0 if self._closing else self._queue.wanted()

    def finish(self) -> Unfinished:
        """Lease no more tasks, and give paid workers their codes as they call. Returns who is left."""
        with self._changed:
            if not self._closing:
                self._closing, self._told = True, set()
            self._sessions.release_absent()
            present = [one for one in self._present() if self._gets_tasks(one)]
            return Unfinished(
                len(self._sessions.with_places()),
                sum(one.editing for one in present),
                sum(one.worker not in self._told for one in present),
            )

    def admit_owner(self) -> str:
        """Returns the secret of the owner's link."""
        with self._changed:
            return self._sessions.open(OWNER).session.id

    def admit_by_name(self, name: str, *, returning: bool = False) -> str:
        """Returns the secret of a teammate's link. Someone who is `returning` gets their earlier one.

        Raises:
            NameTaken: The name is in use, and the person has not said that it is theirs.
            Refusal: The name cannot be used.
        """
        name = " ".join(unicodedata.normalize("NFKC", name).split())
        if self._settings.completion_code:
            raise Refusal("Please open this study from Prolific.")
        if not 0 < len(name) <= 40 or not name.isprintable() or ":" in name:
            raise Refusal("Please give a name of 1 to 40 characters, with no colon.")
        if name.casefold() == OWNER:
            raise Refusal("That name is reserved. Please choose another.")
        with self._changed:
            if not returning and (earlier := self._sessions.find(name)):
                raise NameTaken(earlier.worker)
            return self._sessions.open(name).session.id

    def admit_from_prolific(self, participant: str) -> str:
        """Returns the secret of the participant's one link, however many sessions Prolific starts."""
        if not re.fullmatch(r"\w{1,64}", participant, re.ASCII):
            raise Refusal("This link lacks your Prolific ID. Please open the study from Prolific.")
        with self._changed:
            return self._sessions.open(f"prolific:{participant}").session.id

    def visitor(self, secret: str) -> Visitor | None:
        with self._changed:
            return self._sessions.get(secret)

    def leave(self, visitor: Visitor) -> None:
        """Their page is closing, or reloading."""
        with self._changed:
            self._sessions.hear_closing(visitor)

    def lend(self, visitor: Visitor, task: Task) -> dict[str, Any]:
        """Describe a task from outside the batch, such as a label to edit, and accept responses to it."""
        with self._changed:
            self._queue.record(visitor.worker, [task])
            return self._describe(visitor, task)

    def earlier(self, visitor: Visitor, before: str | None) -> dict[str, Any] | None:
        """The task that the visitor responded to before the one with the id `before`, or else the last."""
        with self._changed:
            tasks = self._own_tasks(visitor.worker)
            if before and (later := self._find(visitor, before)) in tasks:
                tasks = tasks[: tasks.index(later)]
            if not tasks:
                return None
            return self._describe(visitor, tasks[-1]) | {"first": len(tasks) == 1}

    def _own_tasks(self, worker: str) -> list[Task]:
        """Those done at the page, which leaves out the owner's imports."""
        leased = self._queue.ever_leased(worker)
        return [one.task for one in self._tally.work_of(worker) if one.bought or one.task.id in leased]

    def exchange(self, visitor: Visitor, call: Call) -> dict[str, Any]:
        """Store the call's submission, if it has one, and say what the page shows next.

        Raises:
            Refusal: The submission was not stored.
        """
        with self._changed:
            self._sessions.hear(visitor, call.idle)
            visitor.editing = call.editing and call.idle < self._timeout
            if call.submission:
                self._store(visitor, call.submission)
                self._changed.notify_all()
            reply = self._next(visitor, call) if self._gets_tasks(visitor) else {"state": "paused"}
            if reply["state"] != "waiting" or call.showing:
                visitor.waiting_since = None
            if self._closing:
                self._told.add(visitor.worker)
            showing = self._find(visitor, call.showing) if call.showing else None
            own = self._own_tasks(visitor.worker)
            return reply | {
                "showing": showing and self._describe(visitor, showing),
                "instructions": self._instructions,
                "categories": list(self._instructions),
                "has_earlier": bool(own),
                "call_seconds": self._call_seconds,
                **self._progress(visitor),
            }

    def _gets_tasks(self, visitor: Visitor) -> bool:
        return (visitor.worker == OWNER) == self._for_owner

    def _done(self, worker: str) -> int:
        """The photos that a worker has answered. Skips do not count."""
        return sum(one.task.photos_worth for one in self._tally.work_of(worker) if not one.is_skip)

    def _progress(self, visitor: Visitor) -> dict[str, int | None]:
        """The owner works through a round, and anyone else through their own visit."""
        if visitor.worker != OWNER:
            return {"done": self._done(visitor.worker), "total": self.rate.photos if self.rate else None}
        total = self._batch.done + len(self._batch.requests)
        return {"round": self._batch.round, "done": max(0, total - self._queue.wanted()), "total": total}

    def _token(self, visitor: Visitor, task: Task) -> str:
        # One-category tasks keep the ids of version 1, whose pages may still hold unsent answers.
        parts = task.questions[0].key if task.kind is Kind.BOXES else (task.id,)
        return self._tokens("ticket", visitor.session.id, *parts)

    def _describe(self, visitor: Visitor, task: Task) -> dict[str, Any]:
        token = self._token(visitor, task)
        self._given[visitor.session.id][token] = task
        suggestions = self._batch.suggestions if visitor.worker == OWNER else None
        described = self.gallery.task(task, token, suggestions, self._tally.history(task, visitor.worker))
        if task.kind is Kind.PHOTO and visitor.worker != OWNER and len(self._instructions) <= FEW_CATEGORIES:
            # A hidden check covers only what the owner labelled, and must look like any other task.
            described["categories"] = [*dict.fromkeys([*described["categories"], *self._instructions])]
        return described

    def _find(self, visitor: Visitor, token: str) -> Task | None:
        given = self._given[visitor.session.id]
        if token not in given:  # It may have been given out before a restart.
            earlier = (*self._queue.ever_leased(visitor.worker).values(), *self._own_tasks(visitor.worker))
            given.update((self._token(visitor, task), task) for task in (*earlier, *self._queue.tasks()))
        if token not in given:  # Version 1 stored no leases.
            requested = self._crowd_store.one_category_requests()
            given.update((token, task) for task in requested if self._token(visitor, task) == token)
        return given.get(token)

    def _store(self, visitor: Visitor, submission: Submission) -> None:
        task = self._find(visitor, submission.task)
        if task is None:
            raise Refusal("That task was not given to this link.")
        # The page may have been given its categories before a pause or a restart.
        known = {*self._instructions, *self._crowd_store.category_names()}
        response = submission.response(task, visitor.worker, self.gallery.size, known)
        history = self._tally.history(task, visitor.worker)
        if any(_is_same(response, sent) for sent in (*history[submission.revision :], *history[-1:])):
            return  # Sent twice, or confirmed unchanged.
        if history and not history[-1].is_skip:
            if submission.revision < len(history):
                raise Conflict(len(history))
            action = Action.WITHDRAWAL if response.is_skip else Action.CORRECTION
            response = replace(response, action=action)
        bought = task.kind is not Kind.REVIEW and self._queue.needs(task)
        self._tally.add([replace(response, bought=bought)])

    def _next(self, visitor: Visitor, call: Call) -> dict[str, Any]:
        if self.rate:
            return self._next_paid(visitor, call, self.rate)
        if self._closing or self._is_banned(visitor.worker):
            self._queue.release(visitor.worker)
            return {"state": "closed"}
        return self._lease(visitor, call, _TASKS_HELD)

    def _lease(self, visitor: Visitor, call: Call, count: int) -> dict[str, Any]:
        if call.showing and call.idle >= self._timeout:
            return {"state": "working", "tasks": []}  # They are away, so others may take their tasks.
        if tasks := self._queue.lease(visitor.worker, count, call.idle if call.showing else 0):
            return {"state": "working", "tasks": [self._describe(visitor, task) for task in tasks]}
        visitor.waiting_since = visitor.waiting_since or time.monotonic()
        return {"state": "waiting"}

    def _next_paid(self, visitor: Visitor, call: Call, rate: Rate) -> dict[str, Any]:
        sessions, worker = self._sessions, visitor.worker
        finished = {"state": "finished", "code": self._settings.completion_code}
        if visitor.session.state is SessionState.FINISHED:
            return finished
        sessions.release_absent()
        work, done = self._tally.work_of(worker), self._done(worker)
        skips = sum(one.is_skip for one in work)
        at_work = bool(call.showing) and call.submission is None
        over = done >= rate.photos or self._is_banned(worker) or (self._closing and not at_work)
        if visitor.has_place and not over:
            reply = self._lease(visitor, call, 0 if self._closing else min(_TASKS_HELD, rate.photos - done))
            if call.showing or reply["state"] == "working":
                return reply
            if not (over := visitor.waited() > self._settings.patience_seconds):
                return reply
        if over:
            self._queue.release(worker)
        if over and work and (not done or skips_nearly_all(skips, len(work) - skips)):
            if visitor.has_place:
                sessions.end(visitor, SessionState.ABANDONED)
            return {"state": "dismissed"}
        if over and visitor.has_place:
            sessions.end(visitor, SessionState.FINISHED)
            return finished
        if visitor.leaves <= time.monotonic():
            return {"state": "working", "tasks": []}  # An untouched page takes no place.
        wants_place = done or (not over and not self._closing and self._queue.has_work_for(worker))
        if wants_place and sessions.reserve(visitor):
            return self._next_paid(visitor, call, rate)
        # Someone whose page has fallen silent may be about to lose their place.
        present = self._present()
        may_open = sessions.can_pay() or any(one not in present for one in sessions.with_places())
        return {"state": "waiting", "unpaid": True} if may_open and not over else {"state": "full"}


def _is_same(first: Response, second: Response) -> bool:
    def content(response: Response) -> object:
        answers = {(one.image, one.category, one.boxes, one.unboxed) for one in response.answers}
        return response.is_skip, answers, tuple(response.tapped)

    return content(first) == content(second)
