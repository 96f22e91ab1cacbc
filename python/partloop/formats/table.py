"""CSV files with one box a row: labels, or with a `worker` column, answers."""

from sys import intern

from partloop.data.boxes import Box
from partloop.data.labels import Credit
from partloop.formats.draft import UNNAMED, Draft
from partloop.formats.geometry import are_fractions
from partloop.formats.parsing import category_name, is_true, number, parse_json
from partloop.formats.repairs import Repair, Repairs
from partloop.formats.sheet import NO_VALUE, Sheet, as_text
from partloop.formats.submissions import Submission
from partloop.formats.subsets import one_split, split_named
from partloop.formats.table_rows import CLASS_ID, IGNORE, WORKER, box_rows, layout_of

_CREDIT_KEYS = [["author"], ["licence", "license"], ["licenceurl", "licenseurl"], ["page"]]


def _are_fractions(boxes: list[Box], sheet: Sheet) -> bool:
    fractions = are_fractions(boxes)
    if fractions and layout_of(sheet)[0][0] == "x":
        raise ValueError(
            "in fractions of the photo's size, x and y could be the box's centre, as in YOLO, or its corner; "
            "rename those columns cx and cy, or left and top"
        )
    return fractions


def read_submissions(sheet: Sheet, repairs: Repairs) -> list[Submission]:
    worker = sheet.column(*WORKER) or 0
    submissions: dict[tuple[str, str, str], Submission] = {}
    named = False
    for row in box_rows(sheet, repairs):
        who = category_name(as_text(row.cells[worker]))
        if not who:
            raise ValueError(f"this answer has no worker: the {sheet.titles[worker]} cell is empty")
        key = row.image, row.category, who
        if (submission := submissions.get(key)) is None:
            submission = submissions[key] = Submission(
                intern(row.image), intern(who), [], row.size, row.category
            )
        if row.box:
            submission.boxes.append((row.category, row.box))
        named = named or bool(row.category)
    found = list(submissions.values())
    if named and any(not submission.asked and not submission.boxes for submission in found):
        # "No object" with no category: each person looked for all of them at once.
        whole: dict[tuple[str, str], Submission] = {}
        for part in found:
            look = Submission(part.image, part.worker, size=part.size)
            whole.setdefault((part.image, part.worker), look).boxes += part.boxes
        found = list(whole.values())
    if _are_fractions([box for submission in found for _, box in submission.boxes], sheet):
        for submission in found:
            submission.fractions = True
    return found


def read(sheet: Sheet, draft: Draft) -> None:
    extra = {key: sheet.column(key) for key in ("checked", "disputed", "path", "categories", "modellabelled")}
    extra |= {"probability": sheet.column("probability"), "split": sheet.column("split", "subset", "set")}
    extra |= {"ignore": sheet.column(*IGNORE), "id": sheet.column(*CLASS_ID)}
    credit_columns = [sheet.column(*keys) for keys in _CREDIT_KEYS]
    columns = {key: column for key, column in extra.items() if column is not None}
    home, subset = sheet.path.parent, sheet.path.stem
    ids: dict[str, float] = {}
    entries, absent, all_absent = {}, dict[str, dict[str, float]](), set()
    for row in box_rows(sheet, draft.repairs):
        cell = {key: row.cells[column] for key, column in columns.items()}
        entry = entries[row.image] = draft.photo(row.image, home, subset, row.size)
        if split := cell.get("split"):
            entry.split = one_split(entry.split, split_named(split))
            if not entry.split and split.lower() not in NO_VALUE:
                draft.repairs.add(Repair.UNKNOWN_SPLIT, split)
        if cell.get("modellabelled"):
            entry.model_labelled |= is_true(cell["modellabelled"])
        probability = _probability(cell.get("probability", ""))
        if row.category:
            known = cell.get("id", "")
            ids.setdefault(row.category, int(known) if known.isdecimal() else float("inf"))
        if row.box:
            entry.add(row.category, row.box, probability, is_true(cell.get("ignore")))
        elif row.category and row.category.lower() not in NO_VALUE:
            absent.setdefault(row.image, {})[row.category] = probability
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
        if hint := as_text(cell.get("path", "")):
            if entry.path_hint not in ("", hint):
                raise ValueError(
                    f"{row.image} names both {entry.path_hint} and {hint}; give each its own name"
                )
            entry.path_hint = hint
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
    if _are_fractions([item.box for entry in entries.values() for item in entry.annotations], sheet):
        for entry in entries.values():
            entry.fractions = bool(entry.annotations)


def _probability(cell: str) -> float:
    if cell.lower() in NO_VALUE:
        return 1.0
    return number(cell[:-1]) / 100 if cell.endswith("%") else number(cell)
