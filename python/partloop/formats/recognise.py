"""Telling a label file's format by its content, and handing it to that format's reader."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from partloop.errors import PartloopError
from partloop.formats import (
    coco,
    createml,
    cvat,
    hugging_face,
    label_studio,
    labelme,
    mturk,
    predictions,
    table,
    table_rows,
    via,
    visual_genome,
    voc,
)
from partloop.formats.draft import Draft
from partloop.formats.parsing import parse_json_values, parse_xml, read_text, reading
from partloop.formats.repairs import Repairs
from partloop.formats.sheet import Sheet
from partloop.formats.submissions import Submission, add_to_draft
from partloop.photos import is_photo_name

KINDS = (
    "COCO, Pascal VOC, YOLO, CVAT XML, Label Studio JSON, LabelMe, Create ML, VIA, Hugging Face's "
    "metadata.jsonl, detections, MTurk results or CSV"
)
_COLUMNS = "a table needs a header with the columns image, x1, y1, x2, y2"
_PACKED = {
    ".zip": "unpack it and name the file inside",
    ".gz": "unpack it first",
    ".tar": "unpack it and name the folder",
    ".parquet": "save its photos in a folder, with a metadata.jsonl",
    ".xlsx": 'save it as "CSV UTF-8"',
    ".xls": 'save it as "CSV UTF-8"',
    ".ods": 'save it as "CSV UTF-8"',
}
_JSON_FORMATS: list[
    tuple[str, Callable[[dict[str, Any]], bool], Callable[[list[Any], Path, Draft], None]]
] = [
    ("COCO", coco.is_coco, coco.read),
    ("COCO results", predictions.is_coco_result, predictions.read_coco_results),
    ("Label Studio", label_studio.is_task, label_studio.read),
    ("detections", predictions.is_detect_record, predictions.read_detect_records),
    ("LabelMe", labelme.is_labelme, labelme.read),
    ("Hugging Face", hugging_face.is_metadata, hugging_face.read),
    ("Visual Genome", visual_genome.is_objects, visual_genome.read),
    ("Create ML", createml.is_createml, createml.read),
    ("VIA", via.is_via, via.read),
]
"""Each format's name, its test of a file's first object, and its reader of all the objects."""


_SECONDARY = ("COCO results", "detections", "LabelMe", "Hugging Face", "Create ML", "VIA")
"""Formats that often lie in a folder beside the labels that they predict, or were converted to."""


class SecondaryError(Exception):
    """A file in one of those formats, which was not asked for."""


class NotLabelsError(PartloopError):
    """A valid file of some other kind."""


def read_file(path: Path, draft: Draft, secondary: bool = True) -> str:
    """Adds the file's labels to `draft`, and returns the name of its format.

    Raises NotLabelsError for another kind of file, and SecondaryError if `secondary` rules out its format.
    """
    if path.suffix.lower() == ".xml":
        return _read_xml(path, draft)
    text = label_text(path)
    if re.match(r"\s*<[?!a]", text):
        return _read_xml(path, draft)
    if path.suffix.lower() in (".json", ".jsonl") or is_json(text):
        values = parse_json_values(text, path)
        del text
        return _read_json(values, path, draft, secondary)
    sheet = open_sheet(text, path)
    submissions = sheet_submissions(sheet, draft.repairs)
    with reading(path, sheet):
        if via.is_header(sheet.keys):
            via.read_sheet(sheet, draft)
            return "VIA"
        if submissions is None:
            table.read(sheet, draft)
        else:
            add_to_draft(submissions, path, draft)
    return "CSV"


def label_text(path: Path) -> str:
    if remedy := _PACKED.get(path.suffix.lower()):
        raise PartloopError(f"cannot read {path}: {remedy}")
    if is_photo_name(path.name):
        raise PartloopError(f"{path} is a photo; name its labels: {KINDS}")
    return read_text(path)


def is_json(text: str) -> bool:
    return bool(re.match(r'\s*(\{\s*["\'}/]|\[\s*[\[\]{])', text))


def open_sheet(text: str, path: Path) -> Sheet:
    headers = (mturk.is_header, table_rows.is_header, via.is_header)
    with reading(path):
        sheet = Sheet(text, path, lambda keys: any(is_header(keys) for is_header in headers))
        if not sheet.keys and table_rows.is_retinanet(text):
            sheet.assume_header(["image", "x1", "y1", "x2", "y2", "category"])
    if not sheet.keys:
        first = text.lstrip()[:100].partition("\n")[0].strip()
        raise NotLabelsError(
            f"{path} is not {KINDS}: {_COLUMNS}, but it starts with {first!r}"
            if first
            else f"{path} is empty"
        )
    return sheet


def sheet_submissions(sheet: Sheet, repairs: Repairs) -> list[Submission] | None:
    """None if the table does not say who drew each box."""
    with reading(sheet.path, sheet):
        if mturk.is_header(sheet.keys):
            return mturk.read_submissions(sheet, repairs)
        has_workers = table_rows.is_header(sheet.keys) and table_rows.has_workers(sheet)
        return table.read_submissions(sheet, repairs) if has_workers else None


def _read_json(values: list[Any], path: Path, draft: Draft, secondary: bool) -> str:
    if not values:
        if path.stat().st_size == 0 and path.suffix.lower() == ".json":
            raise PartloopError(f"{path} is empty; if its export was stopped, export it again")
        raise NotLabelsError(f"{path} lists nothing")
    for name, recognises, read in _JSON_FORMATS if isinstance(values[0], dict) else ():
        if recognises(values[0]):
            if name in _SECONDARY and not secondary:
                raise SecondaryError
            read(values, path, draft)
            return name
    known = ", ".join(name for name, *_ in _JSON_FORMATS[1:])
    raise NotLabelsError(f'{path} is neither COCO, which lists "images", nor any of {known}')


def _read_xml(path: Path, draft: Draft) -> str:
    root = parse_xml(path)
    if root.tag == "annotation":
        voc.read(root, path, draft)
        return "Pascal VOC"
    if root.tag == "annotations":
        cvat.read(root, path, draft)
        return "CVAT"
    raise NotLabelsError(f"{path} is neither Pascal VOC nor CVAT XML: it starts with <{root.tag}>")
