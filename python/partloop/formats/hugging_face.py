"""Hugging Face's `metadata.jsonl`: a line a photo, with `objects` that hold COCO's boxes."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from partloop.formats import geometry
from partloop.formats.class_lists import class_lists, parse_yaml, read_names
from partloop.formats.draft import Draft, Entry
from partloop.formats.locate import name_parts
from partloop.formats.parsing import identifier, is_true, number, read_text, reading, size_of
from partloop.formats.repairs import Repair
from partloop.formats.subsets import split_of_path

_BOX_KEYS = ("bbox", "bboxes", "boxes", "bbox_xywh", "bbox_xyxy")
_CATEGORY_KEYS = ("category_name", "category", "categories", "label", "labels", "category_id", "class")
_REMEDY = "rename `bbox` to `bbox_xywh` if it is left, top, width and height, or to `bbox_xyxy` for corners"


def is_metadata(item: dict[str, Any]) -> bool:
    return "file_name" in item and "objects" in item


def read(rows: list[Any], path: Path, draft: Draft) -> None:
    found: list[tuple[Entry, str, dict[str, Any]]] = []
    with reading(path) as place:
        for index, row in enumerate(rows, 1):
            place.at = f"record {index}"
            entry = draft.photo(
                row["file_name"], path.parent, size=size_of(row.get("width"), row.get("height"))
            )
            entry.folder_split = split_of_path(name_parts(entry.name)[:-1]) or entry.folder_split
            found += ((entry, place.at, item) for item in _objects(row["objects"]))
        place.at = ""
        categories = [next((item[key] for key in _CATEGORY_KEYS if key in item), "") for *_, item in found]
        ids = sorted({int(category) for category in categories if not isinstance(category, str)})
        names = _class_names(path) if ids else []
        if ids and not names:
            draft.repairs.add(Repair.NO_CLASS_NAMES, str(path))
        draft.declare(names or list(map(str, ids)))
        corners = _are_corners([item for *_, item in found])
        for (entry, place.at, item), category in zip(found, categories, strict=True):
            if names and not isinstance(category, str):
                if not 0 <= category < len(names):
                    raise ValueError(f"category {category} is not among the {len(names)} that have names")
                category = names[int(category)]
            x, y, third, fourth = map(number, item["box"])
            box = (x, y, third, fourth) if corners else geometry.from_corner(x, y, third, fourth)
            probability = number(item.get("probability", item.get("score", 1)))
            entry.add(identifier(category), box, probability, is_true(item.get("iscrowd")))
        place.at = ""
        unsaid = corners is None
        if geometry.are_fractions([item.box for entry, *_ in found for item in entry.annotations[:1]]):
            if unsaid:
                raise ValueError(
                    f"in fractions of the photo's size, a box could start at its centre; {_REMEDY}"
                )
            for entry, *_ in found:
                entry.fractions = True
        elif unsaid and all(_could_be_corners(item) for *_, item in found):
            for entry, *_ in found:
                entry.if_overhanging = (
                    f"the boxes in {path} overrun their photos, but fit as corners; {_REMEDY}"
                )


def _objects(objects: Any) -> Iterator[dict[str, Any]]:
    """From a list of objects, or from the usual dict of equally long lists. `box` is each one's box."""
    if isinstance(objects, dict):
        known = (*_BOX_KEYS, *_CATEGORY_KEYS, "area", "iscrowd", "score", "probability")
        columns = {key: objects[key] for key in known if objects.get(key) is not None}
        if len(set(map(len, columns.values()))) > 1:
            raise ValueError(f"the lists {', '.join(columns)} differ in length")
        if objects and objects.keys().isdisjoint(_BOX_KEYS):
            raise KeyError("bbox")
        objects = [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
    for item in objects or ():
        box = item[next((key for key in _BOX_KEYS if key in item), "bbox")]
        if len(box) != 4:
            raise ValueError("a box must be four numbers")
        yield item | {"box": box}


def _could_be_corners(item: dict[str, Any]) -> bool:
    x, y, third, fourth = map(number, item["box"])
    return third > x and fourth > y


def _are_corners(items: list[dict[str, Any]]) -> bool | None:
    """Whether boxes are x1, y1, x2, y2, going by their key or their areas. None if nothing says."""
    for item in items:
        if "bbox_xyxy" in item or "bbox_xywh" in item:
            return "bbox_xyxy" in item

    def areas_fit(corners: bool) -> bool:
        boxes = ((number(item.get("area") or 0), *map(number, item["box"])) for item in items)
        return all(
            math.isclose(area, (third - x) * (fourth - y) if corners else third * fourth, rel_tol=0.01)
            for area, x, y, third, fourth in boxes
        )

    return next((corners for corners in (False, True) if areas_fit(corners)), None)


def _class_names(path: Path) -> list[str]:
    """From the `class_label` of the objects in the data set card, or else from a classes.txt."""
    for card in (folder / "README.md" for folder in path.absolute().parents[:3]):
        if card.is_file() and (text := read_text(card)).startswith("---"):
            header = parse_yaml(text[3:].partition("\n---")[0], card)
            if labels := next(_class_labels(header.get("dataset_info")), None):
                return read_names(labels, card)
    return next((names for _, names in class_lists(path.parent, path.parent)), [])


def _class_labels(card: Any) -> Iterator[dict[str, Any]]:
    """Each node is visited once, however many YAML aliases lead to it."""
    pending, seen = [(card, False)], set()
    for node, in_objects in pending:
        if isinstance(node, dict | list) and (id(node), in_objects) not in seen:
            seen.add((id(node), in_objects))
            if isinstance(node, dict):
                in_objects = in_objects or node.get("name") == "objects"
                if in_objects and isinstance(node.get("class_label"), dict):
                    yield node["class_label"]
            pending += ((child, in_objects) for child in (node.values() if isinstance(node, dict) else node))
