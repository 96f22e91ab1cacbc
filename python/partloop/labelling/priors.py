"""How likely each photo is to hold each category, leaving aside its own answers."""

from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from partloop.data.boxes import Floats
from partloop.data.labels import Answer, Key
from partloop.data.predictions import Predictions
from partloop.labelling.image_classifier import OTHER_KEYWORD, OWN_KEYWORD, ImageClassifier
from partloop.labelling.patch_classifier import PatchClassifier, Tiles

MOST_SCREENED = 1000
"""The photos that are screened as negatives, or scored patch by patch. More would only slow a round down."""
_CLASSIFIER_WEIGHT, _DETECTOR_WEIGHT = 0.5, 0.75
"""Weights on their log-odds. They see the same photo, so neither counts in full."""


def newest(keys: Collection[Key]) -> list[str]:
    """The photos of the last `MOST_SCREENED` keys."""
    return [name for name, _ in keys][-MOST_SCREENED:]


class Priors:
    """Classifiers for a fixed set of photos. No call changes them.

    names: the photos, which are the rows of every array.
    candidates: each (photo, keyword) of the search results, oldest first.
    embeddings: a row for each photo, or None if the features give none.
    tiles: the patches of those photos that the patch classifier covers.
    """

    def __init__(
        self,
        categories: Sequence[str],
        names: Sequence[str],
        candidates: Collection[Key],
        embeddings: NDArray[np.float32] | None,
        tiles: Mapping[str, Tiles],
    ) -> None:
        self.names, self.candidates = names, candidates
        self.rows = {name: row for row, name in enumerate(names)}
        self.own = {category: np.zeros(len(names), dtype=bool) for category in categories}
        """For each category, which photos its own search found."""
        numbers: dict[str, int] = {}
        keywords = np.zeros(len(names), dtype=np.intp)
        for name, keyword in candidates:
            keywords[self.rows[name]] = numbers.setdefault(keyword, len(numbers) + 1)
            if keyword in self.own:
                self.own[keyword][self.rows[name]] = True
        self.searched = keywords > 0
        """Which photos a search found, as against those that the owner imported."""
        self.image_classifier = None if embeddings is None else ImageClassifier(embeddings, keywords)
        self._patch_classifier = PatchClassifier(tiles)

    def log_odds(self, answers: Iterable[Answer], beliefs: Mapping[Key, float]) -> dict[str, Floats]:
        """For each category, every photo's leave-one-out log-odds. Empty without embeddings."""
        if self.image_classifier is None:
            return {}
        patch_scores = self._patch_classifier.scores(answers, beliefs)
        return {
            category: self.image_classifier.log_odds(
                own,
                np.array([beliefs.get((name, category), np.nan) for name in self.names]),
                np.array([patch_scores.get(category, {}).get(name, np.nan) for name in self.names]),
            )
            for category, own in self.own.items()
        }

    def of_questions(self, answers: Iterable[Answer], beliefs: Mapping[Key, float]) -> dict[Key, float]:
        """The log-odds for the keys of `beliefs`, as label fusion takes them."""
        odds = self.log_odds(answers, beliefs)
        return {
            (name, category): float(odds[category][self.rows[name]])
            for name, category in beliefs
            if category in odds and name in self.rows
        }

    def presence(
        self, answers: Iterable[Answer], beliefs: Mapping[Key, float], predictions: Predictions
    ) -> dict[str, Floats]:
        """For each category, every photo's probability of holding it, with the detector's opinion added."""
        odds, presence = self.log_odds(answers, beliefs), {}
        for category, own in self.own.items():
            by_keyword = logit(np.where(own, OWN_KEYWORD, OTHER_KEYWORD))
            prior = _CLASSIFIER_WEIGHT * odds[category] if odds else by_keyword
            found = (predictions.get((name, category)) for name in self.names)
            seen = np.array([boxes[0].probability if boxes else 0.5 for boxes in found])
            presence[category] = expit(prior + _DETECTOR_WEIGHT * logit(seen.clip(0.05, 0.95)))
        return presence
