"""A run's priors, merges and training sets."""

from collections.abc import Sequence
from itertools import product

from partloop.data.labels import Answer, Key, Labels
from partloop.data.predictions import Predictions
from partloop.data.tasks import (
    OWNER,
    Kind,
    Response,
)
from partloop.labelling.fusion import MergedLabels
from partloop.labelling.label_set import label_set
from partloop.labelling.negatives import assumed_negatives
from partloop.labelling.patch_classifier import Tiles
from partloop.labelling.priors import Priors, newest
from partloop.loop.embeddings import Embedder
from partloop.loop.merge import merge
from partloop.loop.run.model import CurrentModel
from partloop.loop.run.photos import PhotoSet
from partloop.loop.run.setup import Part, Setup
from partloop.project.queries import unlabelled


class LabelMerger(Part):
    """Each is computed again only when its inputs have changed."""

    def __init__(self, setup: Setup, photos: PhotoSet, model: CurrentModel) -> None:
        super().__init__(setup)
        self._photos, self._model = photos, model
        self.embedder = Embedder(self._model.cache) if self._model.cache else None
        self._last_priors: tuple[object, Priors] | None = None
        self._last_merge: tuple[object, MergedLabels] | None = None

    def priors(self, number: int, answers: Sequence[Answer]) -> Priors:
        """For the candidates so far and whatever the owner imported. It is kept while those stay the same."""
        candidates = self._photos.candidates(number)
        names = [*dict.fromkeys([*(name for name, _ in candidates), *(answer.image for answer in answers)])]
        owned = ((one.image, one.category) for one in answers if one.worker == OWNER)
        asked = (key for one in self._photos.requests() if one.round <= number for key in one.task.keys)
        tiled = {*newest(candidates), *newest(dict.fromkeys([*owned, *asked]))}
        inputs = names, candidates, tiled, self._model.patches
        if self._last_priors is None or self._last_priors[0] != inputs:
            embeddings = None
            tiles: dict[str, Tiles] = {}
            if self.embedder and names:
                paths = {name: self._photos.path(name) for name in names}
                embeddings, tiles = self.embedder.describe(paths, tiled, self._model.patches)
            self._last_priors = inputs, Priors(self._categories, names, candidates, embeddings, tiles)
        return self._last_priors[1]

    def votes(self, number: int) -> Predictions:
        asked = (key for one in self._photos.requests() if one.round <= number for key in one.task.keys)
        return self._model.predict(asked) if self._options.is_weighted else {}

    def merge(self, number: int, responses: Sequence[Response]) -> MergedLabels:
        """The same responses are merged only once with the same priors and model."""
        priors = self.priors(number, self._photos.answers(responses))
        inputs = len(responses), priors, self._model.predictor
        if self._last_merge is None or self._last_merge[0] != inputs:
            self._last_merge = inputs, merge(responses, self._options, priors, self.votes(number))
        return self._last_merge[1]

    def _side_labels(self, merged: MergedLabels) -> dict[Key, bool]:
        """Whether photos hold the categories that they were labelled for, but not chosen for."""
        verdicts = merged.consensus.verdicts
        keys = (
            key for one in self._photos.requests() if one.task.kind is Kind.PHOTO for key in one.task.keys[1:]
        )
        return {key: bool(verdicts[key].objects) for key in keys if key in verdicts}

    def training_set(self, number: int, merged: MergedLabels, answers: Sequence[Answer]) -> Labels:
        priors, presence = self.priors(number, answers), None
        if screened := self._settings.negatives == "screened":
            predictions = self._model.predict(product(newest(priors.candidates), self._categories))
            presence = priors.presence(answers, merged.consensus.presence(), predictions)
        assumed = assumed_negatives(priors, presence, self._side_labels(merged))
        return label_set(
            self._categories,
            unlabelled(self._photos.usable.values(), self._project.photo_folder),
            merged,
            self._store.ignored_regions(),
            assumed={key for key in assumed if not self._photos.is_unsorted(key[0])},
            screened=screened,
        )
