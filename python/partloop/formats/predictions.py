"""A detector's output as model-labelled photos: `detect`'s JSON lines, and COCO results."""

import os
from pathlib import Path
from typing import Any

from partloop.data.frames import frame_name
from partloop.formats import geometry
from partloop.formats.draft import Draft, Entry, LabelFile
from partloop.formats.parsing import identifier, number, reading, size_of, text_of
from partloop.formats.repairs import Repair


def is_detect_record(item: dict[str, Any]) -> bool:
    return "image" in item and "detections" in item


def is_coco_result(item: dict[str, Any]) -> bool:
    return {"image_id", "category_id", "bbox"} <= item.keys()


def read_detect_records(records: list[Any], path: Path, draft: Draft) -> None:
    ids: dict[str, float] = {}
    with reading(path) as place:
        for index, record in enumerate(records, 1):
            place.at = f"record {index}"
            name, size = str(record["image"]), size_of(record.get("width"), record.get("height"))
            if "frame" in record:
                entry = draft.photo(frame_name(name, int(record["frame"])), path.parent, size=size)
            else:
                entry = _photo(name, str(record.get("path") or name), path, draft)
                entry.size = size
            entry.model_labelled = True
            for found in record["detections"]:
                label = text_of(found["label"])
                x1, y1, x2, y2 = map(number, found["box"])
                entry.add(
                    label,
                    (x1, y1, x2, y2),
                    _probability(found.get("probability"), entry, draft),
                )
                ids[label] = number(found.get("class_id", len(ids)))
    draft.declare(sorted(ids, key=ids.__getitem__))


def read_coco_results(results: list[Any], path: Path, draft: Draft) -> None:
    """Results name photos and categories by id. `draft.ids` explains those; partloop's own add the names."""
    by_id = _listed_photos(draft.ids, path, draft) if draft.ids else {}
    names = {str(key): name for name, key in draft.ids.category_ids.items()} if draft.ids else {}
    ids: dict[str, float] = {}
    with reading(path) as place:
        are_probabilities = all(0 <= number(result.get("score", 1)) <= 1 for result in results)
        for index, result in enumerate(results, 1):
            place.at = f"result {index}"
            image, category = identifier(result["image_id"]), identifier(result["category_id"])
            if draft.ids:
                if image not in by_id or category not in names:
                    raise ValueError(
                        f"the labels named by --ids have no image {image} or category {category}"
                    )
                entry = by_id[image]
            elif file_name := result.get("file_name"):
                entry = _photo(str(file_name), str(file_name), path, draft)
            elif image.isdecimal():
                raise ValueError(
                    "COCO results name their photos by id alone; "
                    f"`partloop convert {path} OUT --ids LABELS` takes the names from the COCO labels"
                )
            else:
                entry = draft.photo(image, path.parent)
                entry.name_is_stem = True
            entry.model_labelled = True
            name = names.get(category) or str(result.get("category_name") or category)
            ids[name] = number(category)
            box = geometry.from_corner(*map(number, result["bbox"]))
            entry.add(
                name, box, _probability(result.get("score") if are_probabilities else None, entry, draft)
            )
    draft.declare(sorted(ids, key=ids.__getitem__))


def _listed_photos(labels: LabelFile, path: Path, draft: Draft) -> dict[str, Entry]:
    """As in pycocotools, a listed photo with no result is one in which nothing was found."""
    draft.declare(labels.categories)
    draft.category_ids.update(labels.category_ids)
    entries = {}
    for photo in labels.photos:
        if (key := labels.image_ids.get(photo.name)) is not None:
            entry = draft.photo(photo.name, path.parent, size=size_of(photo.width, photo.height))
            entry.path_hint = str(photo.path.absolute()) if photo.path else ""
            entry.coco_id, entry.model_labelled = key, True
            entries[identifier(key)] = entry
    return entries


def _photo(name: str, stated: str, path: Path, draft: Draft) -> Entry:
    """`detect` spells a path as it was given, so from its working directory."""
    entry = draft.photo(name, path.parent)
    if not entry.path_hint and not os.path.isfile(path.parent / name) and os.path.isfile(stated):  # noqa: PTH113
        entry.path_hint = str(Path(stated).absolute())
    return entry


def _probability(value: object, entry: Entry, draft: Draft) -> float:
    if value is None:
        draft.repairs.add(Repair.NO_PROBABILITY, entry.name)
    return 1.0 if value is None else number(value)
