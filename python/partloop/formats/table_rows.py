"""Finding the photo, the category and the box among a table's columns."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from itertools import islice
from operator import itemgetter
from typing import NamedTuple

from partloop.data.boxes import Box
from partloop.formats import geometry
from partloop.formats.locate import name_parts
from partloop.formats.parsing import category_name, number
from partloop.formats.repairs import Repair, Repairs
from partloop.formats.sheet import NO_VALUE, Sheet, as_text
from partloop.photos import is_photo_name


def _keys(text: str) -> list[str]:
    return text.split()


_IMAGE = _keys(
    "image filename imagename file imagefile imagefilename imagepath filepath photo img imgname imgpath "
    "picture imageurl path imageid imgid frame url"
)
_CATEGORY = _keys("category class label classname categoryname labelname classlabel labels object dish")
CLASS_ID = _keys("classid categoryid labelid")
WORKER = _keys("worker workerid annotator annotatorid labeler labeller rater user userid")
IGNORE = _keys("ignore difficult iscrowd isgroupof")
_CORNERS = [
    "x1 y1 x2 y2", "xmin ymin xmax ymax", "minx miny maxx maxy", "left top right bottom", "xtl ytl xbr ybr",
    "x0 y0 x1 y1",
]  # fmt: skip
_SIDES = ["w h", "boxwidth boxheight", "bboxwidth bboxheight", "bboxw bboxh", "width height"]
_TOP_LEFT = ["x y", "left top", "xmin ymin", "x1 y1", "bboxx bboxy", "boxx boxy", "bboxleft bboxtop"]
_CENTRE = ["cx cy", "xc yc", "xcenter ycenter", "centerx centery", "xcentre ycentre", "centrex centrey"]
Layout = tuple[list[str], Callable[[float, float, float, float], Box]]
"""Four columns, and how their values make a box."""
_LAYOUTS: list[Layout] = [
    *((_keys(corners), lambda x1, y1, x2, y2: (x1, y1, x2, y2)) for corners in _CORNERS),
    *((_keys(f"{start} {sides}"), geometry.from_corner) for start in _TOP_LEFT for sides in _SIDES),
    *((_keys(f"{start} {sides}"), geometry.from_centre) for start in _CENTRE for sides in _SIDES),
]
_FOOTER = re.compile(r"# |```|(source|notes?):|(exported|generated) |\(\d+ rows?", re.IGNORECASE)
_TOTAL = re.compile(r"((grand |sub)?totals?|sum):?", re.IGNORECASE)
_RETINANET_ROW = re.compile(r"([^,]+),(?:([\d.]+),([\d.]+),([\d.]+),([\d.]+),[^,]*[^,\d.][^,]*|,,,,)")


def is_header(keys: list[str]) -> bool:
    present = set(keys)
    # With x3, the columns are the four corners of a shape.
    return (
        "x3" not in present
        and not present.isdisjoint(_IMAGE)
        and any(present.issuperset(columns) for columns, _ in _LAYOUTS)
    )


def missing_columns(keys: list[str]) -> list[str]:
    """What a table of answers lacks, by the usual names."""
    present = set(keys)
    missing = [names[0] for names in (_IMAGE, WORKER) if present.isdisjoint(names)]
    if not any(present.issuperset(columns) for columns, _ in _LAYOUTS):
        missing += (key for key in _LAYOUTS[0][0] if key not in present)
    return missing


def image_column(sheet: Sheet) -> int:
    return sheet.column(*_IMAGE) or 0


def is_retinanet(text: str) -> bool:
    """Whether this is RetinaNet's CSV, which has no header. Rows of left, top, width and height are not."""
    for line in filter(None, map(str.strip, text.splitlines())):
        row = len(line) < 5000 and _RETINANET_ROW.fullmatch(line)
        if not row or not is_photo_name(name_parts(row[1])[-1]):
            return False
        if row[2] and not (number(row[2]) <= number(row[4]) and number(row[3]) <= number(row[5])):
            return False
    return bool(text.strip())


