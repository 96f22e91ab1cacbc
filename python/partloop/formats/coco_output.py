"""Writing COCO labels and COCO detection results."""

import json
import logging
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from partloop.data.boxes import as_array
from partloop.data.labels import Labels
from partloop.errors import PartloopError
from partloop.formats import extras
from partloop.formats.draft import LabelFile
from partloop.formats.locate import name_parts
from partloop.formats.repairs import some
from partloop.runtime.outputs import Kind, write_output

log = logging.getLogger(__name__)


def _ids(names: list[str], known: dict[str, Any]) -> dict[str, Any]:
    """A COCO file's own ids if they tell all the names apart, and otherwise their positions from 1."""
    if len({known[name] for name in names if name in known}) == len(names):
        return known
    return {name: index for index, name in enumerate(names, 1)}


def _numbering(labels: Labels) -> tuple[dict[str, Any], dict[str, Any]]:
    categories, images = (
        (labels.category_ids, labels.image_ids) if isinstance(labels, LabelFile) else ({}, {})
    )
    return _ids(labels.categories, categories), _ids([photo.name for photo in labels.photos], images)


def _bbox(box: Iterable[float]) -> list[float]:
    x1, y1, x2, y2 = map(float, box)
    return [round(value, 4) for value in (x1, y1, x2 - x1, y2 - y1)]


def document(labels: Labels, names: Sequence[str], paths: Sequence[str]) -> bytes:
    """`names` holds each photo's `file_name`, and `paths` its path if the name does not lead to it."""
    category_ids, image_ids = _numbering(labels)
    licences: dict[tuple[str, str], int] = {}
    images, annotations = [], list[dict[str, Any]]()
    for photo, name, path in zip(labels.photos, names, paths, strict=True):
        image = {"id": image_ids[photo.name], "file_name": name, "width": photo.width, "height": photo.height}
        image |= {key: value for key, value in extras.describe(photo, path).items() if key != "credit"}
        if credit := photo.credit:
            if credit.licence or credit.licence_url:
                image["license"] = licences.setdefault(
                    (credit.licence, credit.licence_url), len(licences) + 1
                )
            image |= {"author": credit.author, "source_url": credit.page}
        images.append(image)
        for annotation in photo.annotations:
            bbox = _bbox(annotation.box)
            item = {
                "id": len(annotations) + 1,
                "image_id": image["id"],
                "category_id": category_ids[annotation.category],
                "bbox": bbox,
                "area": round(bbox[2] * bbox[3], 4),
                "iscrowd": int(annotation.ignore),
                "segmentation": [],
            }
            if annotation.probability != 1:
                item["probability"] = round(float(annotation.probability), 4)
            if photo.model_labelled:
                item["score"] = round(float(annotation.probability), 4)
            annotations.append(item)
    content = {
        "info": {"description": "Written by partloop", "version": "1"},
        "licenses": [{"id": key, "name": name, "url": url} for (name, url), key in licences.items()],
        "categories": [
            {"id": category_ids[name], "name": name, "supercategory": ""} for name in labels.categories
        ],
        "images": images,
        "annotations": annotations,
    }
    return json.dumps(content, default=int).encode()


def write_coco_results(
    results: Iterable[tuple[str | os.PathLike[str], ArrayLike, Iterable[float], Iterable[str]]],
    out: str | os.PathLike[str],
    categories: Sequence[str],
    ids_from: Labels | None = None,
) -> None:
    """Writes each photo's (path, boxes, scores, labels) as the list that pycocotools' `loadRes` takes.

    The ids are those of `ids_from`. Without it, categories count from 1, and photos are numbered by their
    file names if all are distinct numbers, as COCO's are, and otherwise from 1.
    """
    found = list(results)
    paths = [Path(row[0]) for row in found]
    if ids_from is None:
        category_ids = {name: index for index, name in enumerate(categories, 1)}
        numbers = {str(path): int(path.stem) for path in paths if path.stem.isdecimal()}
        by_path = _ids(list(dict.fromkeys(map(str, paths))), numbers)
        image_ids = [by_path[str(path)] for path in paths]
    else:
        category_ids, by_name = _numbering(ids_from)
        image_ids = [by_name[name] for name in _names_in(ids_from, paths)]
    rows = [
        {
            "image_id": image_id,
            "category_id": category_ids[label],
            "bbox": _bbox(box),
            "score": float(score),
            "file_name": str(path),
            "category_name": str(label),
        }
        for image_id, (path, boxes, scores, labels) in zip(image_ids, found, strict=True)
        for box, score, label in zip(as_array(boxes), scores, labels, strict=True)
        if label in category_ids
    ]
    if unknown := [name for name in categories if name not in category_ids]:
        log.warning("left out detections of %s, which the labels have no id for", some(unknown))
    write_output(Path(out), Kind.RESULTS, json.dumps(rows).encode())


def _names_in(labels: Labels, paths: list[Path]) -> list[str]:
    by_path = {photo.path.resolve(): photo.name for photo in labels.photos if photo.path}
    by_file = defaultdict(list)
    for photo in labels.photos:
        by_file[name_parts(photo.name)[-1]].append(photo.name)
    names = []
    for path in paths:
        alike = [by_path[path.resolve()]] if path.resolve() in by_path else by_file[path.name]
        if len(alike) != 1:
            raise PartloopError(f"{path} is not among the labels' photos, so it has no image id")
        names.append(alike[0])
    return names
