"""Posting, collecting and paying for HITs, so that a kill at any point loses and repeats nothing."""

import logging
import secrets
import time
from collections import Counter
from collections.abc import Iterable, Set
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

from partloop.crowd.gallery import Gallery, Tokens
from partloop.crowd.money import mturk_rate
from partloop.crowd.mturk.accounts import HitAccounts
from partloop.crowd.mturk.api import Api, RequestRefused
from partloop.crowd.mturk.hits import MOST_ASSIGNMENTS, html_question, pack, read_assignment
from partloop.crowd.protocols import CrowdStore, Outcome
from partloop.crowd.settings import CrowdSettings
from partloop.crowd.tally import MOST_SKIPS, Tally
from partloop.data.tasks import Batch, Capabilities, PaymentState, Posting, Response, Task
from partloop.errors import PartloopError
from partloop.runtime.progress import check_paused

log = logging.getLogger(__name__)

_POLL_SECONDS = (0.1, 30.0)  # The pause doubles from the first to the second while nothing happens.


class Pages(Protocol):
    """The web side of a HIT."""

    def serve(self, gallery: Gallery) -> str:
        """Start serving the gallery's photos. Returns the URL to which a photo's token is added."""

    def render(self, data: dict[str, Any]) -> str:
        """The task page, with this data inside it."""

    def close(self) -> None: ...


