"""Photos with boxes on them, and the learnt filters."""

import io
import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from partloop.data.boxes import Box
from partloop.data.labels import Annotation, LabelledPhoto
from partloop.data.scores import Mistake
from partloop.photos import PhotoError, photo_size, read_photo
from partloop.report.data import DoubtfulLabel

log = logging.getLogger(__name__)
SHOWN = 12
_THUMBNAIL = 400
_CELL = 21


@dataclass(frozen=True, slots=True)
class Mark:
    box: Box
    kind: str
    """Its class in the style sheet."""
    number: int = 0
    """Of the worker who drew it."""


@dataclass(frozen=True, slots=True)
class Picture:
    photo: LabelledPhoto
    marks: Sequence[Mark]
    category: str
    headline: str
    remarks: Sequence[tuple[str, int]]
    """Texts, each with the number of its boxes or 0."""
    size: tuple[int, int] = (0, 0)
    jpeg: bytes = b""


def doubtful_pictures(labels: Iterable[DoubtfulLabel]) -> list[Picture]:
    return list(islice(with_thumbnails(map(_doubtful, labels)), SHOWN))


def mistake_pictures(mistakes: Iterable[Mistake]) -> list[Picture]:
    return list(islice(with_thumbnails(map(_mistake, mistakes)), SHOWN))


def _doubtful(label: DoubtfulLabel) -> Picture:
    marks = _label_marks(label.photo.objects(label.category))
    count = sum(mark.kind == "label" for mark in marks)
    verdict = {0: "no object", 1: "1 box"}.get(count, f"{count} boxes")
    remarks = []
    for number, answer in enumerate((answer for answer in label.answers if answer.boxes), start=1):
        marks += (Mark(box, "drawn", number) for box in answer.boxes)
        remarks.append((answer.worker, number))
    remarks += [(f"{answer.worker}: none", 0) for answer in label.answers if not answer.boxes]
    return Picture(label.photo, marks, label.category, f"{verdict}, {label.doubt:.0%} doubt", remarks)


def _mistake(mistake: Mistake) -> Picture:
    missed, sure = mistake.kind == "missed", mistake.probability
    marks = [*_label_marks(mistake.photo.annotations), Mark(mistake.box, "missed" if missed else "found")]
    if missed:
        remark = f"the best box on it was {percent(sure)} likely" if sure else "no box fits it"
    else:
        remark = f"called {percent(sure)} likely" if sure else ""
    if mistake.actual:
        remark += f"{'; ' * bool(remark)}labelled {mistake.actual}"
    return Picture(mistake.photo, marks, mistake.category, mistake.kind, [(remark, 0)])


def percent(probability: float) -> str:
    return "under 1%" if probability < 0.01 else f"{min(probability, 0.99):.0%}"


def _label_marks(annotations: Iterable[Annotation]) -> list[Mark]:
    return [Mark(item.box, "disputed" if item.ignore else "label") for item in annotations]


def with_thumbnails(pictures: Iterable[Picture]) -> Iterator[Picture]:
    for picture in pictures:
        if (path := picture.photo.path) is None:
            continue
        try:
            image, size = Image.fromarray(read_photo(path, at_least=_THUMBNAIL)), photo_size(path)
        except PhotoError as error:
            log.warning("left out of the report: %s", error)
            continue
        image.thumbnail((_THUMBNAIL, _THUMBNAIL))
        yield replace(picture, size=size, jpeg=_encoded(image, "jpeg"))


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
