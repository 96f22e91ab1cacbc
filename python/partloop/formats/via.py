"""The VGG Image Annotator: the projects and exports of versions 1 and 2, and image projects of version 3."""

import math
from pathlib import Path
from typing import Any, NamedTuple

from partloop.data.boxes import Box
from partloop.formats import geometry
from partloop.formats.draft import Draft, Entry
from partloop.formats.parsing import is_true, number, parse_json, reading, text_of
from partloop.formats.repairs import Repair
from partloop.formats.sheet import Sheet, column_key
from partloop.photos import is_photo_name

_CATEGORY_KEYS = ("class", "category", "label", "classname", "object", "objectname", "type", "name", "names")
_VERSION_3_SHAPES = {
    2: ("rect", "x", "y", "width", "height"),
    3: ("circle", "cx", "cy", "r"),
    4: ("ellipse", "cx", "cy", "rx", "ry"),
}


class _Region(NamedTuple):
    entry: Entry
    shape: dict[str, Any]
    attributes: dict[str, Any]


def is_via(item: dict[str, Any]) -> bool:
    first = next(iter(item.values()), None)
    return (
        "_via_img_metadata" in item
        or {"project", "file", "view", "metadata"} <= item.keys()
        or (isinstance(first, dict) and {"filename", "regions"} <= first.keys())
    )


def is_header(keys: list[str]) -> bool:
    return {"filename", "regionshapeattributes", "regionattributes"} <= set(keys)


def read(documents: list[Any], path: Path, draft: Draft) -> None:
    with reading(path) as place:
        (document,) = documents
        if "view" in document:
            _add(_version_3_regions(document, path, draft), draft)
            return
        settings = document.get("_via_settings", {}).get("core", {})
        regions = []
        for key, photo in document.get("_via_img_metadata", document).items():
            place.at = f"photo {key}"
            entry = draft.photo(photo["filename"], path.parent, path.stem)
            if folder := settings.get("default_filepath"):
                entry.path_hint = f"{folder}/{entry.name}"
            listed = photo["regions"]
            for region in listed.values() if isinstance(listed, dict) else listed:
                regions.append(
                    _Region(entry, region["shape_attributes"], region.get("region_attributes") or {})
                )
        place.at = ""
        _add(regions, draft)


def read_sheet(sheet: Sheet, draft: Draft) -> None:
    name, *cells = (
        sheet.column(key) or 0 for key in ("filename", "regionshapeattributes", "regionattributes")
    )
    regions = []
    for row in sheet.rows():
        if not (row[cells[0]] or is_photo_name(row[name])):
            draft.repairs.add(Repair.NOT_DATA, sheet.at)
            continue
        entry = draft.photo(row[name], sheet.path.parent, sheet.path.stem)
        shape, attributes = (parse_json(row[cell] or "{}", f"{sheet.path}, {sheet.at}") for cell in cells)
        if shape:
            regions.append(_Region(entry, shape, attributes))
    _add(regions, draft)


def _version_3_regions(project: dict[str, Any], path: Path, draft: Draft) -> list[_Region]:
    files = {key: draft.photo(file["fname"], path.parent, path.stem) for key, file in project["file"].items()}
    regions = []
    for item in project["metadata"].values():
        (file,) = project["view"][str(item["vid"])]["fid_list"]
        if item.get("z"):
            raise ValueError("it annotates a video or a sound; only projects of images are read")
        if not item["xy"]:
            continue
        kind, *values = item["xy"]
        if kind in _VERSION_3_SHAPES:
            name, *keys = _VERSION_3_SHAPES[kind]
            shape = {"name": name, **dict(zip(keys, values, strict=True))}
        else:
            name = "polygon" if kind in (7, 8) else "point"
            shape = {"name": name, "all_points_x": values[::2], "all_points_y": values[1::2]}
        known = ((project["attribute"][key], value) for key, value in item["av"].items())
        attributes = {kind["aname"]: (kind.get("options") or {}).get(value, value) for kind, value in known}
        regions.append(_Region(files[str(file)], shape, attributes))
    return regions


def _add(regions: list[_Region], draft: Draft) -> None:
    key = _category_attribute(regions)
    for entry, shape, attributes in regions:
        value = attributes.get(key, "")
        # A checkbox holds each ticked option.
        labels = (
            [name for name in value if is_true(value[name])] if isinstance(value, dict) else [text_of(value)]
        )
        if (box := _box(shape)) is None:
            entry.unread += labels or [""]
            continue
        if shape["name"] != "rect":
            draft.repairs.add(Repair.ENCLOSED, entry.name)
        for label in labels or [""]:
            entry.add(label, box)


def _category_attribute(regions: list[_Region]) -> str:
    """VIA's attributes have whatever names their user gave them."""
    used = list(dict.fromkeys(key for region in regions for key, value in region.attributes.items() if value))
    usual = [key for name in _CATEGORY_KEYS for key in used if column_key(key) == name]
    if not usual and len(used) > 1:
        raise ValueError(f"any of the attributes {', '.join(used)} could be the category; rename one `class`")
    return (usual or used or [""])[0]


def _box(shape: dict[str, Any]) -> Box | None:
    def numbers(*keys: str) -> list[float]:
        return [number(shape[key]) for key in keys]

    match shape["name"].strip().lower():
        case "rect":
            return geometry.from_corner(*numbers("x", "y", "width", "height"))
        case "circle":
            return geometry.ellipse(*numbers("cx", "cy", "r", "r"))
        case "ellipse":
            x, y, across, down = numbers("cx", "cy", "rx", "ry")
            return geometry.ellipse(x, y, across, down, math.degrees(number(shape.get("theta", 0))))
        case "polygon" | "polyline":  # VIA calls a polygon that was left open a polyline.
            points = zip(shape["all_points_x"], shape["all_points_y"], strict=True)
            return geometry.around([number(value) for point in points for value in point])
    return None
