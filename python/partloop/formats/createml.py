"""Apple's Create ML JSON: a list of photos, whose boxes have a centre and a size in pixels."""

from pathlib import Path
from typing import Any

from partloop.formats import geometry
from partloop.formats.draft import Draft
from partloop.formats.parsing import number, reading, text_of

_NAME_KEYS = ("image", "imagefilename", "imageFilename")
_BOXES_KEYS = ("annotations", "annotation")


def is_createml(item: dict[str, Any]) -> bool:
    return any(isinstance(item.get(key), str) for key in _NAME_KEYS) and any(
        isinstance(item.get(key), list) for key in _BOXES_KEYS
    )


def read(photos: list[Any], path: Path, draft: Draft) -> None:
    with reading(path) as place:
        for index, photo in enumerate(photos, 1):
            place.at = f"photo {index}"
            entry = draft.photo(_first(photo, _NAME_KEYS).strip(), path.parent, path.stem)
            for item in _first(photo, _BOXES_KEYS):
                sides = (number(item["coordinates"][key]) for key in ("x", "y", "width", "height"))
                entry.add(
                    text_of(item["label"]), geometry.from_centre(*sides), number(item.get("confidence", 1))
                )


def _first(photo: dict[str, Any], keys: tuple[str, ...]) -> Any:
    return photo[next((key for key in keys if key in photo), keys[0])]
