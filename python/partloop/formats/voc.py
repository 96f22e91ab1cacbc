"""Pascal VOC: an XML file a photo. Corners count from 1 and include the far edges."""

import os
import re
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from partloop.data.labels import LabelledPhoto
from partloop.formats import geometry
from partloop.formats.draft import Draft, Entry
from partloop.formats.locate import name_parts, stem_of
from partloop.formats.parsing import is_true, number, read_text, reading, size_of
from partloop.formats.repairs import Repair
from partloop.formats.subsets import one_split, split_named
from partloop.photos import is_photo_name

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def read(root: Element, path: Path, draft: Draft) -> None:
    with reading(path) as place:
        size = size_of(root.findtext("size/width", "").strip(), root.findtext("size/height", "").strip())
        size = size or size_of(*(root.findtext(f"imagesize/{tag}", "").strip() for tag in ("ncols", "nrows")))
        stated = name_parts(root.findtext("filename", "").strip())[-1]
        # People rename a photo together with its XML file, and leave <filename> as it was.
        agrees = is_photo_name(stated) and stem_of(stated) == path.stem
        entry = draft.photo(stated if agrees else path.stem, path.parent, size=size)
        entry.label_file = path
        entry.model_labelled = is_true(root.findtext("model_labelled"))
        if not agrees:
            entry.name_is_stem, entry.alias = True, stated
        for index, item in enumerate(root.iterfind("object"), 1):
            place.at = f"object {index}"
            if item.findtext("deleted", "").strip() != "1":
                _add(item, entry, draft)


def _add(item: Element, entry: Entry, draft: Draft) -> None:
    name = item.findtext("name", "").strip()
    outlined = False
    if (corners := item.find("bndbox")) is not None:
        x1, y1, x2, y2 = box = geometry.around([number(corners.findtext(key)) for key in _CORNERS])
        # Equal corners are a stray click, and a 0 comes from a tool that counts from 0.
        if x1 < x2 and y1 < y2:
            x1, y1 = (round(max(value - 1, min(value, 0.0)), 9) for value in (x1, y1))
            box = x1, y1, x2, y2
        for attribute in item.findall("attributes/attribute"):  # CVAT's
            if attribute.findtext("name") == "rotation" and (
                angle := number(attribute.findtext("value") or 0)
            ):
                box, outlined = geometry.rotated(box, angle), True
    elif points := item.findall("polygon/pt"):  # LabelMe's XML
        box = geometry.around([number(point.findtext(axis)) for point in points for axis in "xy"])
        outlined = item.findtext("type") != "bounding_box"
    else:
        entry.unread.append(name)
        return
    if outlined:
        draft.repairs.add(Repair.ENCLOSED, entry.name)
    entry.add(name, box, number(item.findtext("probability") or 1), is_true(item.findtext("difficult")))


def image_set(path: Path) -> list[Path]:
    """The label files that ImageSets/Main/train.txt lists, whether or not they exist."""
    stems = (re.sub(r"\s+(-1|0|1)$", "", line.strip()) for line in read_text(path).splitlines())
    annotations = Path(os.path.normpath(path.absolute())).parents[2] / "Annotations"
    return [annotations / f"{stem}.xml" for stem in stems if stem]


def is_image_set(path: Path) -> bool:
    return path.suffix.lower() == ".txt" and path.absolute().parent.parent.name == "ImageSets"


def apply_image_sets(lists: list[Path], draft: Draft) -> None:
    """Gives each photo the split that lists it, and notes those that are listed but have no label file."""
    entries = {os.path.abspath(entry.label_file or ""): entry for entry in draft.entries.values()}  # noqa: PTH100
    # trainval.txt lists the photos of val.txt too, and cat_train.txt those of train.txt.
    for path in lists:
        if path.parent.name != "Main" or "_" in path.stem or path.stem.lower() == "trainval":
            continue
        for file in image_set(path):
            if (entry := entries.get(str(file))) is None:
                draft.repairs.add(Repair.NO_LABEL_FILE, file.stem)
            else:
                entry.split = one_split(entry.split, split_named(path.stem))


def xml_text(value: object) -> str:
    """Without the characters that XML cannot hold."""
    return _NOT_XML.sub("\ufffd", str(value))


def document(photo: LabelledPhoto, file_name: str) -> bytes:
    """In whole pixels, which is all that most VOC readers take."""

    def add(parent: Element, **children: object) -> None:
        for tag, value in children.items():
            SubElement(parent, tag).text = xml_text(value)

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
    if photo.model_labelled:
        add(root, model_labelled=1)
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
