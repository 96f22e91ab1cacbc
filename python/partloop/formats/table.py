"""CSV files with one box a row: labels, or with a `worker` column, answers."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from partloop.boxes import Box
from partloop.formats import geometry
from partloop.formats.draft import UNNAMED, Draft
from partloop.formats.parsing import is_true, number, parse_json
from partloop.formats.repairs import Repair, Repairs
from partloop.formats.sheet import NO_VALUE, Sheet, as_text
from partloop.formats.verdicts import Verdict
from partloop.labels import Credit
from partloop.photos import is_photo_name


def _keys(text: str) -> list[str]:
    return text.split()


_IMAGE = _keys(
    "image filename imagename file imagefile imagefilename imagepath filepath photo img imgname imgpath "
    "picture imageurl path imageid imgid frame url"
)
_CATEGORY = _keys("category class label classname categoryname labelname classlabel labels object dish")
_CLASS_ID = _keys("classid categoryid labelid")
_WORKER = _keys("worker workerid annotator annotatorid labeler labeller rater user userid")
_IGNORE = _keys("ignore difficult iscrowd isgroupof")
_CORNERS = [
    "x1 y1 x2 y2", "xmin ymin xmax ymax", "minx miny maxx maxy", "left top right bottom", "xtl ytl xbr ybr",
    "x0 y0 x1 y1",
]  # fmt: skip
_SIDES = ["w h", "boxwidth boxheight", "bboxwidth bboxheight", "bboxw bboxh", "width height"]
_TOP_LEFT = ["x y", "left top", "xmin ymin", "x1 y1", "bboxx bboxy", "boxx boxy", "bboxleft bboxtop"]
_CENTRE = ["cx cy", "xc yc", "xcenter ycenter", "centerx centery", "xcentre ycentre", "centrex centrey"]
_LAYOUTS: list[tuple[list[str], Callable[[float, float, float, float], Box]]] = [
    *((_keys(corners), lambda x1, y1, x2, y2: (x1, y1, x2, y2)) for corners in _CORNERS),
    *((_keys(f"{start} {sides}"), geometry.from_corner) for start in _TOP_LEFT for sides in _SIDES),
    *((_keys(f"{start} {sides}"), geometry.from_centre) for start in _CENTRE for sides in _SIDES),
]
_FOOTER = re.compile(r"#|((grand |sub)?totals?|sum|count|source|notes?)(:|$)|(exported|generated) ", re.I)
_CREDIT_KEYS = [["author"], ["licence", "license"], ["licenceurl", "licenseurl"], ["page"]]


def is_header(keys: list[str]) -> bool:
    present = set(keys)
    return not present.isdisjoint(_IMAGE) and any(present.issuperset(columns) for columns, _ in _LAYOUTS)


def has_workers(sheet: Sheet) -> bool:
    return sheet.column(*_WORKER) is not None


class _Row(NamedTuple):
    image: str
    category: str
    box: Box | None
    size: tuple[int, int] | None
    cells: list[str]


def _rows(sheet: Sheet, repairs: Repairs) -> Iterator[_Row]:
    keys, to_box = next(layout for layout in _LAYOUTS if set(sheet.keys).issuperset(layout[0]))
    corners = [sheet.column(key) or 0 for key in keys]
    image, category = sheet.column(*_IMAGE) or 0, sheet.column(*_CATEGORY, "name", *_CLASS_ID)
    plain = ("width", "height") if "width" not in keys else ("", "")
    width = sheet.column("imagewidth", "imgwidth", "photowidth", *filter(None, plain[:1]))
    height = sheet.column("imageheight", "imgheight", "photoheight", *filter(None, plain[1:]))
    sheet.learn_decimal_mark(corners)
    # A file with class ids was written by a program, which means what it spells.
    spelling = _Spelling(repairs) if sheet.column(*_CLASS_ID) is None else as_text
    for cells in sheet.rows():
        name, values = as_text(cells[image]), [cells[column] for column in corners]
        blank = [value.lower() in NO_VALUE for value in values]
        if all(blank) and (not name or _FOOTER.match(cells[0])) and not is_photo_name(name):
            repairs.add(Repair.NOT_DATA, f"line {sheet.line}")
            continue
        if not name:
            raise ValueError(f"the {sheet.titles[image]} cell is empty; every row needs its photo's name")
        if "\n" in name and name.count(sheet.separator) > 3:
            raise ValueError("a quotation mark above this line is never closed")
        if any(blank) and not all(blank):
            raise ValueError(
                f"{sheet.titles[corners[blank.index(True)]]} has no value; give all four numbers, "
                "or none for a photo with no object"
            )
        box = None if blank[0] else to_box(*map(sheet.number, values))
        size = None if width is None or height is None else sheet.size(cells[width], cells[height])
        yield _Row(name, "" if category is None else spelling(cells[category]), box, size, cells)


class _Spelling:
    """Reads `Pizza` and `pizza` as one category. Single letters keep their case, which is their meaning."""

    def __init__(self, repairs: Repairs) -> None:
        self._repairs = repairs
        self._first: dict[str, str] = {}
        self._known: dict[str, str] = {}

    def __call__(self, cell: str) -> str:
        if cell not in self._known:
            name = as_text(cell)
            self._known[cell] = self._first.setdefault(name.casefold() if len(name) > 1 else name, name)
            if self._known[cell] != name:
                self._repairs.add(Repair.RESPELT, name)
        return self._known[cell]


def _are_fractions(boxes: list[Box]) -> bool:
    return bool(boxes) and all(max(box) <= 1.01 for box in boxes) and any(box[2] % 1 for box in boxes)


def read_verdicts(sheet: Sheet, repairs: Repairs) -> list[Verdict]:
    worker = sheet.column(*_WORKER) or 0
    verdicts: dict[tuple[str, str, str], Verdict] = {}
    named = False
    for row in _rows(sheet, repairs):
        who = as_text(row.cells[worker])
        if not who:
            raise ValueError(f"the {sheet.titles[worker]} cell is empty; every answer needs its worker")
        key = row.image, row.category, who
        if key not in verdicts:
            verdicts[key] = Verdict(row.image, who, size=row.size, asked=row.category)
        if row.box:
            verdicts[key].boxes.append((row.category, row.box))
        named = named or bool(row.category)
    found = list(verdicts.values())
    if named and any(not verdict.asked and not verdict.boxes for verdict in found):
        # "No object" with no category: each person looked for all of them at once.
        whole: dict[tuple[str, str], Verdict] = {}
        for part in found:
            look = Verdict(part.image, part.worker, size=part.size)
            whole.setdefault((part.image, part.worker), look).boxes += part.boxes
        found = list(whole.values())
    if _are_fractions([box for verdict in found for _, box in verdict.boxes]):
        for verdict in found:
            verdict.fractions = True
    return found


def read(sheet: Sheet, draft: Draft) -> None:
    extra = {key: sheet.column(key) for key in ("probability", "checked", "disputed", "path", "categories")}
    extra |= {"ignore": sheet.column(*_IGNORE), "id": sheet.column(*_CLASS_ID)}
    credit_columns = [sheet.column(*keys) for keys in _CREDIT_KEYS]
    columns = {key: column for key, column in extra.items() if column is not None}
    home, split = sheet.path.parent, sheet.path.stem
    ids: dict[str, float] = {}
    entries, absent, all_absent = {}, dict[str, dict[str, float]](), set()
    for row in _rows(sheet, draft.repairs):
        cell = {key: row.cells[column] for key, column in columns.items()}
        entry = entries[row.image] = draft.photo(row.image, home, split, row.size)
        sure = _probability(cell.get("probability", ""))
        if row.category:
            known = cell.get("id", "")
            ids.setdefault(row.category, int(known) if known.isdecimal() else float("inf"))
        if row.box:
            entry.add(row.category, row.box, sure, is_true(cell.get("ignore")))
        elif row.category and row.category.lower() not in NO_VALUE:
            absent.setdefault(row.image, {})[row.category] = sure
        else:
            all_absent.add(row.image)
        where = f"{sheet.path}, line {sheet.line}"
        if cell.get("checked", "").startswith("{"):
            entry.checked = {name: number(p) for name, p in parse_json(cell["checked"], where).items()}
        if cell.get("disputed", "").startswith("["):
            for category, x1, y1, x2, y2, chance in parse_json(cell["disputed"], where):
                entry.add(
                    str(category), (number(x1), number(y1), number(x2), number(y2)), number(chance), True
                )
        if cell.get("categories", "").startswith('["'):
            draft.declare([str(name) for name in parse_json(cell["categories"], where)])
        entry.path_hint = entry.path_hint or as_text(cell.get("path", ""))
        credit = ["" if column is None else as_text(row.cells[column]) for column in credit_columns]
        if any(credit):
            entry.credit = Credit(*credit)
    boxed = {annotation.category for entry in entries.values() for annotation in entry.annotations}
    names = [
        name for name in sorted(ids, key=ids.__getitem__) if name in boxed or name.lower() not in NO_VALUE
    ]
    draft.declare(names if names or draft.categories else [UNNAMED])
    everything = dict.fromkeys(draft.categories, 1.0)
    for image, looked_for in absent.items():
        entry = entries[image]
        # "No pizza here" says nothing of sushi.
        checked = {annotation.category: 1.0 for annotation in entry.annotations} | looked_for
        if entry.checked is None and image not in all_absent and checked != everything:
            entry.checked = checked
    if _are_fractions([annotation.box for entry in entries.values() for annotation in entry.annotations]):
        for entry in entries.values():
            entry.fractions = bool(entry.annotations)


def _probability(cell: str) -> float:
    if cell.lower() in NO_VALUE:
        return 1.0
    return number(cell[:-1]) / 100 if cell.endswith("%") else number(cell)
