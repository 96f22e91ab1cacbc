"""Telling formats apart by their content, and reading them."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from partloop.data.labels import Answer, Labels
from partloop.errors import PartloopError
from partloop.formats import (
    coco,
    cvat,
    geometry,
    label_studio,
    manifest,
    mturk,
    table,
    table_rows,
    visual_genome,
    voc,
    yolo,
)
from partloop.formats.class_lists import class_lists
from partloop.formats.draft import Draft, LabelFile
from partloop.formats.locate import locate_photos
from partloop.formats.parsing import parse_json, parse_xml, read_text, reading
from partloop.formats.repairs import Repair, Repairs, some
from partloop.formats.sheet import Sheet
from partloop.formats.verdicts import Verdict, add_to_draft, as_answers
from partloop.photos import is_photo_name, photo_size, walk
from partloop.runtime.progress import progress
from partloop.runtime.project_files import is_project

log = logging.getLogger(__name__)

Location = str | os.PathLike[str]
_KINDS = "COCO, Pascal VOC, YOLO, CVAT XML, Label Studio JSON, MTurk results or CSV"
_COLUMNS = "a table needs a header with the columns image, x1, y1, x2, y2"
_PACKED = {
    ".zip": "unpack it and name the folder",
    ".gz": "unpack it first",
    ".tar": "unpack it and name the folder",
    ".xlsx": 'save it as "CSV UTF-8"',
    ".xls": 'save it as "CSV UTF-8"',
    ".ods": 'save it as "CSV UTF-8"',
}


class _NotLabelsError(PartloopError):
    """A sound file of some other kind."""


def read_labels(
    path: Location, *, images: Location | None = None, every_annotator: bool = False
) -> LabelFile:
    """Reads a label file or folder of any known format. Show the result's `notes` to the user.

    Photos are looked for in `images`, or else around the labels; one that is not found has no `path`.
    Where several people labelled a photo, the last one's boxes are used, or with `every_annotator` all.
    """
    source, folder = _existing(path), _photo_folder(images)
    if is_project(source):
        raise PartloopError(
            f"{source} is a project, not labels; `partloop export {source} labels.json` writes its labels"
        )
    draft = Draft(every_annotator)
    if source.is_dir():
        _read_folder(source, draft)
    elif files := _yolo_files(source):
        yolo.read(files, source, draft)
    elif files := _voc_image_set(source):
        for file in files:
            _read_file(file, draft)
    else:
        _read_file(source, draft)
    _order_voc_classes(source, draft)
    manifest.restore(draft)
    return draft.finish(source, folder)


def as_labels(
    labels: Labels | Location, images: Location | None = None, *, every_annotator: bool = False
) -> Labels:
    """Labels as they are, or else read from their path, with the notes logged."""
    if isinstance(labels, Labels):
        return labels
    if not isinstance(labels, str | os.PathLike):
        raise PartloopError(f"labels must be a path or what read_labels gives, not {type(labels).__name__}")
    read = read_labels(labels, images=images, every_annotator=every_annotator)
    for note in read.notes:
        log.warning("%s", note)
    return read


def read_answers(path: Location, *, images: Location | None = None) -> list[Answer]:
    """Reads an answers CSV, MTurk batch results or a Label Studio export, in order of arrival.

    What had to be mended is logged. Photos are needed only if the boxes are fractions of an unstated size.
    """
    source, repairs = _existing(path), Repairs()
    if source.is_dir():
        raise PartloopError(f"{source} is a folder; name the file of answers")
    text = _text(source)
    if _is_json(text):
        tasks = _tasks(parse_json(text, source))
        verdicts = None if tasks is None else label_studio.parse_tasks(tasks, repairs, source)
    else:
        verdicts = _sheet_verdicts(_sheet(text, source), repairs)
    if verdicts is None:
        raise PartloopError(
            f"{source} does not say who gave each answer; give a CSV with a `worker` column, "
            "MTurk batch results or a Label Studio export"
        )
    _to_pixels([verdict for verdict in verdicts if verdict.fractions], source, _photo_folder(images))
    answers = as_answers(verdicts, repairs)
    if not answers:
        raise PartloopError("; ".join([f"{source} holds no answer", *repairs.notes()]))
    for note in repairs.notes():
        log.warning("%s: %s", source.name, note)
    return answers


def _to_pixels(verdicts: Sequence[Verdict], source: Path, images: Path | None) -> None:
    names = list(dict.fromkeys(verdict.image for verdict in verdicts if verdict.boxes and not verdict.size))
    paths = dict(zip(names, locate_photos(names, source, images), strict=True))
    if missing := [name for name, path in paths.items() if path is None]:
        raise PartloopError(
            f"boxes in {source} are fractions of the photo's size; put the photos beside it ({some(missing)})"
        )
    sizes = {name: photo_size(path) for name, path in paths.items() if path}
    for verdict in verdicts:
        if size := verdict.size or sizes.get(verdict.image):
            verdict.boxes = [(category, geometry.scaled(box, *size)) for category, box in verdict.boxes]
            verdict.size = size


def _existing(path: Location) -> Path:
    if not Path(path).exists():
        raise PartloopError(f"{path} does not exist")
    return Path(path)


def _photo_folder(images: Location | None) -> Path | None:
    if images is not None and not Path(images).is_dir():
        raise PartloopError(f"{images} is not a folder of photos")
    return None if images is None else Path(images)


def _text(path: Path) -> str:
    if remedy := _PACKED.get(path.suffix.lower()):
        raise PartloopError(f"cannot read {path}: {remedy}")
    if is_photo_name(path.name):
        raise PartloopError(f"{path} is a photo; name its labels: {_KINDS}")
    return read_text(path)


def _is_json(text: str) -> bool:
    return bool(re.match(r'\s*(\{\s*["\'}/]|\[\s*[\[\]{])', text))


def _tasks(document: object) -> list[object] | None:
    tasks = document if isinstance(document, list) else [document]
    return tasks if tasks and label_studio.is_task(tasks[0]) else None


def _sheet(text: str, path: Path) -> Sheet:
    with reading(path):
        sheet = Sheet(text, path, lambda keys: mturk.is_header(keys) or table_rows.is_header(keys))
        if not sheet.keys and table_rows.is_retinanet(text):
            sheet.assume_header(["image", "x1", "y1", "x2", "y2", "category"])
    if not sheet.keys:
        first = text.lstrip()[:100].partition("\n")[0].strip()
        raise _NotLabelsError(
            f"{path} is not {_KINDS}: {_COLUMNS}, but it starts with {first!r}"
            if first
            else f"{path} is empty"
        )
    return sheet


def _sheet_verdicts(sheet: Sheet, repairs: Repairs) -> list[Verdict] | None:
    with reading(sheet.path, sheet):
        if mturk.is_header(sheet.keys):
            return mturk.read_verdicts(sheet, repairs)
        return table.read_verdicts(sheet, repairs) if table_rows.has_workers(sheet) else None


def _read_file(path: Path, draft: Draft) -> str:
    """Returns the name of the format."""
    if path.suffix.lower() == ".xml":
        return _read_xml(path, draft)
    text = _text(path)
    if re.match(r"\s*<[?!a]", text):
        return _read_xml(path, draft)
    if path.suffix.lower() == ".json" or _is_json(text):
        document = parse_json(text, path)
        del text
        if isinstance(document, dict) and "images" in document:
            coco.read(document, path, draft)
            return "COCO"
        if visual_genome.is_objects(document):
            visual_genome.read(document, path, draft)
            return "Visual Genome"
        if (tasks := _tasks(document)) is None:
            raise _NotLabelsError(f'{path} is neither COCO, which lists "images", nor a Label Studio export')
        add_to_draft(label_studio.parse_tasks(tasks, draft.repairs, path), path, draft)
        return "Label Studio"
    sheet = _sheet(text, path)
    verdicts = _sheet_verdicts(sheet, draft.repairs)
    with reading(path, sheet):
        if verdicts is None:
            table.read(sheet, draft)
        else:
            add_to_draft(verdicts, path, draft)
    return "CSV"


def _read_xml(path: Path, draft: Draft) -> str:
    root = parse_xml(path)
    if root.tag == "annotation":
        voc.read(root, path, draft)
        return "Pascal VOC"
    if root.tag == "annotations":
        cvat.read(root, path, draft)
        return "CVAT"
    raise _NotLabelsError(f"{path} is neither Pascal VOC nor CVAT XML: it starts with <{root.tag}>")


def _yolo_files(path: Path) -> list[Path]:
    suffix = path.suffix.lower()
    if suffix in (".yaml", ".yml", ".names", ".data"):
        if not (files := yolo.files_of_settings(path)):
            raise PartloopError(f"found no YOLO label files for {path}")
        return files
    if suffix != ".txt":
        return []
    return [path] if yolo.is_label_file(path) else yolo.files_of_list(path)


def _voc_image_set(path: Path) -> list[Path]:
    """The files that ImageSets/Main/train.txt lists."""
    sets = path.absolute().parent.parent
    if sets.name != "ImageSets":
        return []
    stems = (re.sub(r"\s+(-1|0|1)$", "", line.strip()) for line in read_text(path).splitlines())
    return [sets.parent / "Annotations" / f"{stem}.xml" for stem in stems if stem]


def _read_folder(root: Path, draft: Draft) -> None:
    by_suffix = defaultdict(list)
    for folder, names in walk(root):
        # COCO's own download keeps captions and keypoints beside the boxes.
        if any(name.startswith("instances_") for name in names):
            names = [name for name in names if not name.startswith(("captions_", "person_keypoints_"))]
        for name in names:
            if (suffix := name[name.rfind(".") :].lower()) in (".json", ".xml", ".csv", ".tsv", ".txt"):
                by_suffix[suffix].append(folder / name)
    kinds = defaultdict(list)
    if files := yolo.label_files(by_suffix.pop(".txt", [])):
        kinds["YOLO"] = files
    for path in progress(
        [path for paths in by_suffix.values() for path in paths], title="Reading", unit="file"
    ):
        try:
            kinds[_read_file(path, draft)].append(path)
        except _NotLabelsError:
            if path.name != "credits.csv":
                draft.repairs.add(Repair.OTHER_FILE, path.name)
        if len(kinds) > 1:
            examples = " and ".join(f"{kind} ({paths[0]})" for kind, paths in kinds.items())
            raise PartloopError(f"{root} holds both {examples}; name the file or folder to read")
    if not kinds and (files := yolo.files_for_photos(root)):
        return yolo.read(files, root, draft)
    if not kinds:
        raise PartloopError(f"found no labels in {root}; partloop reads {_KINDS}")
    ((kind, paths),) = kinds.items()
    if kind == "YOLO":
        yolo.read(paths, root, draft)
    parts = dict.fromkeys(path.parent for path in paths) if kind in ("YOLO", "Pascal VOC") else paths
    if len(parts) > 1:
        for part in parts:
            draft.repairs.add(Repair.JOINED, str(part.relative_to(root)))


def _order_voc_classes(source: Path, draft: Draft) -> None:
    """VOC has no class ids: they come from a list of classes, or else from the alphabet."""
    entries = list(draft.entries.values())
    if entries and entries[0].label_file and entries[0].label_file.suffix.lower() == ".xml":
        used = {annotation.category for entry in entries for annotation in entry.annotations}
        lists = class_lists(entries[0].home, source if source.is_dir() else source.parent)
        draft.declare(next((names for _, names in lists if used.intersection(names) or not used), []))
        draft.declare(sorted(used))
