"""Merging a plain table of answers, for use without a project or a detector."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from partloop.consensus.merging import merge_table
from partloop.consensus.results import Verdict, WorkerRecord
from partloop.data.labels import Key

CORNERS = ("x1", "y1", "x2", "y2")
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
    """Merges workers' boxes into one label for each photo and category.

    table: a list of dicts, a dict of columns or a DataFrame. Its columns are those of an answers CSV: image,
        worker, x1, y1, x2 and y2, and optionally category, width and height. No corners mean "no object".
    method: one of `METHODS`.
    trusted: workers whose answers are taken as the truth.
    min_tasks: leave out workers with fewer answers.

    Raises PartloopError for a table or a choice that cannot be used, naming the row or the value.
    """
    from partloop.formats.answers import answers_from_table

    answers, images = answers_from_table(table)
    trusted = {trusted} if isinstance(trusted, str) else set(map(str, trusted))
    consensus = merge_table(answers, method, trusted, min_tasks)
    labels = []
    for (image, category), verdict in consensus.verdicts.items():
        found: list[tuple[float | None, ...]] = [(*item.box, item.probability) for item in verdict.objects]
        for values in found or [(None, None, None, None, 1 - verdict.presence)]:
            cells = dict(zip((*CORNERS, "probability"), values, strict=True))
            labels.append({"image": images[image], "category": category, **cells})
    return Merged(labels, consensus.workers, consensus.verdicts)
