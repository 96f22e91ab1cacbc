"""A deep model labels the photos that nobody did, so that a fast one can learn from them."""

import logging
import random
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from partloop.data.labels import Annotation, LabelledPhoto, Labels
from partloop.detector import Model
from partloop.detector.model import PathLike
from partloop.photos import PhotoError, content_hash, find_photos, photo_size
from partloop.runtime.parallel import for_workers, spread
from partloop.runtime.progress import progress

if TYPE_CHECKING:
    from partloop.backbone import FeatureCache

log = logging.getLogger(__name__)

MOST_PHOTOS = 2000
"""The teacher takes some tenths of a second for each, and more of them add little."""
# A box is an example from the first probability, and is neither that nor background from the second.
_SURE, _POSSIBLE = 0.6, 0.15
# How far the rest of a photo is trusted to be background.
_BACKGROUND_WEIGHT = 0.7


def photos_not_in(labels: Labels, photos: PathLike | Iterable[PathLike]) -> list[Path]:
    """The photos in a folder or a list whose content the labels do not list, each once."""
    by_content = {}
    for path in find_photos(photos):
        try:
            by_content[content_hash(path)] = path
        except OSError as error:
            log.warning("Skipped: %s", error)
    for listed in (photo.path for photo in labels.photos if photo.path):
        with suppress(OSError):  # Training reports it.
            by_content.pop(content_hash(listed), None)
    return list(by_content.values())


def teach(
    teacher: Model, paths: Sequence[Path], cache: "FeatureCache | None", seed: int, threads: int
) -> list[LabelledPhoto]:
    """Model-labelled photos, for at most `MOST_PHOTOS` of `paths`. One that cannot be read is skipped."""
    if len(paths) > MOST_PHOTOS:
        log.info("The teacher labels %d of the %d unlabelled photos.", MOST_PHOTOS, len(paths))
        paths = random.Random(seed).sample(sorted(paths), MOST_PHOTOS)
    outcomes = spread(partial(_label, teacher, cache), [for_workers(path) for path in paths], threads)
    taught = []
    for outcome in progress(outcomes, title="Teaching", total=len(paths)):
        if isinstance(outcome, LabelledPhoto):
            taught.append(outcome)
        else:
            log.warning("Skipped: %s", outcome)
    return taught


def _label(teacher: Model, cache: "FeatureCache | None", path: Path) -> LabelledPhoto | str:
    try:
        size = photo_size(path)
        found = teacher.detect(path, confidence=_POSSIBLE, threads=1, cache=cache)
    except PhotoError as error:
        return str(error)
    rows = zip(found.labels, found.boxes.tolist(), found.probabilities.tolist(), strict=True)
    boxes = [Annotation(name, tuple(box), chance, chance < _SURE) for name, box, chance in rows]
    checked = dict.fromkeys(teacher.categories, _BACKGROUND_WEIGHT)
    return LabelledPhoto(str(path), path, *size, boxes, checked, model_labelled=True)
