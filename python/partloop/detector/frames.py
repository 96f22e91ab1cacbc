"""Running a detector on the frames of a video."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext

from partloop.detector.detections import Detections
from partloop.runtime.parallel import map_in_order
from partloop.video import Frame, Video, VideoSource


def detect_frames(
    detect: Callable[..., Detections], source: VideoSource | Video, every: int, start: int, threads: int
) -> Iterator[tuple[Frame, Detections]]:
    """`Model.detect_video`, given `Model.detect` with its options."""
    with nullcontext(source) if isinstance(source, Video) else Video(source) as video:
        # A frame for each thread gives a file the highest rate. A camera needs the shortest delay.
        workers = 1 if video.is_camera else threads

        def search(frame: Frame) -> tuple[Frame, Detections]:
            return frame, detect(frame.pixels, threads=threads // workers)

        yield from map_in_order(search, video.frames(every, start), workers)
