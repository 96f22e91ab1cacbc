"""Detections as labels, for people to correct in another tool."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from PIL import Image

from partloop.data.frames import frame_name
from partloop.data.labels import Annotation, LabelledPhoto, Labels
from partloop.detector.batch import output_stems
from partloop.detector.journal import Record, full_path
from partloop.formats import check_destination
from partloop.runtime.outputs import PICTURE_MARK, Kind, check_output
from partloop.video import Frame


class Prelabels:
    """Turns the records of a search of `inputs` into labels that will be written to `out`.

    Labels describe photos, so a video's frames are saved as JPEG files in a folder beside `out`.
    """

    def __init__(self, inputs: Sequence[Path], out: Path, format: str | None) -> None:
        """Raises PartloopError now, before the search, if `out` does not suit the format or is taken."""
        check_destination(out, format, inputs)
        out = out.resolve()
        self._frames = out.with_name(f"{out.name}-frames")
        paths = [full_path(path) for path in inputs]
        stems = output_stems(list(map(Path, paths)))
        self._clips = {path: stem + Path(path).suffix for path, stem in zip(paths, stems, strict=True)}

    def save_frame(self, video: Path, frame: Frame) -> None:
        """Raises PartloopError rather than replace a file that partloop did not write."""
        path = self._frame_path(full_path(video), frame.number)
        check_output(path, Kind.PICTURE)
        Image.fromarray(frame.pixels).save(path, quality=95, comment=PICTURE_MARK)

    def labels(self, records: Iterable[Record], categories: list[str]) -> Labels:
        """A labelled photo for each record."""
        photos = []
        for record in records:
            source = full_path(record.get("path") or record["image"])
            path = self._frame_path(source, record["frame"]) if "frame" in record else Path(source)
            annotations = [
                Annotation(
                    one["label"], tuple(one["box"]), 1.0 if one["probability"] is None else one["probability"]
                )
                for one in record["detections"]
            ]
            name = path.name if "frame" in record else record["image"]
            photos.append(
                LabelledPhoto(name, path, record["width"], record["height"], annotations, model_labelled=True)
            )
        return Labels(categories, photos)

    def _frame_path(self, video: str, number: int) -> Path:
        return self._frames / frame_name(self._clips.get(video, Path(video).name), number)