class MTurkCrowd:
    """Each HIT is stored before it is posted, so that a kill in between can be made good."""

    capabilities = Capabilities(people=True)

    def __init__(self, settings: CrowdSettings, folder: Path, store: CrowdStore, pages: Pages) -> None:
        self._settings = settings
        self._store = store
        self._pages = pages
        self._api = Api(settings)
        self._rate = mturk_rate(settings)
        self._tokens = Tokens(store)
        self._gallery = Gallery(folder, store, self._tokens)
        self._tally = Tally(store)
        self._accounts = HitAccounts(store)
        self._hits = {hit.id: hit for hit in store.postings() if hit.service == self._api.endpoint}
        self._batch = Batch()
        self._instructions: dict[str, object] = {}
        self._photos = ""
        self._banned: set[str] = set()
        self._ban = ""
        self._refusal: RequestRefused | None = None

    def offer(self, batch: Batch) -> None:
        """Nobody waits on MTurk, so nothing is bought ahead."""

    def ask(self, batch: Batch) -> Outcome:
        """If MTurk refuses a purchase, the open HITs are still collected before the error is raised."""
        self._begin(batch)
        self._poll()  # What expired while no run was going is simply posted again.
        pause = _POLL_SECONDS[0]
        while True:
            affordable = self._refusal is None and self._buy()
            if not self._open():
                if self._refusal:
                    raise self._refusal
                return Outcome.DONE if affordable else Outcome.OUT_OF_BUDGET
            _sleep(pause)
            collected, lapsed = self._poll()
            if lapsed:
                log.info("A HIT expired unanswered. Run again to post it again, perhaps for more pay.")
                return Outcome.LATER
            if collected:
                log.info(f"Assignments approved: {collected}. HITs still open: {len(self._open())}.")
            pause = _POLL_SECONDS[0] if collected else min(2 * pause, _POLL_SECONDS[1])

    def close(self, *, finished: bool = True) -> None:
        """Withdraw the open HITs, whose photos are about to go away. The next run settles their cost."""
        if not self._photos:
            return
        try:
            for hit in self._open():
                if hit.remote_id:
                    self._api.expire(hit.remote_id)
        except PartloopError:
            log.warning("The open HITs could not be withdrawn. The next run collects them.")
        finally:
            self._pages.close()
            self._photos = ""

    def _begin(self, batch: Batch) -> None:
        self._batch, self._refusal = batch, None
        self._tally.refresh()
        for task in (task for hit in self._open() for task in hit.tasks):
            self._gallery.publish(task.questions[0].image)
        instructions = batch.instructions.items()
        self._instructions = {name: self._gallery.instructions(told) for name, told in instructions}
        if not self._photos:
            log.info(f"Posting HITs to {self._api.endpoint}. Keep this running: it serves their photos.")
            self._rate.announce("assignment", self._settings.seconds_per_photo, self._store.cents_left())
            self._photos = self._pages.serve(self._gallery)

    def _careless(self) -> set[str]:
        return {*self._batch.banned, *self._tally.careless}

    def _ban_careless(self) -> None:
        newly_banned = self._on_mturk(self._careless()) - self._banned
        if newly_banned or not self._ban:
            self._ban = self._api.exclusion(self._tokens("banned"), newly_banned)
            self._banned |= newly_banned

    def _on_mturk(self, workers: Set[str]) -> set[str]:
        """A project may also hold answers from other crowds, whose names MTurk would refuse."""
        return {worker for hit in self._hits.values() for worker in self._accounts.workers(hit)} & {*workers}

    def _open(self) -> list[Posting]:
        return [hit for hit in self._hits.values() if not hit.closed]

    def _save(self, hit: Posting) -> Posting:
        self._store.save_posting(hit)
        self._hits[hit.id] = hit
        return hit

    def _seen_by(self, tasks: Iterable[Task]) -> set[str]:
        return self._on_mturk({worker for task in tasks for worker in self._tally.seen_by(task)})

    def _buy(self) -> bool:
        """Buy what is missing and not out already. False if the budget falls short."""
        self._ban_careless()
        tally, careless = self._tally, self._careless()
        out = {task.id for hit in self._open() for task in hit.tasks}
        requests = [
            request
            for request in self._batch.requests
            if request.task.id not in out and len(tally.skipped_by(request.task) - careless) < MOST_SKIPS
        ]
        wanted = +Counter({request.task.id: tally.missing(request) for request in requests})
        for hit in list(self._hits.values()):
            if self._refusal is None and self._extend(hit, wanted):
                for task in hit.tasks:
                    del wanted[task.id]
                    out.add(task.id)
        checks = [one for one in self._batch.hidden_checks() if one.task.id not in {*out, *wanted}]
        wanted.update({check.task.id: tally.missing(check) for check in checks})
        check_tasks = [check.task for check in checks if wanted[check.task.id]]
        check_tasks.sort(key=lambda task: -len(tally.answered_by(task)))
        tasks = [request.task for request in requests if wanted[request.task.id]]
        rate = self._rate
        for packed, assignments in pack(tasks, wanted, rate.photos, check_tasks):
            assignments = min(assignments, self._store.cents_left() // rate.cost)
            if self._refusal or not assignments:
                return False
            token, excluded = secrets.token_hex(16), tuple(sorted(self._seen_by(packed)))
            hit = Posting(
                token, self._api.endpoint, tuple(packed), assignments, rate.pay, rate.cost, excluded
            )
            self._post(hit)
        return True

    def _extend(self, hit: Posting, wanted: Counter[str]) -> bool:
        """Add assignments to a full HIT whose photos all need more. MTurk offers them only to new workers."""
        more = min(MOST_ASSIGNMENTS - hit.assignments, *(wanted[task.id] for task in hit.tasks))
        workers = self._accounts.workers(hit)
        if more <= 0 or len(workers) != hit.assignments or hit.pay != self._rate.pay:
            return False
        if self._seen_by(hit.tasks) - {*workers, *hit.excluded} or more * hit.cost > self._store.cents_left():
            return False
        for task in hit.tasks:
            self._gallery.publish(task.questions[0].image)
        self._top_up(
            self._save(replace(hit, assignments=hit.assignments + more, closed=False)), hit.assignments
        )
        return True

    def _top_up(self, hit: Posting, posted: int) -> None:
        if self._accounts.reserve(hit):
            try:
                self._api.extend(hit.remote_id, f"{hit.id}-{hit.assignments}", hit.assignments - posted)
                return
            except RequestRefused as refusal:
                self._stop_buying(refusal)
        self._accounts.reserve(self._save(replace(hit, assignments=posted)))

    def _stop_buying(self, refusal: RequestRefused) -> None:
        log.warning(f"{refusal}. Nothing was charged for that, and no more is bought in this run.")
        self._refusal = refusal

    def _question(self, hit: Posting) -> str:
        tasks = [self._gallery.task(task, str(place)) for place, task in enumerate(hit.tasks)]
        instructions = {name: self._instructions.get(name) for task in tasks for name in task["categories"]}
        production = self._settings.mturk_production
        site = "https://www.mturk.com" if production else "https://workersandbox.mturk.com"
        data = {"tasks": tasks, "instructions": instructions, "photos": self._photos, "site": site}
        return html_question(self._pages.render(data))

    def _post(self, hit: Posting) -> None:
        question = self._question(hit)
        self._ban_careless()
        exclusions = [self._ban]
        if hit.excluded:
            exclusions.append(self._api.exclusion(self._tokens("seen", *hit.excluded), set(hit.excluded)))
        if not self._accounts.reserve(self._save(hit)):
            return self._finish(hit)
        try:
            remote_id = self._api.post(
                hit.id, question, cents=hit.pay, assignments=hit.assignments, exclusions=exclusions
            )
        except RequestRefused as refusal:
            # An attempt whose reply was lost may have got through.
            if not (remote_id := self._api.find(hit.id) or ""):
                self._stop_buying(refusal)
                return self._finish(hit)
        self._save(replace(hit, remote_id=remote_id))
        log.info(f"Posted HIT {remote_id}: {len(hit.tasks)} photos, {hit.assignments} assignments")

    def _finish(self, hit: Posting) -> None:
        self._accounts.release(hit)
        self._save(replace(hit, closed=True))

    def _poll(self) -> tuple[int, int]:
        """Returns how many assignments came in, and how many HITs expired short."""
        collected = lapsed = 0
        for hit in self._open():
            if not hit.remote_id:
                if not (remote_id := self._api.find(hit.id)):
                    self._post(hit)
                    continue
                hit = self._save(replace(hit, remote_id=remote_id))
            state = self._api.state(hit.remote_id)  # First: once it is over, the list that follows is whole.
            if state is None:
                self._accounts.write_off(hit)
                self._save(replace(hit, closed=True))
                continue
            if state.assignments < hit.assignments:
                self._top_up(hit, state.assignments)
                continue
            collected += self._collect(hit)
            short = len(self._accounts.workers(hit)) < hit.assignments
            if state.over or not short:
                lapsed += short
                self._finish(hit)
        return collected, lapsed

    def _is_new(self, response: Response) -> bool:
        """After a kill, an assignment is read again."""
        history = self._tally.history(response.task, response.worker)
        return not history or (history[-1].is_skip and not response.is_skip)

    def _collect(self, hit: Posting) -> int:
        workers = self._accounts.workers(hit)
        assignments = self._api.assignments(hit.remote_id)
        new = [found for found in assignments if workers.get(found["WorkerId"]) is not PaymentState.PAID]
        for assignment in new:  # All the work is stored first, in case an approval fails.
            worker = assignment["WorkerId"]
            responses = read_assignment(hit, assignment, self._gallery.size)
            self._tally.add([one for one in responses if self._is_new(one)])
            self._accounts.owe(hit, worker)
        for assignment in new:
            if assignment["AssignmentStatus"] == "Submitted":
                self._api.approve(assignment["AssignmentId"])
            self._accounts.pay(hit, assignment["WorkerId"])
        return len(new)


def _sleep(seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while (left := deadline - time.monotonic()) > 0:
        check_paused()
        time.sleep(min(left, 0.2))
