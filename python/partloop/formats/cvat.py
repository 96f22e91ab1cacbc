"""CVAT XML 1.1, for images and for video."""

from pathlib import Path
from xml.etree.ElementTree import Element

from partloop.formats import geometry
from partloop.formats.draft import Draft, Entry
from partloop.formats.parsing import is_true, number, reading, size_of
from partloop.formats.repairs import Repair


def read(root: Element, path: Path, draft: Draft) -> None:
    with reading(path) as place:
        labels = root.iterfind("meta/*/labels/label")
        draft.declare([label.findtext("name", "") for label in labels if label.findtext("type") != "tag"])
        home = path.parent
        for image in root.iterfind("image"):
            place.at = f"image {image.get('name') or image.get('id')}"
            size = size_of(image.get("width"), image.get("height"))
            entry = draft.photo(image.attrib["name"], home, image.get("subset", ""), size)
            for shape in image:
                _add(shape, shape.get("label", ""), entry, draft)
        size = size_of(root.findtext(".//original_size/width"), root.findtext(".//original_size/height"))
        for track in root.iterfind("track"):
            place.at = f"track {track.get('id')}"
            for shape in track:
                if not is_true(shape.get("outside")):
                    entry = draft.photo(f"frame_{int(shape.attrib['frame']):06}", home, size=size)
                    entry.name_is_stem = True
                    _add(shape, track.get("label", ""), entry, draft)


def _add(shape: Element, label: str, entry: Entry, draft: Draft) -> None:
    def numbers(*keys: str) -> list[float]:
        return [number(shape.attrib[key]) for key in keys]

    if shape.tag == "box":
        box = geometry.around(numbers("xtl", "ytl", "xbr", "ybr"))
    elif shape.tag == "polygon":
        box = geometry.around(
            [number(value) for value in shape.attrib["points"].replace(";", ",").split(",")]
        )
    elif shape.tag == "ellipse":
        x, y, half_width, half_height = numbers("cx", "cy", "rx", "ry")
        box = geometry.from_centre(x, y, 2 * half_width, 2 * half_height)
    elif shape.tag == "mask":
        box = geometry.from_corner(*numbers("left", "top", "width", "height"))
    else:
        if shape.tag != "tag":
            draft.repairs.add(Repair.NOT_A_BOX, entry.name)
        return
    if angle := number(shape.get("rotation") or 0):
        box = geometry.rotated(box, angle)
    if angle or shape.tag != "box":
        draft.repairs.add(Repair.ENCLOSED, entry.name)
    flags = (
        item.text for item in shape if item.get("name") in ("difficult", "iscrowd", "is_crowd", "ignore")
    )
    entry.add(label, box, ignore=any(map(is_true, flags)))
