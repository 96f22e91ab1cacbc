"""Training on the newest labels, and storing the model with its scores."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from partloop.crowd.statement import Statement
from partloop.data.labels import LabelledPhoto, Labels
from partloop.detector.analysis import analyse
from partloop.labelling.fusion import MergedLabels
from partloop.labelling.priors import newest
from partloop.loop.run.labels import LabelMerger
from partloop.loop.run.model import CurrentModel
from partloop.loop.run.photos import PhotoSet
from partloop.loop.run.setup import Part, Setup
from partloop.loop.scoring import sum_up, with_spending_of
from partloop.loop.sheets import overrepresented
from partloop.loop.teach import teach_unlabelled
from partloop.loop.train import train
from partloop.project.history import ModelRecord
from partloop.project.model_files import save_model
from partloop.project.queries import unlabelled
from partloop.project.store import PredictionSource
from partloop.training import Trainer

log = logging.getLogger(__name__)


class Retrainer(Part):
    def __init__(self, setup: Setup, photos: PhotoSet, model: CurrentModel, labels: LabelMerger) -> None:
        super().__init__(setup)
        self._photos, self._model, self._labels = photos, model, labels

    @cached_property
    def _trainer(self) -> Trainer:
        settings = self._settings
        return Trainer(
            settings.features,
            backbone=self._model.backbone,
            cache=self._model.cache,
            seed=settings.seed,
            threads=self._threads,
        )

    @cached_property
    def _teacher(self) -> Trainer:
        return Trainer(
            "deep", context=False, cache=self._model.cache, seed=self._settings.seed, threads=self._threads
        )

    def _taught(self, number: int, labels: Labels, merged: MergedLabels) -> Sequence[LabelledPhoto]:
        if self._settings.features != "fast":
            return ()
        photos = (
            self._photos.usable[name] for name in dict.fromkeys(newest(self._photos.candidates(number)))
        )
        unasked = unlabelled(photos, self._project.photo_folder)
        return teach_unlabelled(self._teacher, labels, unasked, merged.consensus.verdicts)

    def catch_up(self, with_bought: bool) -> None:
        """Train again if labels or settings changed outside a round, so that the model is never stale."""
        last, now = self._model.record.inputs, self._model.inputs_now()
        if not with_bought:
            now = replace(now, bought=last.bought)
        if last.test is None:
            now = replace(now, test=None)
        is_lost = bool(self._model.record.file) and self._model.predictor.model is None
        if (now != last or is_lost) and (now.given or now.bought):
            log.info("Training on the newest labels.")
            self.train(len(self._store.rounds()), is_new_round=False)
            if (scores := self._model.record.scores) and not scores.unscored:
                log.info(
                    "The model now has F %.3f and AP50 %.3f, by %s.",
                    scores.f,
                    scores.ap50,
                    scores.measured_by,
                )

    def train(self, number: int, is_new_round: bool) -> None:
        """Outside a round, the new scores replace the last round's only if they are measured the same way."""
        project, store, test = self._project, self._store, self._inputs.test
        responses, cents = store.responses(), Statement.of(store.payments(), (), ()).spent
        merged = self._labels.merge(number, responses)
        votes = {
            key: found
            for key, found in self._labels.votes(number).items()
            if key in merged.consensus.verdicts
        }
        labels = self._labels.training_set(number, merged, self._photos.answers(responses))
        easy, taught = overrepresented(responses), self._taught(number, labels, merged)
        trained = train(
            self._trainer, labels, self._categories, self._model.predictor.model, test, easy, taught
        )
        summary = sum_up(
            number, self._categories, labels, responses, cents, trained, self._inputs.test_digest
        )
        last = None if is_new_round else next(reversed(store.rounds()), None)
        if last:
            summary = with_spending_of(last, summary)
        file, checksum, analysis = "", "", None
        if trained:
            name = f"round-{number}" if is_new_round else f"round-{number}-update-{self._model.record.id + 1}"
            file, checksum = save_model(project, trained.model.with_class_names(project.class_names()), name)
            analysis = analyse(trained.tested or trained.estimated).to_json(project.folder)
        record = ModelRecord(file, checksum, self._model.inputs_now(responses), summary)
        with store.transaction():
            store.save_labels(merged)
            store.save_predictions(PredictionSource.VOTES, votes)
            store.save_predictions(PredictionSource.HELD_OUT, trained.held_out if trained else {})
            store.add_model(record, analysis)
            if is_new_round or (last and last.basis == summary.basis):
                store.finish_round(summary)
        self._model.load()
