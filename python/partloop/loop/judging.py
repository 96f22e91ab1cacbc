"""From answers to labels, with the photos' looks and the detector as further witnesses."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from partloop.consensus import Consensus, Evidence, Verdict, merge_answers
from partloop.crowd.tasks import OWNER
from partloop.data.boxes import Floats
from partloop.data.labels import Annotation, Answer, Key, LabelledPhoto, Labels
from partloop.loop.appearance import OTHER_KEYWORD, OWN_KEYWORD, Appearance
from partloop.loop.likeness import Likeness, Tiles
from partloop.loop.settings import Settings
from partloop.loop.sightings import Sighting, Sightings, kept_sightings

if TYPE_CHECKING:
    from partloop.loop.project import Project

SET_ASIDE = 0.6
"""A label with more doubt than this is neither trained on nor exported."""
SUSPECT = 0.1
"""A photo that is likelier than this to hold a category is not taken for a negative unasked."""
_TRUST_IN_LOOKS, _TRUST_IN_DETECTOR = 0.5, 0.75
"""Weights on their log-odds. They see the same photo, so neither counts in full."""
_MOST_ASSUMED = 1000


class Judge:
    """All that is known about a fixed set of photos, apart from the answers."""

    def __init__(
        self,
        settings: Settings,
        names: Sequence[str],
        candidates: Collection[Key],
        summaries: NDArray[np.float32] | None,
        tiles: Mapping[str, Tiles],
        sightings: Sightings,
    ) -> None:
        self.names, self.sightings = names, sightings
        self.rows = {name: row for row, name in enumerate(names)}
        self._settings = settings
        self.own = {category: np.zeros(len(names), dtype=bool) for category in settings.categories}
        """For each category, which photos its own search found."""
        numbers: dict[str, int] = {}
        self._keywords = np.zeros(len(names), dtype=np.intp)
        for name, keyword in candidates:
            self._keywords[self.rows[name]] = numbers.setdefault(keyword, len(numbers) + 1)
            if keyword in self.own:
                self.own[keyword][self.rows[name]] = True
        self._recent = np.zeros(len(names), dtype=bool)
        self._recent[[self.rows[name] for name in newest(candidates)]] = True
        self.appearance = None if summaries is None else Appearance(summaries, self._keywords)
        self._likeness = Likeness(names, tiles)

    def merge(self, answers: Sequence[Answer]) -> Consensus:
        """What these answers boxed is also what photos are compared with from here on."""
        self._likeness.observe(answers)
        first = _merge(self._settings, answers, {}, self.sightings)
        hints = self.hints(first.presence())
        return _merge(self._settings, answers, hints, self.sightings) if hints else first

    def hints(self, beliefs: Mapping[Key, float]) -> dict[Key, float]:
        """For each question, the log-odds that the other photos' labels give it."""
        if self.appearance is None:
            return {}
        odds = {category: self._log_odds(self.appearance, category, beliefs) for category in self.own}
        return {key: float(odds[key[1]][self.rows[key[0]]]) for key in beliefs if key[0] in self.rows}

    def _log_odds(self, appearance: Appearance, category: str, beliefs: Mapping[Key, float]) -> Floats:
        known = np.array([beliefs.get((name, category), np.nan) for name in self.names])
        return appearance.log_odds(self.own[category], known, self._likeness.margins(category, known))

    def presence(self, category: str, consensus: Consensus) -> Floats:
        """For each photo, how likely it is to hold the category, leaving aside its own answers."""
        if self.appearance is None:
            odds = logit(np.where(self.own[category], OWN_KEYWORD, OTHER_KEYWORD))
        else:
            odds = _TRUST_IN_LOOKS * self._log_odds(self.appearance, category, beliefs_of(consensus))
        seen = np.array([best.probability if best else 0.5 for best in self._best(category)])
        return np.asarray(expit(odds + _TRUST_IN_DETECTOR * logit(seen.clip(0.05, 0.95))))

    def _best(self, category: str) -> list[Sighting | None]:
        return [next(iter(self.sightings.get((name, category), ())), None) for name in self.names]

    def margins(self, category: str) -> Floats:
        return np.array([best.margin if best else np.nan for best in self._best(category)])

    def assumed_negatives(self, consensus: Consensus) -> set[Key]:
        """Other keywords' photos that nobody was asked about."""
        assumed: list[Key] = []
        for category, own in self.own.items():
            rows = np.flatnonzero(~own & (self._keywords > 0))
            if self._settings.negatives == "screened":
                rows = rows[self._recent[rows] & (self.presence(category, consensus)[rows] < SUSPECT)]
            assumed += [(self.names[row], category) for row in rows.tolist()]
        return set(assumed) - consensus.verdicts.keys()


