"""Working through labelled photos, of which some may be missing or broken."""

import logging
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from partloop.data.labels import LabelledPhoto
from partloop.errors import PartloopError
from partloop.photos import PhotoError
from partloop.runtime.parallel import map_in_order
from partloop.runtime.progress import progress

log = logging.getLogger(__name__)
Result = TypeVar("Result")


def readable_photos(
    use: Callable[[LabelledPhoto, Path], Result],
    photos: Sequence[LabelledPhoto],
    threads: int,
    title: str,
    unreadable: list[str],
) -> Iterator[Result]:
    """`use` on each photo. One that is missing or broken is logged, added to `unreadable` and skipped."""
    if photos and all(photo.path is None for photo in photos):
        raise PartloopError(
            f"none of the labelled photos was found ({photos[0].name} is one); "
            "name their folder with --images"
        )

    def attempt(photo: LabelledPhoto) -> Result | PhotoError:
        try:
            return PhotoError(f"{photo.name} was not found") if photo.path is None else use(photo, photo.path)
        except PhotoError as error:
            return error

    outcomes = progress(map_in_order(attempt, photos, threads), title=title, total=len(photos))
    for outcome, photo in zip(outcomes, photos, strict=True):
        if isinstance(outcome, PhotoError):
            log.warning("Skipped: %s", outcome)
            unreadable.append(photo.name)
        else:
            yield outcome