def has_workers(sheet: Sheet) -> bool:
    return sheet.column(*WORKER) is not None


class Row(NamedTuple):
    image: str
    category: str
    box: Box | None
    size: tuple[int, int] | None
    cells: list[str]


def layout_of(sheet: Sheet) -> Layout:
    return next(layout for layout in _LAYOUTS if set(sheet.keys).issuperset(layout[0]))


def box_rows(sheet: Sheet, repairs: Repairs) -> Iterator[Row]:
    keys, to_box = layout_of(sheet)
    corners = [sheet.column(key) or 0 for key in keys]
    image, category = image_column(sheet), sheet.column(*_CATEGORY, "name", *CLASS_ID)
    width = sheet.column("imagewidth", "imgwidth", "photowidth")
    height = sheet.column("imageheight", "imgheight", "photoheight")
    if width is None and "width" not in keys and not _repeats_box_sides(sheet, corners):
        width, height = sheet.column("width"), sheet.column("height")
    sheet.learn_decimal_mark(corners)
    # A file with class ids was written by a program, which means what it spells.
    spelling = (
        _Spelling(repairs) if sheet.column(*CLASS_ID) is None else lambda cell: category_name(as_text(cell))
    )
    box_cells = itemgetter(*corners)
    last_cell, name = None, ""
    for cells in sheet.rows():
        texts = box_cells(cells)
        values = sheet.plain_numbers(texts) if texts[0] else None
        blank = [] if values else [text.lower() in NO_VALUE for text in texts]
        # Most rows are one more box on the photo of the row above, whose name has been checked.
        if blank or cells[image] != last_cell:
            last_cell, name = None, as_text(cells[image])
            remark = blank and all(blank) and (not name or _FOOTER.match(cells[0]))
            if (remark and not is_photo_name(name)) or _TOTAL.fullmatch(name or cells[0]):
                repairs.add(Repair.NOT_DATA, f"line {sheet.line}")
                continue
            if not name:
                raise ValueError(f"the {sheet.titles[image]} cell is empty; every row needs its photo's name")
            last_cell = cells[image]
        if not values and not all(blank):
            if any(blank):
                raise ValueError(
                    f"{sheet.titles[corners[blank.index(True)]]} has no value; give all four numbers, "
                    "or none for a photo with no object"
                )
            values = list(map(sheet.number, texts))
        box = to_box(*values) if values else None
        size = None if width is None or height is None else sheet.size(cells[width], cells[height])
        yield Row(name, "" if category is None else spelling(cells[category]), box, size, cells)


def _repeats_box_sides(sheet: Sheet, corners: list[int]) -> bool:
    """Whether `width` and `height`, beside four corners, are the box's and not the photo's."""
    width, height = sheet.column("width"), sheet.column("height")
    if width is None or height is None:
        return False
    inset = False
    for cells in islice(sheet.rows(), 1000):
        try:
            x1, y1, x2, y2, across, down = (number(cells[column]) for column in (*corners, width, height))
        except ValueError:
            continue
        if max(abs(abs(x2 - x1) - across), abs(abs(y2 - y1) - down)) > 1:
            return False
        inset = inset or max(min(x1, x2), min(y1, y2)) > 1
    return inset


class _Spelling:
    """Reads `Pizza` and `pizza` as one category. Single letters keep their case, which is their meaning."""

    def __init__(self, repairs: Repairs) -> None:
        self._repairs = repairs
        self._first: dict[str, str] = {}
        self._known: dict[str, str] = {}

    def __call__(self, cell: str) -> str:
        if cell not in self._known:
            name = category_name(as_text(cell))
            folded = unicodedata.normalize("NFKC", name).casefold().removesuffix(".")
            self._known[cell] = self._first.setdefault(folded if len(folded) > 1 else name, name)
            if self._known[cell] != name:
                self._repairs.add(Repair.RESPELT, name)
        return self._known[cell]
