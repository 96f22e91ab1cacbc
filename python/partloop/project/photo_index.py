"""Every photo with its label, in memory, so that a page can filter thousands without reading the store."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from partloop.consensus import Consensus
from partloop.data.boxes import Box
from partloop.data.findings import LIKELY, Finding
from partloop.data.labels import Annotation, Answer, Key
from partloop.data.predictions import Prediction
from partloop.data.tasks import OWNER, Kind, Response, current_answers, latest_responses
from partloop.detector.matching import match
from partloop.project.folder import ProjectFolder
from partloop.project.queries import merged_labels
from partloop.project.review import findings
from partloop.project.store import PredictionSource, Store
from partloop.sources import Photo

Show = Literal["all", "labelled", "unlabelled", "doubt", "skipped", "disputed", "faults"]
_LEAST_DOUBT = 0.1


class Label(NamedTuple):
    """What stands for one photo and category."""

    boxes: tuple[Box, ...]
    doubt: float
    disagreement: float
    """With a detector that did not train on the photo; 0 if none has seen it."""
    by_model: bool = False


@dataclass(frozen=True, slots=True)
class PhotoRow:
    number: int
    """Its place in the order of arrival, which never changes."""
    photo: Photo
    labels: Mapping[str, Label] = field(default_factory=dict)
    answers: Sequence[Answer] = ()
    skipped_by: tuple[str, ...] = ()
    """Empty once the owner has labelled it."""
    revision: int = 0
    """How many responses the owner has given about it."""
    findings: Sequence[Finding] = ()
    """Its likely faults, the surest first."""


@dataclass(frozen=True, slots=True)
class Opinions:
    """What the last merge and the newest model say. It is slow to read, so it is replaced as a whole."""

    categories: frozenset[str] = frozenset()
    consensus: Consensus = field(default_factory=lambda: Consensus({}, {}))
    predictions: Mapping[Key, Sequence[Prediction]] = field(default_factory=dict)
    ignored: Mapping[Key, Sequence[Box]] = field(default_factory=dict)
    findings: Mapping[str, Sequence[Finding]] = field(default_factory=dict)
    time: float = 0
    """Responses that came later are not in it."""

    @classmethod
    def of(cls, project: ProjectFolder) -> "Opinions":
        store, since, merged = project.store, time.time(), merged_labels(project)
        predictions, likely = store.predictions(PredictionSource.HELD_OUT), defaultdict(list)
        for finding in findings(project) if predictions else ():
            if finding.probability >= LIKELY and finding.category:
                likely[finding.image].append(finding)
        categories = frozenset(merged.options.categories)
        return cls(categories, merged.consensus, predictions, store.ignored_regions(), likely, since)

    def label(self, key: Key, answers: Sequence[Answer]) -> Label:
        """The owner's answer, else the merged label, else the newest answer, which is yet to be merged."""
        owned = [answer for answer in answers if answer.worker == OWNER and not answer.unboxed]
        if owned:
            boxes, doubt, by_model = owned[-1].boxes, 0.0, False
        elif verdict := self.consensus.verdicts.get(key):
            boxes, doubt, by_model = (
                tuple(one.box for one in verdict.objects),
                verdict.doubt,
                verdict.by_model,
            )
        else:
            boxes, doubt, by_model = answers[-1].boxes, 1.0, False
        if not (predictions := self.predictions.get(key)):
            return Label(boxes, doubt, 0.0, by_model)
        regions = [Annotation(key[1], box, ignore=True) for box in self.ignored.get(key, ())]
        objects = [Annotation(key[1], box) for box in boxes]
        return Label(boxes, doubt, _disagreement(objects, regions, predictions), by_model)


def _disagreement(
    objects: list[Annotation], ignored: list[Annotation], predictions: Sequence[Prediction]
) -> float:
    """The probabilities of the detections that have no box, plus a half for each box with no detection."""
    detections = [one for one in predictions if one.margin > 0]
    boxes = np.array([one.box for one in detections], np.float32).reshape(-1, 4)
    matches: list[int] = match(boxes, [*objects, *ignored]).tolist()
    # Only the best few windows are stored, so they cannot confirm more boxes than that.
    missed = min(len(objects), len(predictions)) - matches.count(1)
    return missed / 2 + sum(
        one.probability for one, found in zip(detections, matches, strict=True) if not found
    )


