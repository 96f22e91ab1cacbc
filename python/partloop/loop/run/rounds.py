"""The order of a round's steps."""

import logging
from collections.abc import Callable

from partloop.crowd.protocols import Crowd, Outcome
from partloop.data.tasks import (
    UNTRUSTED_ADVICE,
    answers_bought,
    untrusted_categories,
)
from partloop.errors import PartloopError
from partloop.loop import model_labels
from partloop.loop.crowds import open_crowd
from partloop.loop.run.asking import Asker
from partloop.loop.run.labels import LabelMerger
from partloop.loop.run.model import CurrentModel
from partloop.loop.run.photos import PhotoSet
from partloop.loop.run.planning import Planner
from partloop.loop.run.setup import Part, Setup
from partloop.loop.run.training import Retrainer
from partloop.loop.stopping import NO_PHOTOS, UNTRUSTED, explain
from partloop.project.folder import ProjectFolder
from partloop.project.history import Round
from partloop.project.reporting import refresh_report

log = logging.getLogger(__name__)
_OUT_OF_BUDGET = "the budget is spent. Raise budget in partloop.toml to go on"
_LATER = "this round waits for answers. Run again when they are in"


class Run(Part):
    """Make it with the project locked. Raises PartloopError if a file that the settings name is unusable."""

    def __init__(
        self, project: ProjectFolder, threads: int | None, on_round: Callable[[Round], object]
    ) -> None:
        setup = Setup.of(project, threads)
        super().__init__(setup)
        self._on_round = on_round
        self._photos = PhotoSet(setup)
        self._model = CurrentModel(setup, self._photos)
        self._labels = LabelMerger(setup, self._photos, self._model)
        self._planning = Planner(setup, self._photos, self._model, self._labels)
        self._asking = Asker(setup, self._photos, self._model, self._labels, self._planning)
        self._training = Retrainer(setup, self._photos, self._model, self._labels)

    def until(self, last: int) -> str:
        """Returns why it stopped before round `last`, or else ""."""
        self._store.start_run()
        self._training.catch_up(with_bought=False)
        reason = ""
        if rounds := range(len(self._store.rounds()) + 1, last + 1):
            crowd = open_crowd(
                self._settings,
                self._inputs,
                self._project.folder,
                self._store,
                self._photos.origin,
                self._networks,
                self._photos.keywords,
            )
            finished = False
            try:
                for number in rounds:
                    if reason := self._play(crowd, number, is_last=number == last):
                        break
                finished = True
            finally:
                crowd.close(finished=finished)
                if self._asking.suggester:
                    self._asking.suggester.stop()
        if reason != _LATER:
            self._training.catch_up(with_bought=not self._settings.is_rehearsal)
        self._store.end_run(reason)
        if self._store.rounds():
            refresh_report(self._project)
        return reason

    def _play(self, crowd: Crowd, number: int, is_last: bool) -> str:
        able = crowd.capabilities
        if able.model:
            return self._play_with_model(crowd, number)
        if reason := self._planning.start_round(able, number):
            return reason
        works_ahead = able.interactive and not is_last
        if able.interactive:  # Even with nothing to ask, since a page may hold answers from before a kill.
            self._planning.add_sheets(able, number)
            crowd.offer(self._asking.batch(able, number))
        if works_ahead:  # The next photos are fetched while people work on these.
            try:
                self._photos.collect(number + 1, ahead=True)
                if self._model.cache:
                    self._model.cache.fill(
                        map(self._photos.path, self._photos.new_in_round(number + 1)), self._model.patches
                    )
            except PartloopError as error:
                log.warning("The next round's photos must wait: %s", error)
                works_ahead = False
        outcome = self._asking.annotate(crowd, number)
        if outcome is Outcome.LATER:
            return _LATER
        before = self._store.rounds()[-1].answers if number > 1 else 0
        if outcome is Outcome.OUT_OF_BUDGET and answers_bought(self._store.responses()).total() <= before:
            return _OUT_OF_BUDGET
        works_ahead = (
            works_ahead
            and outcome is Outcome.DONE
            and not self._planning.start_round(able, number + 1, ahead=True)
        )
        if works_ahead:
            crowd.offer(self._asking.batch(able, number + 1))
        self._training.train(number, is_new_round=True)
        if works_ahead:
            self._planning.add_sheets(able, number + 1)
            crowd.offer(self._asking.batch(able, number + 1))  # With the new model's suggestions.
        if not is_last:
            refresh_report(self._project)
        self._on_round(self._store.rounds()[-1])
        return _OUT_OF_BUDGET if outcome is Outcome.OUT_OF_BUDGET else ""

    def _play_with_model(self, crowd: Crowd, number: int) -> str:
        store = self._store
        self._labels.embedder = (
            None  # Its priors weigh people's answers; the model has used the photos already.
        )
        self._photos.collect(number)
        photos = dict.fromkeys(name for name, _ in self._photos.candidates(number))
        crowd.ask(model_labels.model_batch(number, photos, self._categories, store.responses()))
        if not model_labels.has_answers(number, store.responses()):
            unknown = [name for name in untrusted_categories(store.responses()) if name in self._categories]
            if unknown:
                return f"{UNTRUSTED} {', '.join(unknown)}. {UNTRUSTED_ADVICE}"
            return explain(dict.fromkeys(self._categories, NO_PHOTOS))
        if number not in store.round_limits():
            store.start_round(number, {})
        self._training.train(number, is_new_round=True)
        self._on_round(store.rounds()[-1])
        return ""
