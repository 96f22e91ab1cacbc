"""Visual Genome's objects.json: a list of images, each with its objects. A photo is IMAGE_ID.jpg."""

from pathlib import Path
from typing import Any

from partloop.formats.draft import Draft
from partloop.formats.geometry import from_corner
from partloop.formats.parsing import identifier, number, reading
from partloop.formats.repairs import Repair


def is_objects(item: dict[str, Any]) -> bool:
    return "objects" in item and ("image_id" in item or "id" in item)


def read(images: list[Any], path: Path, draft: Draft) -> None:
    """An object with several names takes the first; one with none is left out."""
    with reading(path) as place:
        for index, image in enumerate(images, 1):
            place.at = f"image {index}"
            name = identifier(image["id"] if "image_id" not in image else image["image_id"])
            entry = draft.photo(f"{name}.jpg", path.parent)
            # The download keeps the photos in two folders.
            hints = (f"{folder}/{entry.name}" for folder in ("VG_100K", "VG_100K_2"))
            entry.path_hint = next((hint for hint in hints if (path.parent / hint).is_file()), "")
            for item in image["objects"]:
                box = from_corner(*(number(item[key]) for key in "xywh"))
                names = item["name"] if "name" in item and "names" not in item else item["names"]
                first = names if isinstance(names, str) else next(iter(names), "")
                if first.strip():
                    entry.add(first, box)
                else:
                    draft.repairs.add(Repair.NO_NAME, entry.name)
