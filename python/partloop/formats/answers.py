"""Reading each worker's answers, from a file or from a table in memory, with one parser."""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from partloop.data.labels import Answer
from partloop.errors import PartloopError
from partloop.formats import geometry, label_studio, table_rows
from partloop.formats.locate import locate_photos, photo_folder
from partloop.formats.parsing import parse_json_values
from partloop.formats.recognise import is_json, label_text, open_sheet, sheet_submissions
from partloop.formats.repairs import Repairs, counted, some
from partloop.formats.sheet import MemorySheet, as_text, cell_text
from partloop.formats.submissions import Submission, as_answers
from partloop.photos import photo_size

log = logging.getLogger(__name__)
_NEEDED = "image, worker, x1, y1, x2, y2"


def read_answers(
    path: str | os.PathLike[str], *, images: str | os.PathLike[str] | None = None
) -> list[Answer]:
    """Reads an answers CSV, MTurk batch results or a Label Studio export, in order of arrival.

    The totals and what had to be mended are logged. `images` is the photos' folder, which is needed only if
    the boxes are fractions of an unstated size. Raises PartloopError for a file that holds no answer.
    """
    source, repairs = Path(path), Repairs()
    if not source.exists():
        raise PartloopError(f"{path} does not exist")
    if source.is_dir():
        raise PartloopError(f"{source} is a folder; name the file of answers")
    text = label_text(source)
    submissions = None
    if not is_json(text):
        submissions = sheet_submissions(open_sheet(text, source), repairs)
    elif (
        (tasks := parse_json_values(text, source))
        and isinstance(tasks[0], dict)
        and label_studio.is_task(tasks[0])
    ):
        submissions = label_studio.parse_tasks(tasks, repairs, source)
    if submissions is None:
        raise PartloopError(
            f"{source} does not say who gave each answer; give a CSV with a `worker` column, "
            "MTurk batch results or a Label Studio export"
        )
    _to_pixels([one for one in submissions if one.fractions], source, photo_folder(images))
    answers = as_answers(submissions, repairs)
    if not answers:
        raise PartloopError("; ".join([f"{source} holds no answer", *repairs.notes()]))
    for note in repairs.notes():
        log.warning("%s: %s", source.name, note)
    totals = (
        counted(len(answers), "answer"),
        counted(len({answer.worker for answer in answers}), "worker"),
        counted(len({answer.image for answer in answers}), "photo"),
        counted(sum(len(answer.boxes) for answer in answers), "box"),
    )
    log.info("Read %s: %s", source, ", ".join(totals))
    return answers


def answers_from_table(table: Any) -> tuple[list[Answer], dict[str, Any]]:
    """The answers in a list of dicts, a dict of columns or a DataFrame, and each photo's name as given.

    The columns are those of an answers CSV, and boxes keep their units. Raises PartloopError, naming the row.
    """
    columns, repairs = _columns(table), Repairs()
    if not columns:
        return [], {}
    sheet = MemorySheet(columns)
    if missing := table_rows.missing_columns(sheet.keys):
        raise PartloopError(f"the table lacks {', '.join(missing)}; it needs {_NEEDED}")
    if (submissions := sheet_submissions(sheet, repairs)) is None:
        raise PartloopError(f"the table's boxes need the columns {_NEEDED}")
    answers = as_answers(submissions, repairs)
    for note in repairs.notes():
        log.warning("%s", note)
    names = columns[sheet.titles[table_rows.image_column(sheet)]]
    return answers, {as_text(cell_text(name)): name for name in names}


def _columns(table: Any) -> dict[str, list[Any]]:
    if isinstance(table, str | bytes) or not (hasattr(table, "columns") or isinstance(table, Iterable)):
        raise PartloopError("merge takes rows, columns or a DataFrame; `partloop merge` takes a file")
    if hasattr(table, "columns") or isinstance(table, Mapping):
        titles = list(getattr(table, "columns", table))
        if len(set(titles)) < len(titles):
            raise PartloopError("the table has two columns of one name")
        columns = {str(title): list(table[title]) for title in titles}
        if len(set(map(len, columns.values()))) > 1:
            raise PartloopError("the table's columns differ in length")
        return columns
    rows = list(table)
    for row in rows:
        if not isinstance(row, Mapping):
            raise PartloopError(f"each row must be a dict with the keys {_NEEDED}, not {row!r}")
    titles = list(dict.fromkeys(title for row in rows for title in row))
    return {str(title): [row.get(title) for row in rows] for title in titles}


def _to_pixels(submissions: Sequence[Submission], source: Path, images: Path | None) -> None:
    names = list(dict.fromkeys(one.image for one in submissions if one.boxes and not one.size))
    paths = dict(zip(names, locate_photos(names, source, images), strict=True))
    if missing := [name for name, path in paths.items() if path is None]:
        raise PartloopError(
            f"boxes in {source} are fractions of the photo's size; put the photos beside it ({some(missing)})"
        )
    sizes = {name: photo_size(path) for name, path in paths.items() if path}
    for one in submissions:
        if size := one.size or sizes.get(one.image):
            one.boxes = [(category, geometry.scaled(box, *size)) for category, box in one.boxes]
            one.size = size
