"""The rounds: gather, plan, buy, merge, train, score.

Each step starts from the store alone and ends in one transaction, so a run may be killed at any moment.
"""

import logging
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import asdict, replace
from itertools import product
from typing import TYPE_CHECKING

from partloop.consensus import Consensus
from partloop.crowd.tasks import OWNER, Crowd, Order, Outcome
from partloop.data.labels import Key
from partloop.detector import evaluate, score_detections
from partloop.errors import PartloopError
from partloop.loop import planning
from partloop.loop.asking import open_crowd, split_examples, write_order
from partloop.loop.gathering import Gatherer
from partloop.loop.history import Round, read_rounds, still_improves
from partloop.loop.inputs import Inputs
from partloop.loop.judging import Judge, beliefs_of, labels_from, newest, without_doubtful_negatives
from partloop.loop.learning import Learner
from partloop.loop.ledger import StoreLedger
from partloop.loop.reporting import keep_trials, refresh_report
from partloop.loop.scoring import sum_up, with_spending_of
from partloop.loop.settings import LIVE_CROWDS
from partloop.loop.sightings import keep_sightings

if TYPE_CHECKING:
    from partloop.loop.project import Project

log = logging.getLogger(__name__)
_OUT_OF_BUDGET = "the budget is spent. Raise budget in partloop.toml to go on"
_LATER = "this round waits for answers. Run again when they are in"