def newest(candidates: Collection[Key]) -> list[str]:
    """The photos that are screened as negatives, or looked at part by part. More would only slow it down."""
    return [name for name, _ in candidates][-_MOST_ASSUMED:]


def without_doubtful_negatives(consensus: Consensus) -> Consensus:
    """Negatives are plentiful, and a wrong one teaches the detector to reject its own category."""
    verdicts = {key: v for key, v in consensus.verdicts.items() if v.objects or v.presence < SUSPECT}
    return Consensus(verdicts, consensus.workers)


def beliefs_of(consensus: Consensus) -> dict[Key, float]:
    return {key: verdict.presence for key, verdict in consensus.verdicts.items()}


def _merge(
    settings: Settings,
    answers: Iterable[Answer],
    hints: Mapping[Key, float],
    sightings: Sightings,
) -> Consensus:
    detections = {key: [(seen.box, seen.probability) for seen in found] for key, found in sightings.items()}
    evidence = Evidence(trusted_workers={OWNER}, presence=hints, detections=detections)
    wanted = (answer for answer in answers if answer.category in settings.categories)
    return merge_answers(wanted, settings.consensus, evidence, min_tasks=settings.min_tasks)


def stored_consensus(project: "Project") -> Consensus:
    """Every answer merged under the last round's evidence, which needs neither backbone nor detector."""
    store = project.store
    hints = {(image, category): odds for (image, category), odds in store.kept("loop/hints").get("", [])}
    return _merge(project.settings, store.answers(), hints, kept_sightings(store, "votes"))


def is_set_aside(settings: Settings, verdict: Verdict) -> bool:
    return settings.consensus == "auto" and verdict.doubt > SET_ASIDE


def labels_from(project: "Project", consensus: Consensus, assumed: Collection[Key]) -> Labels:
    """The verdicts and the assumed negatives, with the photos in the order in which they were found."""
    ignored = {tuple(json.loads(key)): boxes for key, boxes in project.store.kept("loop/ignored").items()}
    categories = project.store.number_categories(project.settings.categories)
    weighted = project.settings.consensus == "auto"
    photos = []
    for name, photo in project.store.photos().items():
        annotations: list[Annotation] = []
        checked = {}
        for category in categories:
            verdict = consensus.verdicts.get((name, category))
            if verdict and not is_set_aside(project.settings, verdict):
                annotations += [o if weighted else Annotation(category, o.box) for o in verdict.objects]
                annotations += verdict.disputed
                regions = ignored.get((name, category), ())
                annotations += [Annotation(category, tuple(box), ignore=True) for box in regions]
                checked[category] = verdict.completeness
            elif (name, category) in assumed:
                checked[category] = 1.0
        if checked:
            path = project.photo_folder / photo.file
            photos.append(
                LabelledPhoto(name, path, photo.width, photo.height, annotations, checked, photo.credit)
            )
    return Labels(categories, photos)


def merged_labels(project: "Project") -> Labels:
    consensus = stored_consensus(project)
    labels = labels_from(project, consensus, ())
    if aside := sum(is_set_aside(project.settings, verdict) for verdict in consensus.verdicts.values()):
        labels.notes.append(f"{aside} doubtful labels are left out; `partloop review` settles them.")
    answered = (name for (name,) in project.store.query("SELECT DISTINCT category FROM answers"))
    if unlisted := [name for name in answered if name not in project.settings.categories]:
        labels.notes.append(f"Labels of {', '.join(unlisted)} are left out; list them in categories again.")
    return labels
