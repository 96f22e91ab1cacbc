"""Photos with boxes on them, and the learnt filters."""

import io
import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from partloop.data.boxes import Box
from partloop.data.labels import LabelledPhoto
from partloop.photos import PhotoError, photo_size, read_photo
from partloop.report.charts import colour
from partloop.report.data import DoubtfulLabel, Trial

log = logging.getLogger(__name__)
SHOWN = 12
_THUMBNAIL = 400
_CELL = 21


@dataclass(frozen=True, slots=True)
class Mark:
    box: Box
    kind: str
    """Its class in the style sheet."""
    colour: str = ""


@dataclass(frozen=True, slots=True)
class Picture:
    photo: LabelledPhoto
    size: tuple[int, int]
    jpeg: bytes
    marks: Sequence[Mark]
    category: str
    headline: str
    remarks: Sequence[tuple[str, str]]
    """Texts, each with the colour of its boxes or none."""


_Draft = tuple[LabelledPhoto, list[Mark], str, str, list[tuple[str, str]]]


def doubtful_pictures(labels: Iterable[DoubtfulLabel]) -> list[Picture]:
    return list(islice(_developed(map(_doubtful, labels)), SHOWN))


def _doubtful(label: DoubtfulLabel) -> _Draft:
    marks = _label_marks(label.photo, label.category)
    count = sum(mark.kind == "label" for mark in marks)
    verdict = {0: "no object", 1: "1 box"}.get(count, f"{count} boxes")
    remarks = []
    for index, answer in enumerate(label.answers):
        marks += (Mark(box, "drawn", colour(index)) for box in answer.boxes)
        remarks.append((answer.worker, colour(index)) if answer.boxes else (f"{answer.worker}: none", ""))
    return label.photo, marks, label.category, f"{verdict}, {label.doubt:.0%} doubt", remarks


def mistake_pictures(trials: Iterable[Trial]) -> list[Picture]:
    """The surest mistakes, taking each kind in turn so that none crowds out the others."""
    kinds: dict[str, list[_Draft]] = {}
    for trial in sorted(trials, key=lambda trial: -abs(trial.margin)):
        if fault := _fault(trial):
            marks = _label_marks(trial.photo, trial.category)
            remark = "no window fits the photo"
            if trial.box:
                marks.append(Mark(trial.box, "guess" if trial.margin < 0 else "found"))
                remark = f"{abs(trial.margin):.2f} {'below' if trial.margin < 0 else 'above'} the threshold"
            kinds.setdefault(fault, []).append((trial.photo, marks, trial.category, fault, [(remark, "")]))
    return list(islice(_developed(filter(None, chain.from_iterable(zip_longest(*kinds.values())))), SHOWN))


def _fault(trial: Trial) -> str:
    present = any(not item.ignore for item in trial.photo.objects(trial.category))
    if trial.box is None or trial.margin < 0:
        return "missed" if present else ""
    if not trial.astray:
        return ""
    return "misplaced" if present else "false alarm"


def _label_marks(photo: LabelledPhoto, category: str) -> list[Mark]:
    return [Mark(item.box, "disputed" if item.ignore else "label") for item in photo.objects(category)]


def _developed(drafts: Iterable[_Draft]) -> Iterator[Picture]:
    for photo, marks, category, headline, remarks in drafts:
        if photo.path is None:
            continue
        try:
            image, size = Image.fromarray(read_photo(photo.path, at_least=_THUMBNAIL)), photo_size(photo.path)
        except PhotoError as error:
            log.warning("left out of the report: %s", error)
            continue
        image.thumbnail((_THUMBNAIL, _THUMBNAIL))
        yield Picture(photo, size, _encoded(image, "jpeg"), marks, category, headline, remarks)


def filter_picture(weights: NDArray[Any]) -> bytes:
    """A PNG with a stroke along each edge direction that a cell favours, as bright as its weight."""
    liked = np.maximum(weights[..., :27], 0).reshape(*weights.shape[:2], 3, 9).sum(axis=2)
    y, x = np.mgrid[:_CELL, :_CELL] - _CELL // 2
    gradient = np.arange(9)[:, None, None] * np.pi / 9
    across = np.abs(x * np.cos(gradient) + y * np.sin(gradient))
    strokes = np.clip(1.2 - across, 0, 1) * (np.hypot(x, y) < _CELL / 2)
    cells = (liked[..., None, None] * strokes).max(axis=2)
    pixels = cells.transpose(0, 2, 1, 3).reshape(len(cells) * _CELL, -1)
    return _encoded(Image.fromarray((255 * pixels / max(pixels.max(), 1e-12)).astype(np.uint8)), "png")


def _encoded(image: Image.Image, kind: str) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, kind)
    return buffer.getvalue()
