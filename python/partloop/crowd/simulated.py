"""A simulated crowd, which answers from true labels and errs as people do."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from partloop.crowd.protocols import CrowdStore
from partloop.crowd.replay import ByTrailingPath, Locate
from partloop.crowd.scripted import ScriptedCrowd
from partloop.data.boxes import Floats, area, as_array
from partloop.data.labels import Answer, LabelledPhoto, Labels
from partloop.data.tasks import Batch, Capabilities, Response, Task

_CONFUSING = 0.3
"""The share of photos without the object that hold something like it. The same ones fool many workers."""
_SMALL = 0.05
"""An object under this share of the photo is missed twice as often."""


@dataclass(frozen=True, slots=True)
class Worker:
    name: str
    careless: bool = False
    """Answers without looking."""
    misses: float = 0.0
    """The chance of overlooking an object."""
    fooled: float = 0.0
    """The chance of boxing a look-alike."""
    jitter: float = 0.0
    """The standard deviation of an edge, as a share of the side."""
    groups: bool = False
    """Draws one box around several objects."""


def make_workers(count: int, careless: float, mistakes: float, seed: int) -> list[Worker]:
    """Workers, the busiest first. `mistakes` scales the errors of those who try: 0 makes them perfect."""
    random = np.random.default_rng([seed, count])
    # Spread evenly over the ranks, so that the careless give about their share of the answers.
    quota = np.floor(careless * np.arange(count + 1) + random.random())
    return [
        Worker(
            f"simulated-{rank + 1:02}",
            careless=bool(quota[rank + 1] > quota[rank]),
            misses=mistakes * random.uniform(0.03, 0.2),
            fooled=mistakes * random.uniform(0.1, 0.8),
            jitter=mistakes * random.uniform(0.02, 0.1),
            groups=random.random() < mistakes * 0.3,
        )
        for rank in range(count)
    ]


class SimulatedCrowd(ScriptedCrowd):
    """Who answers a question, and how, depends on the seed and the question alone."""

    def __init__(
        self,
        truth: Labels,
        workers: list[Worker],
        store: CrowdStore,
        *,
        seed: int = 0,
        locate: Locate = Path,
        cents: int = 0,
    ) -> None:
        super().__init__(store, self._answers, Capabilities(), cents)
        self._truth = ByTrailingPath((photo.name, photo) for photo in truth.photos)
        self._workers, self._seed, self._locate = workers, seed, locate

    def _answers(self, task: Task, batch: Batch) -> Iterator[Response]:
        ((image, category),) = task.keys
        size = self._store.photo_file(image).size
        photo = self._truth.find(self._locate(image))
        if photo is None:
            return
        digest = hashlib.sha256(f"{self._seed}/{image}/{category}".encode()).digest()
        random = np.random.default_rng(list(digest))
        frame = np.tile(size, 2).astype(np.float64)
        objects = as_array([found.box for found in photo.objects(category) if not found.ignore])
        confusing = not len(objects) and random.random() < _CONFUSING
        lookalike = _lookalike(photo, frame, random) if confusing else as_array([])
        # A few workers do most of the tasks: the wait for one grows with their rank.
        waits = random.exponential(np.arange(len(self._workers)) + 3.0)
        for rank in np.argsort(waits):
            worker = self._workers[rank]
            boxes = np.clip(_draw(worker, objects, lookalike, frame, random), 0, frame).round(1)
            drawn = tuple((x1, y1, x2, y2) for x1, y1, x2, y2 in boxes.tolist() if x1 < x2 and y1 < y2)
            yield Response.of(Answer(image, category, worker.name, drawn, size))


def _lookalike(photo: LabelledPhoto, frame: Floats, random: np.random.Generator) -> Floats:
    if photo.annotations:
        return as_array(photo.annotations[random.integers(len(photo.annotations))].box)
    return as_array(frame * np.concatenate([random.uniform(0.05, 0.3, 2), random.uniform(0.7, 0.95, 2)]))


def _draw(
    worker: Worker, objects: Floats, lookalike: Floats, frame: Floats, random: np.random.Generator
) -> Floats:
    if worker.careless:
        anywhere = frame * np.sort(random.random((2, 2)), axis=0).ravel()
        return as_array(anywhere if random.random() < 0.6 else [])
    misses = worker.misses * np.where(area(objects) < _SMALL * frame[0] * frame[1], 2, 1)
    seen = objects[random.random(len(objects)) >= misses]
    if worker.groups and len(seen) > 1:
        seen = as_array([*seen[:, :2].min(axis=0), *seen[:, 2:].max(axis=0)])
    if random.random() < worker.fooled:
        seen = np.concatenate([seen, lookalike])
    sides = np.tile(seen[:, 2:] - seen[:, :2], 2)
    return seen + sides * random.normal(0, worker.jitter, seen.shape)
