"""Writing labels in other tools' formats."""

import logging
import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from partloop.data.labels import Annotation, LabelledPhoto, Labels
from partloop.errors import PartloopError
from partloop.formats import archive, coco_output, cvat_output, label_studio_output, table_output
from partloop.formats.draft import UNNAMED
from partloop.formats.folder import PhotoCopy, check_folder, write_folder
from partloop.formats.folder_layouts import Layout
from partloop.formats.readers import as_labels
from partloop.formats.repairs import counted, some
from partloop.formats.splitting import as_shares, assign_splits
from partloop.photos import PhotoError, photo_size
from partloop.runtime.files import PathLike
from partloop.runtime.outputs import Kind, check_output, refuse_inputs, write_output
from partloop.runtime.progress import progress

log = logging.getLogger(__name__)

FORMATS = ("coco", "voc", "yolo", "csv", "cvat", "label-studio")
_SINGLE_FILES = {
    "coco": (".json", coco_output.document),
    "cvat": (".xml", cvat_output.document),
    "label-studio": (".json", label_studio_output.document),
}
_FORMAT_OF_SUFFIX = {".csv": "csv", ".json": "coco", ".xml": "cvat"}
_OTHER_FILE_SUFFIXES = (".txt", ".tsv", ".yaml", ".yml", ".xlsx", ".zip", ".jsonl")


def format_for(out: Path, format: str | None) -> str:
    """The format to write: the given one, or else the suffix's, or else COCO.

    Raises PartloopError for an unknown format, or one that does not fit the suffix.
    """
    if format not in (None, *FORMATS):
        raise PartloopError(f"the format must be one of {', '.join(FORMATS)}, not {format!r}")
    suffix = out.suffix.lower()
    implied = _FORMAT_OF_SUFFIX.get(suffix)
    format = format or implied or "coco"
    own = ".csv" if format == "csv" else _SINGLE_FILES.get(format, ("",))[0]
    fits = suffix == own if implied else format == "csv" or suffix not in _OTHER_FILE_SUFFIXES
    if not fits and not out.is_dir():
        place = "a .csv file" if format == "csv" else f"a {own} file or a folder" if own else "a folder"
        raise PartloopError(f"{out} ends in {suffix}, but {format} labels are written to {place}")
    return format


def check_destination(out: Path, format: str | None, inputs: Iterable[PathLike | None] = ()) -> str:
    """`format_for`, which also raises PartloopError now if `write_labels` would refuse to replace `out`."""
    format = format_for(out, format)
    if _is_folder(out, format):
        check_folder(out, format)
    elif out.is_file():
        check_output(out, Kind.LABELS, inputs)
    return format


def write_labels(
    labels: Labels | PathLike,
    out: PathLike,
    format: str | None = None,
    *,
    split: Sequence[float] | None = None,
    seed: int = 0,
) -> list[str]:
    """Writes labels, and returns the names of photos that were skipped as broken or of unknown size.

    labels: `Labels`, or a path to read them from.
    out: a file for CSV, for COCO or Label Studio if it ends in .json, and for CVAT if it ends in .xml.
        Otherwise a folder, which gets copies of the photos.
    format: one of `FORMATS`. By default the suffix decides.
    split: the shares of train, val and perhaps test, such as (80, 10, 10). Near copies stay together.
        By default photos keep the splits that they have.
    seed: fixes the split.

    Raises PartloopError for a box that is not four finite numbers, and rather than replace anything but
    partloop's own, unedited labels.
    """
    out = Path(out)
    format = format_for(out, format)
    shares = None if split is None else as_shares(split)
    if isinstance(labels, str | os.PathLike) and out.is_file():
        refuse_inputs(out, [labels])
    labels = _labelled(as_labels(labels, every_annotator=True))
    _check_numbers(labels)
    is_folder = _is_folder(out, format)
    photos, copies, skipped = (
        (labels.photos, {}, []) if format == "csv" else _usable(labels.photos, is_folder)
    )
    labels = replace(labels, photos=_split(photos, shares, seed) if shares else photos)
    if is_folder:
        layout = Layout(labels, copies, format, seed)
        write_folder(out, format, layout.files, layout.records)
    else:
        _write_file(labels, out, format)
    if format != "csv":
        _warn_of_losses(labels, format)
    return skipped


def _is_folder(out: Path, format: str) -> bool:
    return format != "csv" and out.suffix.lower() != _SINGLE_FILES.get(format, (None,))[0]


def _write_file(labels: Labels, out: Path, format: str) -> None:
    if format == "csv" and out.is_dir() and (out := out / "labels.csv").exists():
        raise PartloopError(f"{out} exists; name that file to replace it, or name another")
    paths = [_relative_path(photo, out) for photo in labels.photos]
    if format == "csv":
        content = table_output.document(labels, paths)
    else:
        content = _SINGLE_FILES[format][1](labels, [photo.name for photo in labels.photos], paths)
    write_output(out, Kind.LABELS, content)
    first = next((photo.path for photo in labels.photos if photo.path), None)
    if first and "unpacked" in first.parts and first.is_relative_to(archive.unpacked_root().absolute()):
        log.warning("%s points at photos in partloop's cache; to keep the photos, write a folder", out)


