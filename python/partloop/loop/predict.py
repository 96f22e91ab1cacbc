"""The detector's opinion of photos that it did not train on."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from partloop.backbone import FeatureCache
from partloop.data.labels import Key, Labels
from partloop.data.predictions import Prediction, Predictions
from partloop.detector import Detections, Model

_TOP = 3
"""The windows that are kept for a photo and category even if they are under the threshold."""
_MOST = 50


class Predictor:
    """Searches each photo once. For the model's own training photos, `held_out` answers instead."""

    def __init__(
        self, model: Model | None, held_out: Predictions, cache: FeatureCache | None, threads: int | None
    ) -> None:
        self.model, self._cache, self._threads = model, cache, threads
        self._known = dict(held_out)

    def predict(self, wanted: Iterable[Key], path_of: Callable[[str], Path]) -> Predictions:
        """Without the categories that have no detector."""
        if (model := self.model) is None:
            return {}
        categories = dict.fromkeys(model.categories)
        keys = [key for key in wanted if key[1] in categories]
        names = [*dict.fromkeys(key[0] for key in keys if key not in self._known)]
        found = model.detect_many([*map(path_of, names)], top=_MOST, threads=self._threads, cache=self._cache)
        for name, detections in zip(names, found, strict=True):
            for category in categories:
                self._known.setdefault((name, category), best_predictions(model, detections, category))
        return {key: self._known[key] for key in keys}


def held_out_predictions(model: Model, found: Mapping[str, Detections], labels: Labels) -> Predictions:
    """Every question that was trained on gets an entry, so that the model itself is never asked it."""
    trained = set(model.categories)
    return {
        (photo.name, category): best_predictions(model, found[photo.name], category)
        if photo.name in found
        else []
        for photo in labels.photos
        for category in photo.checked or ()
        if category in trained
    }


def best_predictions(model: Model, found: Detections, category: str) -> list[Prediction]:
    rows = [row for row, label in enumerate(found.labels) if label == category]
    rows = rows[:_TOP] + [row for row in rows[_TOP:] if found.scores[row] > model.thresholds[category]]
    return [
        Prediction(
            tuple(found.boxes[row].tolist()),
            float(found.scores[row]) - model.thresholds[category],
            float(found.probabilities[row]),
        )
        for row in rows
    ]
