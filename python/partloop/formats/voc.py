"""Pascal VOC: an XML file a photo. Corners count from 1 and include the far edges."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from partloop.data.labels import LabelledPhoto
from partloop.formats import geometry
from partloop.formats.draft import Draft
from partloop.formats.locate import name_parts, stem_of
from partloop.formats.parsing import is_true, number, reading, size_of
from partloop.formats.repairs import Repair
from partloop.photos import is_photo_name

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def read(root: Element, path: Path, draft: Draft) -> None:
    with reading(path) as place:
        size = size_of(root.findtext("size/width", "").strip(), root.findtext("size/height", "").strip())
        stated = name_parts(root.findtext("filename", "").strip())[-1]
        # People rename a photo together with its XML file, and leave <filename> as it was.
        agrees = is_photo_name(stated) and stem_of(stated) == path.stem
        entry = draft.photo(stated if agrees else path.stem, path.parent, size=size)
        entry.label_file = path
        if not agrees:
            entry.name_is_stem, entry.alias = True, stated
        for index, item in enumerate(root.iterfind("object"), 1):
            place.at = f"object {index}"
            corners = item.find("bndbox")
            if corners is None:
                draft.repairs.add(Repair.NOT_A_BOX, entry.name)
                continue
            x1, y1, x2, y2 = geometry.around([number(corners.findtext(key)) for key in _CORNERS])
            # Equal corners are a stray click, and a 0 comes from a tool that counts from 0.
            if x1 < x2 and y1 < y2:
                x1, y1 = (round(max(value - 1, min(value, 0.0)), 9) for value in (x1, y1))
            name = item.findtext("name", "").strip()
            sure = number(item.findtext("probability") or 1)
            entry.add(name, (x1, y1, x2, y2), sure, is_true(item.findtext("difficult")))


def document(photo: LabelledPhoto, file_name: str) -> bytes:
    """In whole pixels, which is all that most VOC readers take."""

    def add(parent: Element, **children: object) -> None:
        for tag, value in children.items():
            SubElement(parent, tag).text = _NOT_XML.sub("\ufffd", str(value))

    assert photo.width and photo.height
    root = Element("annotation")
    add(root, folder="JPEGImages", filename=file_name)
    if credit := photo.credit:
        add(
            SubElement(root, "source"),
            url=credit.page,
            licence=credit.licence,
            licence_url=credit.licence_url,
        )
        add(SubElement(root, "owner"), name=credit.author)
    add(SubElement(root, "size"), width=photo.width, height=photo.height, depth=3)
    add(root, segmented=0)
    for annotation in photo.annotations:
        item = SubElement(root, "object")
        add(item, name=annotation.category, pose="Unspecified", truncated=0, difficult=int(annotation.ignore))
        if annotation.probability != 1:
            add(item, probability=round(annotation.probability, 4))
        x1, y1, x2, y2 = annotation.box
        (xmin, xmax), (ymin, ymax) = _span(x1, x2, photo.width), _span(y1, y2, photo.height)
        add(SubElement(item, "bndbox"), xmin=xmin, ymin=ymin, xmax=xmax, ymax=ymax)
    indent(root)
    return f"{tostring(root, encoding='unicode')}\n".encode()


def _span(start: float, end: float, limit: int) -> tuple[int, int]:
    """The first and last pixel, kept apart so that no reader takes a thin box for an empty one."""
    first = max(1, min(round(start) + 1, limit - 1))
    return first, max(round(end), first + 1)
