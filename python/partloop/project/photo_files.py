"""Checking a project's photos against their content hashes, and restoring those that are lost."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from partloop.errors import PartloopError
from partloop.photos import content_hash
from partloop.project.inputs import Inputs
from partloop.runtime.parallel import map_in_order
from partloop.runtime.progress import progress
from partloop.runtime.threads import thread_count
from partloop.sources import Collector, Photo, Source
from partloop.sources.folder import LocalFiles

log = logging.getLogger(__name__)
_MOST_NAMED = 10


def usable_photos(
    photos: Sequence[Photo], folder: Path, inputs: Inputs, threads: int | None
) -> dict[str, Photo]:
    """By name, those whose file is whole or could be fetched again. The others are named in a warning."""
    checks = map_in_order(lambda photo: _is_whole(folder / photo.file), photos, thread_count(threads))
    whole = list(progress(checks, title="Checking the photos", total=len(photos)))
    lost = []
    for photo in (photo for photo, is_whole in zip(photos, whole, strict=True) if not is_whole):
        if _restore(photo, folder, inputs):
            log.info("Restored %s from its source: the project's copy was missing or damaged.", photo.name)
        else:
            lost.append(photo.name)
    if lost:
        more = f" and {len(lost) - _MOST_NAMED} more" if len(lost) > _MOST_NAMED else ""
        log.warning(
            "Skipped %s%s: missing or damaged in %s, and no longer at the source. The labels are kept.",
            *(", ".join(lost[:_MOST_NAMED]), more, folder),
        )
    skipped = set(lost)
    return {photo.name: photo for photo in photos if photo.name not in skipped}


def _is_whole(path: Path) -> bool:
    try:
        return content_hash(path).startswith(path.stem)
    except OSError:
        return False


def _restore(photo: Photo, folder: Path, inputs: Inputs) -> bool:
    try:
        source: Source = inputs.source
    except PartloopError:  # The source's folder is gone, but an imported photo came from elsewhere.
        source = LocalFiles()
    with suppress(PartloopError):
        return Collector(source, folder, threads=1).restore(photo)
    return False
