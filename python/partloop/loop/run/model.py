"""A run's networks and its newest detector."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from partloop.backbone import DEFAULT_PATCHES, FeatureCache
from partloop.data.labels import Key
from partloop.data.predictions import Predictions
from partloop.data.tasks import (
    Response,
)
from partloop.detector import Model
from partloop.loop.predict import Predictor
from partloop.loop.run.photos import PhotoSet
from partloop.loop.run.setup import Part, Setup
from partloop.project.history import ModelInputs, label_settings
from partloop.project.model_files import publish_model
from partloop.project.store import PredictionSource


class CurrentModel(Part):
    """`cache` has the features of the network that judges labels, which a deep detector shares."""

    def __init__(self, setup: Setup, photos: PhotoSet) -> None:
        super().__init__(setup)
        self._photos = photos
        self.backbone, judge = self._inputs.open_backbones(self._threads)
        self.cache = FeatureCache(judge) if judge else None
        self._is_deep = self._settings.features == "deep"
        self._features = self.backbone.identity if self.backbone else "hog"
        if self._settings.features == "fast":
            self._features = f"fast {self._features}"
        self.load()

    def load(self) -> None:
        """Always the stored one, so that a resumed run sees what an undisturbed one does."""
        self.record = record = self._store.newest_model()
        model = publish_model(self._project, record)
        # A model that has seen test photos must not pass on what it learnt, by a warm start or by its votes.
        is_clean = set(self._photos.test_photos) <= set(record.inputs.test_photos)
        if record.inputs.features != self._features or not is_clean:
            model = None
        elif model:  # Its network's file may have moved with the project.
            model = Model(model.core, self.backbone)
        held_out = self._store.predictions(PredictionSource.HELD_OUT) if model else {}
        self.predictor = Predictor(model, held_out, self.cache, self._threads)

    @property
    def patches(self) -> int:
        model = self.predictor.model
        return model.patches if model and self._is_deep else DEFAULT_PATCHES

    def predict(self, keys: Iterable[Key]) -> Predictions:
        return self.predictor.predict(keys, self._photos.path)

    def inputs_now(self, responses: Sequence[Response] | None = None) -> ModelInputs:
        """Those of a model trained now."""
        settings = self._settings
        return replace(
            ModelInputs.counting(self._store.responses() if responses is None else responses),
            features=self._features,
            settings=label_settings(
                self._categories, settings.consensus, settings.min_tasks, settings.negatives
            ),
            test_photos=self._photos.test_photos,
            test=self._inputs.test_digest,
        )
