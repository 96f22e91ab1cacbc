"""Detecting in many photos and videos, of which some may be broken."""

import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from pathlib import Path
from threading import Event
from typing import Any, NamedTuple

import numpy as np

from partloop.detector.detections import Detections
from partloop.detector.journal import full_path
from partloop.detector.model import Model
from partloop.errors import PartloopError
from partloop.photos import PhotoError, find_photos
from partloop.runtime.outputs import PICTURE_MARK, Kind, check_output, refuse_inputs
from partloop.runtime.parallel import for_workers, on_cluster, spread
from partloop.runtime.progress import progress
from partloop.runtime.threads import thread_count
from partloop.video import (
    Frame,
    Video,
    VideoError,
    check_video_output,
    find_videos,
    is_camera,
    is_video_name,
    video_writer,
)

log = logging.getLogger(__name__)


class Result(NamedTuple):
    """The detections in a photo, or in a frame of the video at `path`."""

    path: Path
    found: Detections
    frame: Frame | None = None


def find_inputs(given: Sequence[Path]) -> list[Path]:
    """The photos, videos and cameras that paths and folders name, each once. Raises PartloopError if none."""
    unique: dict[str, Path] = {}
    for place in given:
        for path in (*find_photos(place), *(find_videos(place) if place.is_dir() else ())):
            unique.setdefault(full_path(path), path)
    if not unique:
        raise PartloopError(f"there are no photos in {', '.join(map(str, given))}")
    return list(unique.values())


def is_video(path: Path) -> bool:
    """Whether `path` names a video file or a camera."""
    return is_video_name(path.name) or is_camera(path)


def output_stems(paths: Sequence[Path]) -> list[str]:
    """A distinct stem for the files that are made from each photo or video."""
    from partloop.formats import unique_stems

    # `unique_stems` removes only a photo's suffix, and tells equal stems apart by the rest of the name.
    return unique_stems([f"{path}/{path.stem}.jpg" if is_video(path) else str(path) for path in paths])


def drawing_paths(paths: Sequence[Path], out: Path) -> dict[Path, Path]:
    """Where each input is drawn: in the folder `out` or, for one video, in the file `out`.

    Raises PartloopError if that would replace anything but an earlier drawing.
    """
    if is_video_name(out.name) and not out.is_dir():
        if len(paths) > 1 or not is_video(paths[0]):
            raise PartloopError(f"{out} can hold only one video's frames; give --draw a folder")
        targets = [out]
    else:
        if out.is_file():
            raise PartloopError(f"{out} is a file; give --draw a folder")
        if out.resolve() in {path.parent.resolve() for path in paths if not is_camera(path)}:
            raise PartloopError(f"pictures in {out} could overwrite the photos there; choose another folder")
        stems = zip(paths, output_stems(paths), strict=True)
        targets = [out / f"{stem}.{'mp4' if is_video(path) else 'jpg'}" for path, stem in stems]
    for path, target in zip(paths, targets, strict=True):
        if is_video(path):
            refuse_inputs(target, [path])
            check_video_output(target)
        else:
            check_output(target, Kind.PICTURE)
    return dict(zip(paths, targets, strict=True))


@dataclass(frozen=True)
class Batch:
    """A search of many inputs with one model."""

    model: Model
    options: Mapping[str, Any]
    """For `Model.detect`."""
    threads: int | None = None
    every: int = 1
    drawings: Mapping[Path, Path] = field(default_factory=dict)
    """From `drawing_paths`."""
    done: Mapping[str, int] = field(default_factory=dict)
    """From `Journal.done`."""
    stop: Event = field(default_factory=Event)
    """Once set, a video ends after the frame in hand, and its drawing is kept."""

    def run(self, paths: Sequence[Path]) -> Iterator[Result | PhotoError | VideoError]:
        """In order, a result for each photo or frame that is not done, or an error for each broken file."""
        for are_videos, some in groupby(paths, is_video):
            if not are_videos:
                yield from self._photos([path for path in some if not self._first_frame(path)])
                continue
            for path in some:
                try:
                    yield from self._video(path)
                except VideoError as error:
                    yield error

    def _first_frame(self, path: Path) -> int:
        return self.done.get(full_path(path), 0) if self.done else 0

    def _photos(self, paths: list[Path]) -> Iterator[Result | PhotoError]:
        threads = 1 if on_cluster() else thread_count(self.threads)
        workers = max(1, min(threads, len(paths)))
        work = partial(_detect_photo, self.model, {**self.options, "threads": threads // workers})
        pictures = (self.drawings.get(path) for path in paths)
        jobs = (
            (for_workers(path), out and for_workers(out)) for path, out in zip(paths, pictures, strict=True)
        )
        outcomes = spread(work, jobs, workers)
        if len(paths) > 1:  # Importing the progress bar is a large part of one photo's time.
            outcomes = iter(progress(outcomes, title="Detecting", total=len(paths)))
        for path, outcome in zip(paths, outcomes, strict=True):
            yield outcome if isinstance(outcome, PhotoError) else Result(path, outcome)

    def _video(self, path: Path) -> Iterator[Result]:
        drawing, first = self.drawings.get(path), self._first_frame(path)
        with Video(path) as video, ExitStack() as stack:
            write = drawing and stack.enter_context(video_writer(drawing, video.fps / self.every))
            if video.is_camera:
                log.info("Reading %s; press Ctrl-C to finish.", video.name)
            start = 0 if write else first  # A drawn video cannot be appended to.
            results = self.model.detect_video(video, self.every, start, threads=self.threads, **self.options)
            total = math.ceil((video.frame_count - start) / self.every) if video.frame_count else None
            for frame, found in progress(results, title=path.name, total=total, unit="frame"):
                if write:
                    write(np.asarray(found.plot()), frame.seconds)
                if frame.number >= first:
                    yield Result(path, found, frame)
                if self.stop.is_set():
                    break


def _detect_photo(
    model: Model, options: dict[str, Any], job: tuple[Path, Path | None]
) -> Detections | PhotoError:
    path, picture = job
    try:
        found = model.detect(path, **options)
        if picture is not None:
            found.plot().save(picture, quality=90, comment=PICTURE_MARK)
    except PhotoError as error:
        return error
    return found
