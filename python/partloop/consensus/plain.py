"""Merging a plain table of answers, for use without a project or a detector."""

import logging
import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from partloop.consensus.merging import merge_table
from partloop.consensus.results import Verdict, WorkerRecord
from partloop.data.boxes import Box
from partloop.data.labels import Answer, Key
from partloop.errors import PartloopError

log = logging.getLogger(__name__)
CORNERS = ("x1", "y1", "x2", "y2")
_NEEDED = ("image", "worker", *CORNERS)
_COLUMNS = (*_NEEDED, "category", "width", "height")
Row = Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class Merged:
    labels: list[dict[str, Any]]
    """Rows of image, category, x1, y1, x2, y2 and probability. The corners are None for "no object"."""
    workers: dict[str, WorkerRecord]
    verdicts: dict[Key, Verdict]


def merge(
    table: Iterable[Row] | Mapping[str, Iterable[Any]] | Any,
    method: str = "auto",
    *,
    trusted: Collection[str] = (),
    min_tasks: int = 0,
) -> Merged:
    """Merge workers' boxes. `table` is a list of dicts, a dict of columns or a DataFrame.

    Its columns are image, worker, x1, y1, x2 and y2, and optionally category, width and height. A row with
    no corners means "no object". The answers of `trusted` workers are taken as the truth.
    """
    images: dict[str, Any] = {}
    answers = _answers(_rows(table), images)
    trusted = {trusted} if isinstance(trusted, str) else set(map(str, trusted))
    consensus = merge_table(answers, method, trusted, min_tasks)
    labels = []
    for (image, category), verdict in consensus.verdicts.items():
        found: list[tuple[float | None, ...]] = [(*item.box, item.probability) for item in verdict.objects]
        for values in found or [(None, None, None, None, 1 - verdict.presence)]:
            cells = dict(zip((*CORNERS, "probability"), values, strict=True))
            labels.append({"image": images[image], "category": category, **cells})
    return Merged(labels, consensus.workers, consensus.verdicts)


def _rows(table: Any) -> Iterator[Row]:
    if isinstance(table, str | bytes) or not (hasattr(table, "columns") or isinstance(table, Iterable)):
        raise PartloopError("merge takes rows, columns or a DataFrame; `partloop merge` takes a file")
    if hasattr(table, "columns") or isinstance(table, Mapping):
        titles = _titles(tuple(getattr(table, "columns", table)))
        columns = {name: list(table[title]) for name, title in titles.items()}
        if len(set(map(len, columns.values()))) > 1:
            raise PartloopError("the table's columns differ in length")
        yield from (dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True))
        return
    for row in table:
        if not isinstance(row, Mapping):
            raise PartloopError(f"each row must be a dict with the keys {', '.join(_NEEDED)}, not {row!r}")
        yield {name: row[title] for name, title in _titles(tuple(row)).items()}


@lru_cache(maxsize=16)
def _titles(present: tuple[Any, ...]) -> dict[str, Any]:
    """How the table spells each column that is read."""
    titles = {}
    for title in present:
        if (name := str(title).strip().lower()) in titles:
            raise PartloopError(f"the table has two columns named {name}")
        if name in _COLUMNS:
            titles[name] = title
    if missing := [name for name in _NEEDED if name not in titles]:
        raise PartloopError(f"the table lacks {', '.join(missing)}; it needs {', '.join(_NEEDED)}")
    return titles


def _answers(rows: Iterable[Row], images: dict[str, Any]) -> list[Answer]:
    """Fills `images` with each photo's name as the table has it, which may be a number."""
    boxes: dict[tuple[str, str, str], dict[Box, None]] = {}
    sizes, flat = {}, 0
    for number, row in enumerate(rows):
        if _is_blank(row["image"]) or _is_blank(row["worker"]):
            raise PartloopError(f"row {number} (counting from 0) has no image or no worker")
        image, category = str(row["image"]), row.get("category")
        images[image] = row["image"]
        corners = _numbers(row, CORNERS, number)
        size = _numbers(row, ("width", "height"), number) if "width" in row and "height" in row else []
        if size and min(size) >= 1:
            sizes[image] = round(size[0]), round(size[1])
        if corners and (corners[0] == corners[2] or corners[1] == corners[3]):
            flat += 1
            continue
        drawn = boxes.setdefault(
            (image, "" if _is_blank(category) else str(category), str(row["worker"])), {}
        )
        if corners:
            (x1, x2), (y1, y2) = sorted(corners[::2]), sorted(corners[1::2])
            drawn[x1, y1, x2, y2] = None
    if flat:
        log.warning("boxes with no area, left out: %d", flat)
    named = any(category for _, category, _ in boxes)
    if named and any(not category and not drawn for (_, category, _), drawn in boxes.items()):
        # "No object" with no category: each person looked for all of them at once.
        offered = dict.fromkeys(category for (_, category, _), drawn in boxes.items() if category or drawn)
        looks = dict.fromkeys((image, worker) for image, _, worker in boxes)
        keys = ((image, category, worker) for image, worker in looks for category in offered)
        boxes = {key: boxes.get(key, {}) for key in keys}
    return [Answer(*key, tuple(drawn), sizes.get(key[0])) for key, drawn in boxes.items()]


def _numbers(row: Row, names: tuple[str, ...], number: int) -> list[float]:
    cells: list[Any] = list(map(row.get, names))
    try:
        values = list(map(float, cells))
        if math.isfinite(sum(values)):
            return values
    except (TypeError, ValueError):
        pass
    if not all(map(_is_blank, cells)):
        raise PartloopError(
            f"row {number} (counting from 0) has {cells} for {', '.join(names)}; give all as numbers, or none"
        )
    return []


def _is_blank(cell: object) -> bool:
    """None, an empty text, or one of the missing values of NumPy and pandas."""
    return cell is None or str(cell).strip() in ("", "<NA>") or cell != cell
