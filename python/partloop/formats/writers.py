"""Writing labels in other tools' formats."""

import logging
import os
from dataclasses import replace
from pathlib import Path

from partloop.data.labels import Annotation, LabelledPhoto, Labels
from partloop.errors import PartloopError
from partloop.formats import coco_output, manifest, table_output, voc, yolo
from partloop.formats.draft import UNNAMED
from partloop.formats.folder import PhotoCopy, write_folder
from partloop.formats.locate import name_parts, stem_of
from partloop.formats.names import unique_stems
from partloop.formats.readers import as_labels
from partloop.formats.repairs import some
from partloop.photos import PhotoError, photo_size
from partloop.runtime.outputs import Kind, refuse_inputs, write_output
from partloop.runtime.progress import progress

log = logging.getLogger(__name__)

FORMATS = ("coco", "voc", "yolo", "csv")
_FORMAT_OF_SUFFIX = {".csv": "csv", ".json": "coco"}
_OTHER_FILE_SUFFIXES = (".xml", ".txt", ".tsv", ".yaml", ".yml", ".xlsx", ".zip")


def format_for(out: Path, format: str | None) -> str:
    """The format to write: the given one if it fits the name, or else the suffix's, or else COCO."""
    if format not in (None, *FORMATS):
        raise PartloopError(f"the format must be one of {', '.join(FORMATS)}, not {format!r}")
    suffix = out.suffix.lower()
    implied = _FORMAT_OF_SUFFIX.get(suffix)
    format = format or implied or "coco"
    fits = implied == format if implied else format == "csv" or suffix not in _OTHER_FILE_SUFFIXES
    if not fits and not out.is_dir():
        place = {"csv": "a .csv file", "coco": "a .json file or a folder"}.get(format, "a folder")
        raise PartloopError(f"{out} ends in {suffix}, but {format} labels are written to {place}")
    return format


def write_labels(
    labels: Labels | str | os.PathLike[str], out: str | os.PathLike[str], format: str | None = None
) -> list[str]:
    """Writes `labels`, and returns the names of photos that were skipped as broken or of unknown size.

    CSV is one file, and so is COCO if `out` ends in `.json`. The rest are folders, with copies of the photos.
    Only partloop's own, unedited labels are ever replaced.
    """
    out = Path(out)
    format = format_for(out, format)
    if isinstance(labels, str | os.PathLike) and out.is_file():
        refuse_inputs(out, [labels])
    labels = _labelled(as_labels(labels, every_annotator=True))
    if format == "csv":
        if out.is_dir() and (out := out / "labels.csv").exists():
            raise PartloopError(f"{out} exists; name that file to replace it, or name another")
        paths = [_way_to(photo, out) for photo in labels.photos]
        write_output(out, Kind.LABELS, table_output.document(labels, paths))
        return []
    one_file = format == "coco" and out.suffix.lower() == ".json"
    usable, copies, skipped = _usable(labels.photos, copy=not one_file)
    labels = replace(labels, photos=usable)
    if one_file:
        ways = [(photo.name, _way_to(photo, out)) for photo in usable]
        places = [{"file_name": name} | ({"path": way} if way else {}) for name, way in ways]
        write_output(out, Kind.LABELS, coco_output.document(labels, places))
    else:
        _write_with_photos(labels, copies, out, format)
    _warn_of_losses(labels, format)
    return skipped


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
                checked=photo.checked and {name or UNNAMED: sure for name, sure in photo.checked.items()},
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


def _way_to(photo: LabelledPhoto, out: Path) -> str:
    """The photo's path from the folder of `out`, if its name is not that already."""
    if photo.path is None:
        return ""
    way = os.path.relpath(photo.path.parent.resolve() / photo.path.name, out.parent.resolve())
    return "" if photo.name in (way, str(photo.path.absolute())) else way


def _write_with_photos(labels: Labels, copies: dict[str, PhotoCopy], out: Path, format: str) -> None:
    stems = unique_stems([photo.name for photo in labels.photos])
    ids = {name: index for index, name in enumerate(labels.categories)}
    files: dict[str, bytes | PhotoCopy] = {}
    remembered, places = {}, []
    for photo, stem in zip(labels.photos, stems, strict=True):
        copy, original = copies.get(photo.name), name_parts(photo.name)[-1]
        file_name = stem + (copy.suffix if copy else original.removeprefix(stem_of(original)))
        place = {"coco": "", "voc": "JPEGImages/", "yolo": "images/"}[format] + file_name
        if copy:
            files[place] = copy
        places.append(photo.name if format == "coco" and not copy else place)
        if format != "coco":
            label = f"Annotations/{stem}.xml" if format == "voc" else f"labels/{stem}.txt"
            files[label] = voc.document(photo, file_name) if format == "voc" else yolo.document(photo, ids)
            remembered[label] = manifest.record(photo, file_name, with_ignored=format == "yolo")
    if format == "coco":
        files["annotations.json"] = coco_output.document(labels, [{"file_name": place} for place in places])
    elif format == "voc":
        files["labels.txt"] = _lines(labels.categories)
        files["ImageSets/Main/trainval.txt"] = _lines(stems)
    else:
        files["data.yaml"] = yolo.settings_document(labels.categories)
    placed = zip(places, labels.photos, strict=True)
    if credits := [(place, photo.credit) for place, photo in placed if photo.credit]:
        files["credits.csv"] = table_output.credits_document(credits)
    write_folder(out, format, files, remembered)


def _lines(items: list[str]) -> bytes:
    return "".join(f"{' '.join(item.splitlines())}\n" for item in items).encode(errors="replace")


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
    ignored = [photo.name for photo in labels.photos for item in photo.annotations if item.ignore]
    if ignored and format == "yolo":
        log.warning(
            "YOLO cannot mark a box as difficult, crowded or disputed, so its text files leave out %d (%s). "
            "partloop still reads them back",
            len(ignored),
            some(ignored),
        )