class Run:
    def __init__(self, project: "Project", threads: int | None, on_round: Callable[[Round], object]) -> None:
        self._project, self._threads, self._on_round = project, threads, on_round
        self._settings, self._store = project.settings, project.store
        self._inputs = Inputs(project.settings, project.folder)
        self._inputs.check()
        self._gatherer = Gatherer(project, self._inputs, threads)
        self._learner = Learner(project, self._inputs, threads)

    def until(self, last: int) -> str:
        """Returns why it stopped before round `last`, or else ""."""
        self._learner.publish()
        self._catch_up(with_bought=False)
        reason = ""
        if rounds := range(len(self._store.rounds()) + 1, last + 1):
            with closing(open_crowd(self._project, self._inputs)) as crowd:
                for number in rounds:
                    if reason := self._play(crowd, number, is_last=number == last):
                        break
        if reason != _LATER:
            self._catch_up(with_bought=self._settings.crowd_kind in LIVE_CROWDS)
        if self._store.rounds():
            refresh_report(self._project)
        return reason

    def _play(self, crowd: Crowd, number: int, is_last: bool) -> str:
        if reason := self._plan(number):
            return reason
        busy_people = self._settings.crowd in ("me", "web") and not is_last
        if busy_people:
            # The next photos are fetched while people work on these.
            crowd.offer(self._order(number))
            try:
                self._gatherer.gather(number + 1)
                self._learner.summaries(self._names(number + 1))
            except PartloopError as error:
                log.warning("The next round's photos must wait: %s", error)
                busy_people = False
        outcome = self._buy(crowd, number)
        if outcome is Outcome.LATER:
            return _LATER
        bought = self._store.answers_bought()
        before = self._store.rounds()[-1]["answers"] if number > 1 else 0
        if outcome is Outcome.OUT_OF_BUDGET and sum(bought.values()) == before:
            return _OUT_OF_BUDGET
        if busy_people and outcome is Outcome.DONE and not self._plan(number + 1):
            crowd.offer(self._order(number + 1))
        self._train(number, is_new_round=True)
        refresh_report(self._project)
        self._on_round(read_rounds(self._store)[-1])
        return _OUT_OF_BUDGET if outcome is Outcome.OUT_OF_BUDGET else ""

    def _tally(self) -> planning.Tally:
        with self._store.transaction():
            return planning.Tally.of(
                self._store.answers(), self._store.requests(), self._store.answers_bought()
            )

    def _candidates(self, number: int) -> dict[Key, int]:
        return {key: taken for key, taken in self._store.candidates().items() if taken <= number}

    def _names(self, number: int) -> list[str]:
        """The photos in play: the candidates so far, and whatever the owner imported."""
        labelled = (answer.image for answer in self._store.answers())
        return [*dict.fromkeys([*(name for name, _ in self._candidates(number)), *labelled])]

    def _judge(self, number: int, also: Iterable[Key] = ()) -> Judge:
        names, candidates, asked = self._names(number), self._candidates(number), self._store.requests()
        learner, votes = self._learner, self._settings.consensus == "auto"
        sightings = learner.sightings([*(asked if votes else ()), *also])
        owned = dict.fromkeys(
            (one.image, one.category) for one in self._store.answers() if one.worker == OWNER
        )
        tiles = learner.tiles([*newest(candidates), *newest(owned | dict.fromkeys(asked))])
        return Judge(self._settings, names, candidates, learner.summaries(names), tiles, sightings)

    def _plan(self, number: int) -> str:
        """Choose the round's questions, unless that is done. Returns why there are none, or else ""."""
        settings, store = self._settings, self._store
        if str(number) in store.kept("loop/limits"):
            return ""
        tally, history = self._tally(), read_rounds(store)
        least = planning.answers_at_once(settings)
        reasons = {}
        for category in settings.categories:
            if planning.room(settings, tally, category) < least:
                reasons[category] = f"reached the cap of {settings.max_answers} answers (max_answers)"
            elif not still_improves(history, category, settings.patience):
                reasons[category] = f"stopped improving for {settings.patience} rounds (patience)"
        pools: dict[str, list[str]] = {name: [] for name in settings.categories if name not in reasons}
        plan = planning.Plan({}, {})
        if pools:
            self._gatherer.gather(number)
            keys = planning.askable(settings, number, self._candidates(number), tally)
            keys = [key for key in keys if key[1] in pools]
            for name, category in keys:
                pools[category].append(name)
        if any(pools.values()):
            judge, answers = self._judge(number, keys), store.answers()
            consensus = judge.merge(answers)
            hidden = split_examples(answers)[1]
            plan = planning.plan_round(settings, number, pools, hidden, judge, consensus, tally)
        if not plan.totals and not any(request.open for request in tally.requests.values()):
            return _explain(reasons | dict.fromkeys(pools, "ran out of photos worth asking about"))
        if reasons:
            log.info("No more questions where %s.", _explain(reasons))
        with store.transaction():
            store.request(plan.totals, number)
            store.keep("loop/limits", str(number), plan.limits)
        return ""

    def _order(self, number: int) -> Order:
        requests = self._store.requests().items()
        totals = {key: request.total for key, request in requests if request.open and request.round <= number}
        sightings = self._learner.sightings(totals) if self._settings.crowd == "me" else {}
        return write_order(self._project, totals, self._store.kept("loop/banned").get("", ()), sightings)

    def _buy(self, crowd: Crowd, number: int) -> Outcome:
        """Fill the open requests, and renew those that are not settled, until none is open."""
        settings, store = self._settings, self._store
        limits = store.kept("loop/limits")[str(number)]
        one_at_a_time = not settings.answers_per_photo and settings.crowd != "me"
        judge = self._judge(number)
        while (order := self._order(number)).tasks or order.checks:
            if (outcome := crowd.ask(order)) is not Outcome.DONE:
                return outcome
            if settings.crowd_kind not in LIVE_CROWDS and not store.answers_bought():
                raise PartloopError(f"{settings.crowd} names none of the photos, such as {judge.names[0]}")
            consensus = judge.merge(store.answers())
            with store.transaction():
                store.close_requests(number)
                store.keep("loop/banned", "", _careless(consensus))
                if one_at_a_time:
                    store.request(planning.next_answers(number, limits, consensus, self._tally()), number)
        return Outcome.DONE

    def _catch_up(self, with_bought: bool) -> None:
        """Train again if labels or settings changed outside a round, so that the model is never stale."""
        last = self._learner.provenance
        now = self._learner.stamp(last.file)
        lost = bool(last.file) and self._learner.model is None
        if not with_bought:
            now = replace(now, bought=last.bought)
        if (now != last or lost) and (now.given or now.bought):
            log.info("Training on the newest labels.")
            self._train(len(self._store.rounds()), is_new_round=False)
            for last_round in read_rounds(self._store)[-1:]:
                log.info(
                    "Round %d now has F %.3f and AP %.3f.", last_round.round, last_round.f, last_round.ap50
                )

    def _train(self, number: int, is_new_round: bool) -> None:
        """Outside a round, the new model's scores replace those of the last round."""
        project, store, learner, test = self._project, self._store, self._learner, self._inputs.test
        with store.transaction():  # People may be answering meanwhile.
            answers, bought = store.answers(), store.answers_bought()
            suffix = "" if is_new_round else f"-{len(answers)}-labels"
            provenance = learner.stamp(f"models/round-{number}{suffix}.partloop")
        screened, categories = self._settings.negatives == "screened", self._settings.categories
        judge = self._judge(number, product(newest(self._candidates(number)), categories) if screened else ())
        consensus = judge.merge(answers)
        trusted = without_doubtful_negatives(consensus) if screened else consensus
        labels = labels_from(project, trusted, judge.assumed_negatives(consensus))
        training = learner.fit(labels)
        estimated = tested = None
        if training and number:
            estimated = score_detections(training.held_out, labels, training.model.thresholds)
            if test and not set(test.categories).isdisjoint(training.model.categories):
                tested = evaluate(training.model, test, threads=self._threads, cache=learner.cache)
        voted = [key for key in consensus.verdicts if key in judge.sightings]
        cents = StoreLedger(store, None).spent()
        with store.transaction():
            store.keep("loop/hints", "", list(judge.hints(beliefs_of(consensus)).items()))
            keep_sightings(store, "votes", {key: judge.sightings[key] for key in voted})
            learner.keep(training, labels, provenance)
            if number:
                summary = sum_up(number, categories, labels, bought, cents, estimated, test, tested)
                if not is_new_round:
                    summary = with_spending_of(read_rounds(store)[-1], summary)
                store.keep_round(number, asdict(summary))
            if training and number:
                scored, found = (test, tested.detections) if test and tested else (labels, training.held_out)
                keep_trials(project, training.model, scored, found)
        learner.publish()


def _careless(consensus: Consensus) -> list[str]:
    return sorted(name for name, record in consensus.workers.items() if record.careless)


def _explain(reasons: dict[str, str]) -> str:
    alike: dict[str, list[str]] = {}
    for category, reason in reasons.items():
        alike.setdefault(reason, []).append(category)
    return "; ".join(f"{', '.join(categories)} {reason}" for reason, categories in alike.items())
