"""A simulated crowd, which answers from true labels and errs as people do."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from partloop.crowd.protocols import CrowdStore
from partloop.crowd.replay import ByTrailingPath, Locate
from partloop.crowd.scripted import ScriptedCrowd
from partloop.data import effort
from partloop.data.boxes import Box, Floats, area, as_array, iou_matrix
from partloop.data.labels import Answer, Key, LabelledPhoto, Labels
from partloop.data.tasks import (
    OWNER,
    Action,
    Batch,
    Capabilities,
    Kind,
    Question,
    Response,
    Task,
    sheet_answers,
)

_CONFUSING = 0.3
"""The share of photos without the object that hold something like it. The same ones fool many workers."""
_SMALL = 0.05
"""An object under this share of the photo is missed twice as often."""
_GOOD_ENOUGH = 0.6
"""A box that is shown is accepted from this IoU with the object."""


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


@dataclass(frozen=True, slots=True)
class _Scene:
    """What one photo holds of one category."""

    objects: Floats
    lookalike: Floats
    frame: Floats
    random: np.random.Generator

    def drawn_by(self, worker: Worker) -> list[Box]:
        drawn = _draw(worker, self.objects, self.lookalike, self.frame, self.random)
        boxes = np.clip(drawn, 0, self.frame).round(1).tolist()
        return [(x1, y1, x2, y2) for x1, y1, x2, y2 in boxes if x1 < x2 and y1 < y2]


class SimulatedCrowd(ScriptedCrowd):
    """Who answers a task, and how, depends on the seed and the task alone. Times are those of `data.effort`.

    With `owner`, the first worker labels alone as the project's owner, and is shown suggestions. With a price
    in `cents` it rehearses MTurk, and so takes only one-category tasks.
    """

    def __init__(
        self,
        truth: Labels,
        workers: list[Worker],
        store: CrowdStore,
        *,
        seed: int = 0,
        locate: Locate = Path,
        cents: int = 0,
        owner: bool = False,
    ) -> None:
        kinds = frozenset({Kind.BOXES}) if cents else frozenset(Kind) - {Kind.REVIEW}
        able = Capabilities(kinds, owner=owner, interactive=owner)
        super().__init__(store, self._respond, able, cents)
        self._truth = ByTrailingPath((photo.name, photo) for photo in truth.photos)
        self._workers = [replace(workers[0], name=OWNER, careless=False)] if owner else workers
        self._seed, self._locate = seed, locate

    def _size(self, image: str) -> tuple[int, int]:
        return self._store.photo_file(image).size

    def _scene(self, question: Question, task: Task) -> _Scene | None:
        image, category = question.key
        if (photo := self._truth.find(self._locate(image))) is None:
            return None
        random = _generator(self._seed, image, category)
        frame = np.tile(self._size(image), 2).astype(np.float64)
        objects = as_array([found.box for found in photo.objects(category) if not found.ignore])
        confusing = not len(objects) and random.random() < _CONFUSING
        lookalike = _lookalike(photo, frame, random) if confusing else as_array([])
        if task.kind.is_sheet:  # A photo may be on many sheets, and the mistakes must not repeat.
            random = _generator(self._seed, image, category, task.id)
        return _Scene(objects, lookalike, frame, random)

    def _respond(self, task: Task, batch: Batch) -> Iterator[Response]:
        scenes = {one.key: scene for one in task.questions if (scene := self._scene(one, task))}
        if not scenes:
            return
        # A few workers do most of the tasks: the wait for one grows with their rank.
        waits = next(iter(scenes.values())).random.exponential(np.arange(len(self._workers)) + 3.0)
        for rank in np.argsort(waits):
            if task.kind.is_sheet:
                yield self._tap(task, self._workers[rank], scenes, lazy=bool(rank % 2))
            else:
                yield self._box(task, self._workers[rank], scenes, batch)

    def _box(self, task: Task, worker: Worker, scenes: dict[Key, _Scene], batch: Batch) -> Response:
        answers, seconds = [], effort.LOOK
        for key, scene in scenes.items():
            boxes = scene.drawn_by(worker)
            suggested = batch.suggestions.get(key, ()) if self.capabilities.owner else ()
            accepted = _matches(boxes, suggested, _GOOD_ENOUGH)
            seconds += len(accepted) * effort.ACCEPT + (len(boxes) - len(accepted)) * effort.DRAW
            boxes = [suggested[accepted[row]] if row in accepted else box for row, box in enumerate(boxes)]
            answers.append(Answer(*key, worker.name, tuple(boxes), self._size(key[0])))
        return Response(task, worker.name, Action.ANSWER, tuple(answers), seconds=seconds)

    def _tap(self, task: Task, worker: Worker, scenes: dict[Key, _Scene], lazy: bool) -> Response:
        """A careless worker taps at random or, if `lazy`, not at all."""
        tapped, unseen = set(), set()
        for index, tile in enumerate(task.tiles):
            if (scene := scenes.get(tile[0].key)) is None:
                unseen.add(index)
                tap = task.kind is Kind.CONFIRM if tile[0].planted is None else tile[0].planted
            elif worker.careless:
                tap = not lazy and scene.random.random() < 0.5
            elif task.kind is Kind.SCREEN:
                tap = bool(scene.drawn_by(worker))
            else:
                bar = _GOOD_ENOUGH + scene.random.normal(0, worker.jitter)
                wrong = not all(_is_right(one.boxes, scenes[one.key].objects, bar) for one in tile)
                # Overlooking a fault is twice as common as seeing one that is not there.
                tap = wrong != (scene.random.random() < worker.misses / (1 if wrong else 2))
            if tap:
                tapped.add(index)
        answers = sheet_answers(task, worker.name, tapped, self._size, unseen)
        seconds = effort.TILE * len(task.tiles)
        return Response(task, worker.name, Action.ANSWER, answers, tuple(sorted(tapped)), seconds=seconds)


def _generator(*parts: object) -> np.random.Generator:
    return np.random.default_rng(list(hashlib.sha256("/".join(map(str, parts)).encode()).digest()))


def _matches(objects: Sequence[Box] | Floats, shown: Sequence[Box], least_iou: float) -> dict[int, int]:
    """For the objects that a shown box fits, that box's index. Each box fits one object at most."""
    overlaps, matches = iou_matrix(objects, shown), {}
    while overlaps.max(initial=0) >= max(least_iou, 0.1):
        row, column = np.unravel_index(overlaps.argmax(), overlaps.shape)
        matches[int(row)] = int(column)
        overlaps[row], overlaps[:, column] = 0, 0
    return matches


def _is_right(shown: Sequence[Box], objects: Floats, least_iou: float) -> bool:
    return len(shown) == len(objects) == len(_matches(objects, shown, least_iou))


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