def _check_numbers(labels: Labels) -> None:
    for photo in labels.photos:
        for item in photo.annotations:
            try:
                is_box = len(item.box) == 4 and math.isfinite(sum(item.box))
                is_probability = 0 <= item.probability <= 1
            except TypeError:
                is_box = is_probability = False
            if not is_box:
                raise PartloopError(f"a box on {photo.name} is {item.box}; it must be four finite numbers")
            if not is_probability:
                raise PartloopError(
                    f"a box on {photo.name} has the probability {item.probability}, not 0 to 1"
                )
        if not all(0 <= probability <= 1 + 1e-6 for probability in (photo.checked or {}).values()):
            raise PartloopError(f"`checked` of {photo.name} is {photo.checked}; its values must be 0 to 1")
        if not all(side is None or 0 <= side < math.inf for side in (photo.width, photo.height)):
            raise PartloopError(f"the size of {photo.name} is {photo.width} by {photo.height}")


def _split(photos: list[LabelledPhoto], shares: dict[str, float], seed: int) -> list[LabelledPhoto]:
    """A test split that the labels already have stays as it is, so that its photos never train."""
    tested = [photo for photo in photos if photo.split == "test"]
    if tested:
        log.warning(
            "kept the %s of the test split there, and divided the rest", counted(len(tested), "photo")
        )
        rest = 1 - shares.get("test", 0)
        shares = {name: share / rest for name, share in shares.items() if name != "test"}
    photos = assign_splits(photos, shares, seed)
    counts = {name: sum(photo.split == name for photo in photos) for name in dict.fromkeys([*shares, "test"])}
    log.info("Split: %s", ", ".join(f"{name} {count}" for name, count in counts.items() if count))
    if empty := [name for name in shares if not counts[name]]:
        log.warning("%s got no photo: there are too few, or they are near copies", " and ".join(empty))
    return photos


def _labelled(labels: Labels) -> Labels:
    """Without photos that nobody looked at, which would pass for negatives, and with every category named."""
    photos = [photo for photo in labels.photos if photo.annotations or photo.checked is None or photo.checked]
    used = (annotation.category for photo in photos for annotation in photo.annotations)
    categories = list(dict.fromkeys([*labels.categories, *used]))
    if "" in categories:
        photos = [
            replace(
                photo,
                annotations=[
                    Annotation(item.category or UNNAMED, item.box, item.probability, item.ignore)
                    for item in photo.annotations
                ],
                checked=photo.checked
                and {name or UNNAMED: probability for name, probability in photo.checked.items()},
            )
            for photo in photos
        ]
        categories = list(dict.fromkeys(name or UNNAMED for name in categories))
    return replace(labels, categories=categories, photos=photos)


def _usable(
    photos: list[LabelledPhoto], copy: bool
) -> tuple[list[LabelledPhoto], dict[str, PhotoCopy], list[str]]:
    usable, copies, broken, sizeless = [], {}, [], []
    for photo in progress(photos, title="Checking photos"):
        try:
            if photo.path and copy:
                copies[photo.name] = PhotoCopy(photo.path)
            if photo.path and not (photo.width and photo.height):
                width, height = photo_size(photo.path)
                photo = replace(photo, width=width, height=height)
        except PhotoError as error:
            log.warning("skipped: %s", error)
            broken.append(photo.name)
            continue
        if photo.width and photo.height:
            usable.append(photo)
        else:
            sizeless.append(photo.name)
    if sizeless:
        problem = f"the size of {some(sizeless)} is unknown; name the photos' folder with --images"
        if not usable:
            raise PartloopError(problem)
        log.warning("skipped: %s", problem)
    if copy and (absent := [photo.name for photo in usable if not photo.path]):
        log.warning("wrote labels without their photos, which were not found (%s)", some(absent))
    return usable, copies, broken + sizeless


def _relative_path(photo: LabelledPhoto, out: Path) -> str:
    """The photo's path from the folder of `out`, if its name is not that already."""
    if photo.path is None:
        return ""
    path = os.path.relpath(photo.path.parent.resolve() / photo.path.name, out.parent.resolve())
    return "" if photo.name in (path, str(photo.path.absolute())) else path


def _warn_of_losses(labels: Labels, format: str) -> None:
    if partial := [
        photo.name for photo in labels.photos if table_output.is_partial(photo, labels.categories)
    ]:
        log.warning(
            "%d of the photos were checked for only some categories (%s). partloop reads that back, but "
            "other tools will take them to hold none of the rest",
            len(partial),
            some(partial),
        )
    if format == "yolo" and any(
        p.model_labelled and a.probability < 1 for p in labels.photos for a in p.annotations
    ):
        log.warning(
            "each line ends with its probability, as in Ultralytics' predictions. For tools that take only "
            "five columns, convert it with --no-probabilities"
        )
    ignored = [photo.name for photo in labels.photos for item in photo.annotations if item.ignore]
    if ignored and format == "yolo":
        log.warning(
            "YOLO cannot mark a box as difficult, crowded or disputed, so its text files leave out %d (%s). "
            "partloop still reads them back",
            len(ignored),
            some(ignored),
        )