class PhotoIndex:
    """Any thread may call any method. Reading `rows` never waits."""

    def __init__(self) -> None:
        self.rows: list[PhotoRow] = []
        self.opinions = Opinions()
        self.version = 0
        """Rises whenever a row changes."""
        self.last_review = 1
        """The serial number of the newest review."""
        self._numbers: dict[str, int] = {}
        self._responses: defaultdict[str, list[Response]] = defaultdict(list)
        self._read = 0
        self._lock = threading.Lock()

    def number_of(self, name: str) -> int | None:
        return self._numbers.get(name)

    def catch_up(self, store: Store) -> None:
        """Take in the photos and responses that have been stored since the last call."""
        with self._lock:
            responses = store.responses(self._read)
            photos = store.photos(start=len(self.rows))  # Read second, so that every response has its photo.
            self._read += len(responses)
            for name, photo in photos.items():
                self.rows.append(PhotoRow(len(self.rows), photo))
                self._numbers[name] = len(self.rows) - 1
            touched = set()
            for response in responses:
                if response.task.kind is Kind.REVIEW:
                    self.last_review = max(self.last_review, response.task.serial)
                for name in {image for image, _ in response.task.keys} & self._numbers.keys():
                    self._responses[name].append(response)
                    touched.add(name)
            for name in touched:
                self._rebuild(self._numbers[name])
            self.version += bool(photos or touched)

    def adopt(self, opinions: Opinions) -> None:
        """Rebuild every row, a few at a time, so that neither an edit nor a run waits for all."""
        self.opinions = opinions
        for number in range(len(self.rows)):
            with self._lock:
                self._rebuild(number)
            if number % 10 == 9:
                time.sleep(0.002)
        with self._lock:
            self.version += 1

    def _rebuild(self, number: int) -> None:
        photo, opinions = self.rows[number].photo, self.opinions
        if not (responses := self._responses.get(photo.name)):
            return
        answers = [
            answer
            for answer in current_answers(responses)
            if answer.image == photo.name and answer.category in opinions.categories
        ]
        by_category: dict[str, list[Answer]] = {}
        for answer in answers:
            by_category.setdefault(answer.category, []).append(answer)
        labels = {name: opinions.label((photo.name, name), own) for name, own in by_category.items()}
        skips = (one for one in latest_responses(responses) if one.is_skip and not one.task.kind.is_sheet)
        settled = any(answer.worker == OWNER and not answer.unboxed for answer in answers)
        skipped_by = () if settled else tuple(dict.fromkeys(one.worker for one in skips))
        owned = [response.time for response in responses if response.worker == OWNER]
        faults = opinions.findings.get(photo.name, ()) if max(owned, default=0) < opinions.time else ()
        self.rows[number] = PhotoRow(number, photo, labels, answers, skipped_by, len(owned), faults)


def select(
    rows: Iterable[PhotoRow], show: Show = "all", category: str = "", worker: str = "", name: str = ""
) -> list[PhotoRow]:
    """The rows that pass every filter: the worst first for "doubt", "disputed" and "faults".

    category: the photo has a box of it or, for those three, that label is the one in question.
    worker: they answered or skipped it.
    name: part of the photo's name, in any letter case.
    """
    if name := name.casefold():
        rows = (row for row in rows if name in row.photo.name.casefold())
    if worker:
        rows = (r for r in rows if worker in r.skipped_by or any(one.worker == worker for one in r.answers))
    if show == "doubt":
        return _worst_first(rows, category, lambda label: label.doubt, _LEAST_DOUBT)
    if show == "disputed":
        return _worst_first(rows, category, lambda label: label.disagreement, 0)
    if show == "faults":
        found = [(one, row) for row in rows for one in row.findings if category in ("", one.category)]
        return _by_value([(one.probability, row) for one, row in found])
    if category:
        rows = (row for row in rows if category in row.labels and row.labels[category].boxes)
    if show == "skipped":
        return [row for row in rows if row.skipped_by]
    return [row for row in rows if show == "all" or bool(row.labels) == (show == "labelled")]


def _worst_first(
    rows: Iterable[PhotoRow], category: str, measure: Callable[[Label], float], least: float
) -> list[PhotoRow]:
    worst = [
        (value, row)
        for row in rows
        for name, label in row.labels.items()
        if (value := measure(label)) > least and category in ("", name)
    ]
    return _by_value(worst)


def _by_value(valued: list[tuple[float, PhotoRow]]) -> list[PhotoRow]:
    """Each row once, by its highest value."""
    valued.sort(key=lambda pair: -pair[0])
    return list({row.number: row for _, row in valued}.values())
