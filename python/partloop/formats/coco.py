"""COCO JSON: object detection labels, and detection results."""

from pathlib import Path
from typing import Any

from partloop.data.boxes import Box
from partloop.data.labels import Credit
from partloop.formats import extras, geometry
from partloop.formats.draft import Draft, Entry
from partloop.formats.parsing import (
    IGNORE_FLAGS,
    category_name,
    identifier,
    is_true,
    number,
    reading,
    size_of,
)
from partloop.formats.repairs import Repair


def is_coco(item: dict[str, Any]) -> bool:
    return "images" in item and "annotation_id" not in item


def read(documents: list[Any], path: Path, draft: Draft) -> None:
    with reading(path) as place:
        if len(documents) > 1:
            raise ValueError("it holds several COCO documents; give each a file of its own")
        document = documents[0]
        if "annotations" not in document:
            raise ValueError('this COCO file lists images but has no "annotations"')
        place.at = "categories"
        names = _read_categories(document, draft)
        offered = frozenset(names.values())
        place.at = "licenses"
        listed = document.get("licenses") or []
        licences = {str(item.get("id")): item for item in listed if isinstance(item, dict)}
        entries: dict[str, Entry] = {}
        unfinished: dict[str, set[str]] = {}
        home, subset = path.parent, path.stem
        for index, image in enumerate(document["images"], 1):
            place.at = f"image {index}"
            name = str(image.get("file_name") or image.get("coco_url") or image["file_name"])
            entry = draft.photo(name, home, subset, size_of(image.get("width"), image.get("height")))
            if entries.setdefault(identifier(image["id"]), entry) is not entry:
                raise ValueError(f"the id {image['id']} is already that of another image")
            entry.coco_id = image["id"] if isinstance(image["id"], str) else int(image["id"])
            entry.offered = offered
            entry.credit = _credit(image, licences.get(str(image.get("license")), {}))
            extras.restore(entry, image)
            if "neg_category_ids" in image:  # LVIS looks for only some categories in each photo.
                entry.checked = {names[identifier(key)]: 1.0 for key in image["neg_category_ids"]}
                unfinished[entry.name] = set(map(identifier, image.get("not_exhaustive_category_ids") or ()))
        for index, item in enumerate(document["annotations"], 1):
            place.at = f"annotation {index}"
            owner = entries.get(identifier(item["image_id"]))
            if owner is None:
                draft.repairs.add(Repair.ORPHAN, f"image_id {item['image_id']}")
                continue
            category = identifier(item["category_id"])
            if names and category not in names:
                raise ValueError(f'category_id {category} is not among the "categories"')
            name = names.get(category, category)
            _add(item, name, owner, draft)
            if owner.checked is not None and category not in unfinished.get(owner.name, (category,)):
                owner.checked[name] = 1.0
    if geometry.are_fractions([found.box for entry in entries.values() for found in entry.annotations]):
        for entry in entries.values():
            entry.fractions = bool(entry.annotations)


def _read_categories(document: dict[str, Any], draft: Draft) -> dict[str, str]:
    categories = list(document.get("categories") or [])
    numbered = all(identifier(category["id"]).isdecimal() for category in categories)
    if numbered:
        categories.sort(key=lambda category: int(category["id"]))
    names: dict[str, str] = {}
    for category in categories:
        key = identifier(category["id"])
        name = key if category["name"] in (None, "") else category_name(str(category["name"]))
        if names.setdefault(key, name) != name:
            raise ValueError(f"the id {key} is given to both {names[key]!r} and {name!r}")
    declared = dict(names)
    # Roboflow lists the parent of all classes as class 0.
    parents = {str(category.get("supercategory")) for category in categories[1:]}
    used = (identifier(item["category_id"]) for item in document["annotations"])
    if parents == {names.get("0")} and "0" not in used:
        del declared["0"]
    draft.declare(list(declared.values()))
    if numbered:
        draft.category_ids.update({name: int(key) for key, name in declared.items()})
    return names


def _add(item: dict[str, Any], category: str, entry: Entry, draft: Draft) -> None:
    if (box := _box(item)) is None:
        entry.unread.append(category)
        return
    ignore = is_true(item.get("iscrowd")) or is_true(item.get("ignore"))
    if isinstance(attributes := item.get("attributes"), dict):  # CVAT's
        ignore = ignore or any(is_true(attributes.get(flag)) for flag in IGNORE_FLAGS)
        if angle := number(attributes.get("rotation") or 0):
            box = geometry.rotated(box, angle)
            draft.repairs.add(Repair.ENCLOSED, entry.name)
    score = item.get("score")
    probability = item.get("probability", score if isinstance(score, float) and 0 < score <= 1 else 1)
    entry.add(category, box, number(probability), ignore)


def _box(item: dict[str, Any]) -> Box | None:
    """None for a mask or keypoints with no box."""
    bbox, outlines = item.get("bbox"), item.get("segmentation")
    if not bbox or (bbox == [0, 0, 0, 0] and (outlines or item.get("keypoints"))):
        if outlines and isinstance(outlines, list):
            return geometry.around([number(value) for outline in outlines for value in outline])
        if outlines or item.get("keypoints"):
            return None
    if not isinstance(item["bbox"], list) or len(item["bbox"]) != 4:
        raise ValueError("bbox must be four numbers: left, top, width, height")
    return geometry.from_corner(*map(number, item["bbox"]))


def _credit(image: dict[str, Any], licence: dict[str, Any]) -> Credit | None:
    page = image.get("source_url") or image.get("flickr_url")
    fields = image.get("author"), licence.get("name"), licence.get("url"), page
    return Credit(*(str(value or "") for value in fields)) if any(fields) else None
