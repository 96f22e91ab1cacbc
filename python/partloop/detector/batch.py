"""Detecting in many files, of which some may be broken."""

from collections.abc import Container, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from partloop.detector.detections import Detections
from partloop.detector.drawing import draw
from partloop.detector.model import Model
from partloop.errors import PartloopError
from partloop.photos import PhotoError, read_photo
from partloop.runtime.outputs import PICTURE_MARK, Kind, check_output
from partloop.runtime.parallel import for_workers, on_cluster, spread
from partloop.runtime.progress import progress
from partloop.runtime.threads import thread_count


def detect_files(
    model: Model,
    paths: Sequence[Path],
    *,
    threads: int | None,
    pictures: Path | None,
    done: Container[str] = (),
    **options: Any,
) -> Iterator[tuple[Path, Detections | PhotoError]]:
    """Each path that is not `done`, with its detections or with the reason why it could not be read."""
    targets = [None] * len(paths) if pictures is None else _picture_paths(paths, for_workers(pictures))
    left = [(path, target) for path, target in zip(paths, targets, strict=True) if str(path) not in done]
    threads = 1 if on_cluster() else thread_count(threads)
    workers = max(1, min(threads, len(left)))
    work = partial(_detect_file, model, {**options, "threads": threads // workers})
    outcomes = spread(work, ((for_workers(path), target) for path, target in left), workers)
    shown = progress(outcomes, title="Detecting", total=len(left))
    return zip((path for path, _ in left), shown, strict=True)


def _picture_paths(paths: Sequence[Path], folder: Path) -> list[Path]:
    from partloop.formats import unique_stems

    if folder.resolve() in {path.parent.resolve() for path in paths}:
        raise PartloopError(f"pictures in {folder} could overwrite the photos there; choose another folder")
    pictures = [folder / f"{stem}.jpg" for stem in unique_stems([str(path) for path in paths])]
    for picture in pictures:
        check_output(picture, Kind.PICTURE)
    return pictures


def _detect_file(
    model: Model, options: dict[str, Any], job: tuple[Path, Path | None]
) -> Detections | PhotoError:
    path, picture = job
    try:
        found = model.detect(path, **options)
        if picture is not None:
            draw(read_photo(path), found).save(picture, quality=90, comment=PICTURE_MARK)
    except PhotoError as error:
        return error
    return found
