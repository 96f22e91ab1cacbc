"""A project's detector: training it, keeping it, and asking its opinion."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from partloop.backbone import DEFAULT_PATCHES, FeatureCache
from partloop.data.labels import Key, Labels
from partloop.detector import Detections, Model, TooFewBoxes, Training, load
from partloop.detector.resolution import choose_patches
from partloop.detector.training import report
from partloop.loop.inputs import Inputs
from partloop.loop.likeness import Tiles, tiles_of
from partloop.loop.sightings import Sighting, keep_sightings, kept_sightings
from partloop.runtime.files import write_atomically
from partloop.training import Trainer

if TYPE_CHECKING:
    from partloop.loop.project import Project

log = logging.getLogger(__name__)
_TOP = 3


@dataclass(frozen=True, slots=True)
class Provenance:
    """What the newest model was trained from."""

    file: str = ""
    """Relative to the project; empty until there are enough boxes."""
    features: str = ""
    settings: str = ""
    given: int = 0
    bought: int = 0


class Learner:
    """It always works from the stored model, so that a resumed run sees what an undisturbed one does."""

    def __init__(self, project: "Project", inputs: Inputs, threads: int | None) -> None:
        self._project, self._threads = project, threads
        self._backbone = inputs.open_backbone(threads)
        self.cache = FeatureCache(self._backbone) if self._backbone else None
        self._features = self._backbone.identity if self._backbone else "hog"
        self._summaries: dict[tuple[str, int], NDArray[np.float32]] = {}
        self._tiles: dict[tuple[str, int], Tiles] = {}
        self._read()

    def _read(self) -> None:
        project = self._project
        self.provenance = Provenance(**project.store.kept("loop/model").get("", {}))
        path = project.folder / self.provenance.file
        self.model = load(path) if path.is_file() and self.provenance.features == self._features else None
        self._sightings = kept_sightings(project.store, "held-out") if self.model else {}
        self._seen: set[str] = set()

    @cached_property
    def _trainer(self) -> Trainer:
        settings = self._project.settings
        return Trainer(
            settings.features,
            backbone=self._backbone,
            cache=self.cache,
            seed=settings.seed,
            threads=self._threads,
        )

    @property
    def _patches(self) -> int:
        """The one resolution for looks, screening and training, so that the network runs once a photo."""
        return self.model.patches if self.model else DEFAULT_PATCHES

    def summaries(self, names: Sequence[str]) -> NDArray[np.float32] | None:
        """The backbone's description of each whole photo. HOG has none."""
        if self.cache is None or not names:
            return None
        patches = self._patches
        new = [name for name in names if (name, patches) not in self._summaries]
        for name, found in zip(new, self.cache.stream(map(self._project.path_of, new), patches), strict=True):
            self._summaries[name, patches] = found.summary
        return np.stack([self._summaries[name, patches] for name in names])

    def tiles(self, names: Iterable[str]) -> dict[str, Tiles]:
        """The backbone's description of these photos' parts. Only the last request's are kept in memory."""
        if self.cache is None:
            return {}
        patches, kept = self._patches, dict.fromkeys(names)
        new = [name for name in kept if (name, patches) not in self._tiles]
        for name, found in zip(new, self.cache.stream(map(self._project.path_of, new), patches), strict=True):
            self._tiles[name, patches] = tiles_of(found.grid)
        self._tiles = {(name, patches): self._tiles[name, patches] for name in kept}
        return {name: tiles for (name, _), tiles in self._tiles.items()}

    def sightings(self, wanted: Iterable[Key]) -> dict[Key, list[Sighting]]:
        """The cross-validation's view of the training photos, and the model's of these where it is new."""
        if self.model is None:
            return {}
        keys = [key for key in wanted if key[1] in self.model.categories]
        names = [
            *dict.fromkeys(key[0] for key in keys if key not in self._sightings and key[0] not in self._seen)
        ]
        paths = [self._project.path_of(name) for name in names]
        found = self.model.detect_many(paths, top=_TOP, threads=self._threads, cache=self.cache)
        for name, detections in zip(names, found, strict=True):
            self._seen.add(name)
            for category in self.model.categories:
                self._sightings.setdefault((name, category), best_sightings(self.model, detections, category))
        return {key: self._sightings[key] for key in keys}

    def fit(self, labels: Labels) -> Training | None:
        """None if no category has enough boxes yet, which more rounds will mend."""
        categories = self._project.settings.categories
        if self.cache:
            self._trainer.patches = choose_patches(labels.photos, categories, earlier=self._patches)
        try:
            training = self._trainer.fit(labels, categories, warm_start=self.model)
        except TooFewBoxes as error:
            log.warning("No detector yet: %s", error)
            return None
        report(training)
        return training

    def stamp(self, file: str) -> Provenance:
        """The provenance of a model trained now."""
        store = self._project.store
        decisive = {"categories", "consensus", "min_tasks", "negatives"}
        settings = self._project.settings.model_dump_json(include=decisive)
        counts = dict(store.query("SELECT bought, COUNT(*) FROM answers GROUP BY bought"))
        return Provenance(file, self._features, settings, given=counts.get(0, 0), bought=counts.get(1, 0))

    def keep(self, training: Training | None, labels: Labels, provenance: Provenance) -> None:
        """Call it inside the transaction that records the model, and `publish` after."""
        store = self._project.store
        store.keep("loop/model", "", asdict(provenance) | ({} if training else {"file": ""}))
        if training:
            path = self._project.folder / provenance.file
            path.parent.mkdir(exist_ok=True)
            training.model.save(path)
            keep_sightings(store, "held-out", _held_out(training.model, training.held_out, labels))
        self._read()

    def publish(self) -> None:
        """Make the newest model the project's, unless it is already."""
        newest, public = self._project.folder / self.provenance.file, self._project.model_path
        if newest.is_file() and not (public.is_file() and public.read_bytes() == newest.read_bytes()):
            write_atomically(public, newest.read_bytes())


def _held_out(model: Model, found: Mapping[str, Detections], labels: Labels) -> dict[Key, list[Sighting]]:
    """Every question that was trained on gets an entry, so that the model itself is never asked it."""
    return {
        (photo.name, category): best_sightings(model, found[photo.name], category)
        if photo.name in found
        else []
        for photo in labels.photos
        for category in photo.checked or ()
        if category in model.categories
    }


def best_sightings(model: Model, found: Detections, category: str) -> list[Sighting]:
    rows = [row for row, label in enumerate(found.labels) if label == category][:_TOP]
    return [
        Sighting(
            tuple(found.boxes[row].tolist()),
            float(found.scores[row]) - model.thresholds[category],
            float(found.probabilities[row]),
        )
        for row in rows
    ]
