"""LabelMe and X-AnyLabeling: a JSON file a photo, which may embed the photo."""

import base64
import math
from collections import defaultdict
from pathlib import Path
from typing import Any

from partloop.formats import archive, geometry
from partloop.formats.draft import Draft
from partloop.formats.locate import name_parts, stem_of
from partloop.formats.names import safe_name
from partloop.formats.parsing import is_true, number, parse_json, read_text, reading, size_of
from partloop.formats.repairs import Repair

_ENCLOSING = ("rectangle", "polygon", "rotation", "oriented_rectangle", "quadrilateral", "cuboid", "mask")


def is_labelme(item: dict[str, Any]) -> bool:
    return "shapes" in item and "imagePath" in item


def read(documents: list[Any], path: Path, draft: Draft) -> None:
    """Polygons with one label and one `group_id` are the visible pieces of one object."""
    with reading(path) as place:
        (document,) = documents
        stated = str(document["imagePath"] or "").replace("\\", "/")
        file_name = name_parts(stated)[-1]
        size = size_of(document.get("imageWidth"), document.get("imageHeight"))
        # People rename a photo together with its JSON file, and leave imagePath as it was.
        agrees = stem_of(file_name) == path.stem
        entry = draft.photo(file_name if agrees else path.stem, path.parent, size=size)
        entry.label_file = path
        if agrees:
            entry.path_hint = "" if stated == file_name else stated
        else:
            entry.name_is_stem, entry.alias = True, stated
        if document.get("imageData"):
            entry.embedded = lambda: _embedded_photo(path, file_name)
        pieces: dict[tuple[str, str], list[float]] = defaultdict(list)
        for index, shape in enumerate(document["shapes"], 1):
            place.at = f"shape {index}"
            label, kind = (
                str(shape.get("label") or ""),
                (shape.get("shape_type") or "polygon").strip().lower(),
            )
            points = [number(value) for x, y in shape["points"] for value in (x, y)]
            if kind == "circle":
                radius = math.dist(points[:2], points[2:])
                box = geometry.from_centre(points[0], points[1], 2 * radius, 2 * radius)
            elif kind in _ENCLOSING and points:
                box = geometry.around(points)
            else:
                entry.unread.append(label)
                continue
            if kind != "rectangle":
                draft.repairs.add(Repair.ENCLOSED, entry.name)
            if kind == "polygon" and shape.get("group_id") is not None:
                pieces[label, str(shape["group_id"])] += box
                continue
            flags = shape.get("flags") or {}
            ignore = label == "__ignore__" or is_true(shape.get("difficult") or flags.get("difficult"))
            entry.add(label, box, 1.0 if shape.get("score") is None else number(shape["score"]), ignore)
        for (label, _), corners in pieces.items():
            entry.add(label, geometry.around(corners))


def _embedded_photo(path: Path, file_name: str) -> Path:
    """The file is read again, so that a folder's photos are never all in memory."""
    with reading(path):
        content = base64.b64decode(parse_json(read_text(path), path)["imageData"])
    return archive.store_photo(content, safe_name(file_name or f"{path.stem}.jpg"))
