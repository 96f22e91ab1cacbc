"""Putting a round's requests to the crowd, wave by wave."""

from collections import ChainMap
from dataclasses import replace
from functools import cached_property

from partloop.crowd.model.suggestions import Suggester
from partloop.crowd.protocols import Crowd, Outcome
from partloop.data.tasks import (
    Batch,
    Capabilities,
    careless_workers,
)
from partloop.errors import PartloopError
from partloop.loop import plan
from partloop.loop.annotate import make_batch
from partloop.loop.networks import wording
from partloop.loop.questions import Outlook
from partloop.loop.run.labels import LabelMerger
from partloop.loop.run.model import CurrentModel
from partloop.loop.run.photos import PhotoSet
from partloop.loop.run.planning import Planner
from partloop.loop.run.setup import Part, Setup
from partloop.project.settings import About
from partloop.runtime.watching import check_paused


class Asker(Part):
    def __init__(
        self, setup: Setup, photos: PhotoSet, model: CurrentModel, labels: LabelMerger, planning: Planner
    ) -> None:
        super().__init__(setup)
        self._photos, self._model, self._labels, self._planning = photos, model, labels, planning

    @cached_property
    def suggester(self) -> Suggester | None:
        settings = self._settings
        if not settings.suggest:
            return None
        wordings = {category: wording(settings, category) for category in self._categories}
        return Suggester(self._networks.open_vocabulary, settings.model_patches, wordings)

    def batch(self, able: Capabilities, number: int) -> Batch:
        requests, suggestions = self._photos.requests(), {}
        if able.owner:
            keys = [key for one in requests if one.open for key in one.task.keys]
            suggestions = {
                **self._model.predict(keys),
                **{key: self._planning.imported[key] for key in keys if key in self._planning.imported},
            }
        about = {category: self._settings.about.get(category, About()) for category in self._categories}
        answers = self._photos.answers(self._store.responses())
        batch = make_batch(number, requests, answers, about, self._store.bans(), suggestions)
        if able.owner and self.suggester:
            trained = self._model.predictor.model.categories if self._model.predictor.model else ()
            wanted = (key for key in keys if key not in suggestions and key[1] not in trained)
            self.suggester.want({key: self._store.photo_file(key[0]) for key in wanted})
            batch = replace(batch, suggestions=ChainMap(dict(batch.suggestions), self.suggester.boxes))
        return replace(batch, checks=()) if able.owner else batch

    def annotate(self, crowd: Crowd, number: int) -> Outcome:
        """Fill the open requests, and renew those that are not settled, until none is open."""
        store, able = self._store, crowd.capabilities
        limits = store.round_limits()[number]
        while any(one.open and one.round <= number for one in self._photos.requests()):
            check_paused()
            batch = self.batch(able, number)
            if (outcome := crowd.ask(batch)) is not Outcome.DONE:
                return outcome
            responses = store.responses()
            if not able.people and batch.requests and not any(one.bought for one in responses):
                example = batch.requests[0].task.keys[0][0]
                raise PartloopError(f"{self._settings.crowd} names none of the photos, such as {example}")
            merged = self._labels.merge(number, responses)
            careless = {name for name, record in merged.consensus.workers.items() if record.careless}
            careless |= careless_workers(responses)
            more = []
            closed = [replace(one, open=one.open and one.round > number) for one in self._photos.requests()]
            tally = plan.Tally.of(responses, closed)
            if any(one.round == number for one in tally.sheets):
                answers = self._photos.answers(responses)
                priors = self._labels.priors(number, answers)
                presence = priors.presence(answers, merged.consensus.presence(), {})
                questions = self._planning.questions(
                    able, number, tally, Outlook(priors.rows, presence, {}, merged.consensus)
                )
                questions.follow_up()
                more = questions.requests
            if not more and plan.asks_until_settled(self._settings, able):
                more = plan.plan_wave(number, limits, merged.consensus, tally)
            with store.transaction():
                store.close_requests(number)
                store.save_requests(more, number)
                store.save_bans(careless)
                if able.interactive:  # The next round is planned from these, before this one trains.
                    store.save_labels(merged)
        return Outcome.DONE
