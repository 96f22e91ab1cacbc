"""Posting, collecting and paying for HITs, so that a kill at any point loses and repeats nothing."""

import logging
import time
from collections import Counter
from dataclasses import asdict
from pathlib import Path

from partloop.crowd.gallery import Gallery, Tokens
from partloop.crowd.money import MTURK_FEE_PERCENT, Rate
from partloop.crowd.mturk.api import Api, RequestRefused
from partloop.crowd.mturk.hits import MOST_ASSIGNMENTS, Hit, batches, question
from partloop.crowd.server import Server, photo_app
from partloop.crowd.settings import CrowdSettings
from partloop.crowd.tasks import MOST_SKIPS, Desk, Ledger, Order, Outcome, Task, missing
from partloop.data.labels import Key
from partloop.errors import PartloopError

log = logging.getLogger(__name__)

_POLL_SECONDS = (0.1, 30.0)  # The pause doubles from the first to the second while nothing happens.


class MTurkCrowd:
    def __init__(self, settings: CrowdSettings, folder: Path, desk: Desk, ledger: Ledger) -> None:
        self._settings = settings
        self._desk = desk
        self._ledger = ledger
        self._api = Api(settings)
        self._rate = Rate(settings.mturk_pay_cents, MTURK_FEE_PERCENT, settings.photos_per_payment)
        self._tokens = Tokens(desk)
        self._gallery = Gallery(folder, self._tokens)
        self._server: Server | None = None
        self._order = Order(())
        self._briefs: dict[str, object] = {}
        self._photos = ""
        self._banned: set[str] = set()
        self._ban = ""
        hits = (Hit(**kept) for kept in desk.kept("hits").values())
        self._hits = [hit for hit in hits if hit.endpoint == self._api.endpoint]

    def offer(self, order: Order) -> None:
        """Nobody waits on MTurk, so nothing is bought ahead."""

    def ask(self, order: Order) -> Outcome:
        self._begin(order)
        self._poll()  # What expired while no run was going is simply posted again.
        pause = _POLL_SECONDS[0]
        while True:
            affordable = self._buy()
            if not self._open():
                return Outcome.DONE if affordable else Outcome.OUT_OF_BUDGET
            time.sleep(pause)
            collected, lapsed = self._poll()
            if lapsed:
                log.info("A HIT expired unanswered. Run again to post it again, perhaps for more pay.")
                return Outcome.LATER
            if collected:
                log.info(f"Assignments approved: {collected}. HITs still open: {len(self._open())}.")
            pause = _POLL_SECONDS[0] if collected else min(2 * pause, _POLL_SECONDS[1])

    def close(self) -> None:
        """Withdraw the open HITs, whose photos are about to go away. The next run settles their cost."""
        if self._server is None:
            return
        try:
            for hit in self._open():
                if hit.id:
                    self._api.expire(hit.id)
        except PartloopError:
            log.warning("The open HITs could not be withdrawn. The next run collects them.")
        finally:
            self._server.close()
            self._server = None

    def _begin(self, order: Order) -> None:
        self._order = order
        for task in (*order.tasks, *order.checks):
            self._gallery.publish(task.path)
        self._briefs = {category: self._gallery.brief(brief) for category, brief in order.briefs.items()}
        if self._server is None:
            log.info(f"Posting HITs to {self._api.endpoint}. Keep this running: it serves their photos.")
            self._rate.announce("assignment", self._settings.seconds_per_photo, self._ledger.left())
            self._server = Server(photo_app(self._gallery), self._settings, self._desk)
            self._photos = f"{self._server.url}/photo/"
        newly_banned = self._on_mturk(set(order.banned)) - self._banned
        if newly_banned or not self._ban:
            self._ban = self._api.exclusion(self._tokens("banned"), newly_banned)
            self._banned |= newly_banned

    def _on_mturk(self, workers: set[str]) -> set[str]:
        """A project may also hold answers from other crowds, whose names MTurk would refuse."""
        return workers & {worker for hit in self._hits for worker in hit.workers}

    def _open(self) -> list[Hit]:
        return [hit for hit in self._hits if not hit.finished]

    def _save(self, hit: Hit) -> None:
        self._desk.keep("hits", hit.token, asdict(hit))

    def _seen_by(self, keys: list[Key]) -> set[str]:
        desk = self._desk
        return self._on_mturk(
            {worker for key in keys for worker in (*desk.answered_by(*key), *desk.skipped_by(*key))}
        )

    def _buy(self) -> bool:
        """Order what is missing and not out already. False if the budget falls short."""
        out = {key for hit in self._open() for key in hit.keys}
        tasks = [
            t
            for t in self._order.tasks
            if t.key not in out and len(self._desk.skipped_by(*t.key)) < MOST_SKIPS
        ]
        wanted = +Counter({task.key: missing(task, self._desk) for task in tasks})
        for hit in self._hits:
            if self._extend(hit, wanted):
                for key in hit.keys:
                    del wanted[key]
                out.update(hit.keys)
        checks = [
            task for task in self._order.hidden_checks() if task.key not in out and task.key not in wanted
        ]
        wanted.update({task.key: missing(task, self._desk) for task in checks})
        checks = [task for task in checks if wanted[task.key]]
        checks.sort(key=lambda task: -len(self._desk.answered_by(*task.key)))
        tasks = [task for task in tasks if wanted[task.key]]
        for batch, assignments in batches(tasks, wanted, self._rate.photos, checks):
            assignments = min(assignments, self._ledger.left() // self._rate.cost)
            if not assignments:
                return False
            hit = self._draft(batch, assignments)
            self._save(hit)
            self._hits.append(hit)
            self._post(hit)
        return True

    def _extend(self, hit: Hit, wanted: Counter[Key]) -> bool:
        """Add assignments to a full HIT whose photos all need more. MTurk offers them only to new workers."""
        more = min(MOST_ASSIGNMENTS - hit.assignments, *(wanted[key] for key in hit.keys))
        if more <= 0 or len(hit.workers) != hit.assignments or hit.pay != self._rate.pay:
            return False
        if (
            not self._seen_by(hit.keys) <= {*hit.workers, *hit.excluded}
            or more * hit.cost > self._ledger.left()
        ):
            return False
        hit.assignments += more
        hit.finished = False
        self._save(hit)
        self._top_up(hit, hit.assignments - more)
        return True

    def _top_up(self, hit: Hit, posted: int) -> None:
        if self._ledger.charge(hit.token, hit.assignments * hit.cost):
            self._api.extend(hit.id, f"{hit.token}-{hit.assignments}", hit.assignments - posted)
        else:
            hit.assignments = posted
            self._save(hit)

    def _draft(self, batch: list[Task], assignments: int) -> Hit:
        return Hit(
            endpoint=self._api.endpoint,
            images=[task.image for task in batch],
            tasks=[self._gallery.task(task, str(place)) for place, task in enumerate(batch)],
            assignments=assignments,
            pay=self._rate.pay,
            cost=self._rate.cost,
            excluded=sorted(self._seen_by([task.key for task in batch])),
        )

    def _post(self, hit: Hit) -> None:
        briefs = {category: self._briefs.get(category) for _, category in hit.keys}
        site = (
            "https://www.mturk.com" if self._settings.mturk_production else "https://workersandbox.mturk.com"
        )
        page = question({"tasks": hit.tasks, "briefs": briefs, "photos": self._photos, "site": site})
        exclusions = [self._ban]
        if hit.excluded:
            exclusions.append(self._api.exclusion(self._tokens("seen", *hit.excluded), set(hit.excluded)))
        if not self._ledger.charge(hit.token, hit.assignments * hit.cost):
            return self._finish(hit)
        try:
            hit.id = self._api.post(
                hit.token, page, cents=hit.pay, assignments=hit.assignments, exclusions=exclusions
            )
        except RequestRefused:
            if self._api.find(hit.token) is None:  # An attempt whose reply was lost may have got through.
                self._finish(hit)
            raise
        self._save(hit)
        log.info(f"Posted HIT {hit.id}: {len(hit.tasks)} photos, {hit.assignments} assignments")

    def _finish(self, hit: Hit) -> None:
        self._ledger.charge(hit.token, len(hit.workers) * hit.cost)
        hit.finished = True
        self._save(hit)

    def _poll(self) -> tuple[int, int]:
        """Returns how many assignments came in, and how many HITs expired short."""
        collected = lapsed = 0
        for hit in self._open():
            if not hit.id:
                hit.id = self._api.find(hit.token) or ""
            if not hit.id:
                self._post(hit)
                continue
            state = self._api.state(hit.id)  # First: once it is over, the list that follows is complete.
            if state is None:
                hit.finished = True  # What it cost can no longer be learnt, so its whole charge stands.
                self._save(hit)
                continue
            if state.assignments < hit.assignments:
                self._top_up(hit, state.assignments)
                continue
            collected += self._collect(hit)
            if state.over or len(hit.workers) >= hit.assignments:
                lapsed += len(hit.workers) < hit.assignments
                self._finish(hit)
        return collected, lapsed

    def _collect(self, hit: Hit) -> int:
        new = [found for found in self._api.assignments(hit.id) if found["WorkerId"] not in hit.workers]
        for assignment in new:
            worker = assignment["WorkerId"]
            for key, answer in zip(hit.keys, hit.answers(worker, assignment.get("Answer", "")), strict=True):
                if answer:
                    self._desk.record(answer)
                else:
                    self._desk.skip(*key, worker)
            if assignment["AssignmentStatus"] == "Submitted":
                self._api.approve(assignment["AssignmentId"])
            hit.workers.append(worker)
            self._save(hit)
        return len(new)
