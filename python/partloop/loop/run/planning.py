"""Choosing and storing a round's requests."""

import logging
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from partloop.data.labels import Answer, Key
from partloop.data.predictions import Prediction
from partloop.data.tasks import (
    Capabilities,
    Kind,
)
from partloop.loop import model_labels, plan
from partloop.loop.annotate import split_examples
from partloop.loop.pile import by_rank
from partloop.loop.questions import SMALL_ROUNDS, Outlook, Questions, asks_sheets, asks_whole_photos
from partloop.loop.run.labels import LabelMerger
from partloop.loop.run.model import CurrentModel
from partloop.loop.run.photos import PhotoSet
from partloop.loop.run.setup import Part, Setup
from partloop.loop.stopping import NO_PHOTOS, explain, still_improves
from partloop.project.queries import merged_labels
from partloop.project.state import RequestState
from partloop.project.store import PredictionSource
from partloop.selection.strategies import Pool

log = logging.getLogger(__name__)


class Planner(Part):
    def __init__(self, setup: Setup, photos: PhotoSet, model: CurrentModel, labels: LabelMerger) -> None:
        super().__init__(setup)
        self._photos, self._model, self._labels = photos, model, labels

    @cached_property
    def imported(self) -> dict[Key, Sequence[Prediction]]:
        return dict(self._store.predictions(PredictionSource.IMPORTED))

    def start_round(self, able: Capabilities, number: int, ahead: bool = False) -> str:
        """Choose the round's questions, unless that is done. Returns why there are none, or else "".

        `ahead` of the last round's training, the boxes to confirm are left for `add_sheets`.
        """
        settings, store = self._settings, self._store
        if number in store.round_limits():
            store.save_requests(plan.narrowed(store.requests(), self._photos.is_usable), number)
            return ""
        responses, requests = store.responses(), self._photos.requests()
        tally = plan.Tally.of(responses, requests)
        reasons = self._resting(able, tally)
        active = [category for category in self._categories if category not in reasons]
        if active:
            self._photos.collect(number)
        # Imported suggestions wait until they are asked about, however many rounds that takes.
        candidates = self._photos.candidates(number)
        candidates.update({key: number for key in self.imported if key in candidates})
        verdicts = merged_labels(self._project).consensus.verdicts.items()
        usable = {
            key: verdict for key, verdict in verdicts if key[0] in self._photos.usable and key[1] in active
        }
        doubts = model_labels.doubts(settings, able, usable, tally)
        if doubts.requests:
            ordered = [RequestState(one.task, one.total, number, True) for one in doubts.requests]
            tally = plan.Tally.of(responses, [*requests, *ordered])
            active = [category for category in active if category not in self._resting(able, tally)]
        askable = plan.askable(settings, number, active, candidates, tally)
        chosen = plan.Plan([], {})
        if any(askable.values()):
            answers = self._photos.answers(responses)
            outlook, hidden = self._outlook(number, askable, answers), split_examples(answers)[1]
            pools = self._pools(number, askable, outlook)
            if asks_whole_photos(settings, able):
                questions = self.questions(able, number, tally, outlook)
                questions.draw(pools)
                if not ahead:
                    questions.confirm(askable)
                if not able.owner:
                    questions.check(hidden)
                chosen = plan.Plan(questions.requests, questions.limits({}))
            else:
                chosen = plan.plan_round(settings, able, number, pools, hidden, tally)
        chosen = plan.Plan([*doubts.requests, *chosen.requests], doubts.limits | chosen.limits)
        if not chosen.requests and not any(request.open for request in requests):
            return explain(reasons | dict.fromkeys(active, NO_PHOTOS))
        if reasons:
            log.info("No more questions where %s.", explain(reasons))
        with store.transaction():
            store.save_requests(chosen.requests, number)
            store.start_round(number, chosen.limits)
        return ""

    def _resting(self, able: Capabilities, tally: plan.Tally) -> dict[str, str]:
        """The categories that get no more questions, and why."""
        settings, rounds, reasons = self._settings, self._store.rounds(), {}
        warm_up = SMALL_ROUNDS if asks_sheets(settings, able) else 0
        for category in self._categories:
            if plan.room(settings, tally, category) < plan.answers_at_once(settings, able):
                reasons[category] = f"reached the cap of {settings.max_answers} answers (max_answers)"
            elif not still_improves(rounds, category, settings.patience, warm_up):
                reasons[category] = f"stopped improving for {settings.patience} rounds (patience)"
        return reasons

    def questions(self, able: Capabilities, number: int, tally: plan.Tally, outlook: Outlook) -> Questions:
        """The owner labels a photo in full. Nobody else is asked about a category that rests."""
        resting = () if able.owner else self._resting(able, tally)
        categories = [category for category in self._categories if category not in resting]
        return Questions(self._settings, able, number, categories, tally, outlook)

    def add_sheets(self, able: Capabilities, number: int) -> None:
        """Add the newest model's boxes to a round that was planned before that model was trained."""
        store, requests = self._store, self._photos.requests()
        own = [one for one in requests if one.round == number]
        if self._model.predictor.model is None or not asks_sheets(self._settings, able):
            return
        if not all(one.open and one.task.kind is not Kind.CONFIRM for one in own):
            return
        responses = store.responses()
        tally = plan.Tally.of(responses, requests)
        resting = self._resting(able, tally)
        active = [category for category in self._categories if category not in resting]
        askable = plan.askable(self._settings, number, active, self._photos.candidates(number), tally)
        questions = self.questions(
            able, number, tally, self._outlook(number, askable, self._photos.answers(responses))
        )
        questions.confirm(askable)
        with store.transaction():
            store.save_requests(questions.requests, number)
            store.set_round_limits(number, questions.limits(store.round_limits()[number]))

    def _outlook(self, number: int, askable: dict[str, list[str]], answers: Sequence[Answer]) -> Outlook:
        priors, consensus = self._labels.priors(number, answers), merged_labels(self._project).consensus
        predictions = self._model.predict(
            (name, category) for category, names in askable.items() for name in names
        )
        known = self.imported | dict(predictions)
        return Outlook(
            priors.rows, priors.presence(answers, consensus.presence(), known), predictions, consensus
        )

    def _pools(
        self, number: int, askable: dict[str, list[str]], outlook: Outlook
    ) -> dict[str, tuple[Sequence[str], Pool]]:
        priors = self._labels.priors(number, self._photos.answers(self._store.responses()))
        predictions, presence = outlook.predictions, outlook.presence
        pools: dict[str, tuple[Sequence[str], Pool]] = {}
        for category, names in askable.items():
            rows = [priors.rows[name] for name in names]
            found = (predictions.get((name, category)) for name in names)
            margins = np.array([boxes[0].margin if boxes else np.nan for boxes in found])
            likely = presence[category][rows]
            verdicts = outlook.consensus.verdicts.items()
            is_new = not any(verdict.objects for key, verdict in verdicts if key[1] == category)
            if is_new and self._photos.pile and self._photos.pile.serves(category):
                likely = by_rank(names, category, number, self._photos.candidates(number))
            pools[category] = names, Pool(margins, likely)
        return pools
