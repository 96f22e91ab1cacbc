"""Photos as the page gets them, and the owner's edits as they come back."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from pydantic import Field

from partloop.crowd.submissions import Conflict, Refusal, Submission
from partloop.data.boxes import Box
from partloop.data.findings import Fault, Finding
from partloop.data.tasks import OWNER, Kind, Question, Response, Task
from partloop.project.photo_index import PhotoRow
from partloop.web.owner.workspace import Workspace


class Edit(Submission):
    task: str = ""
    checked: tuple[str, ...] = Field(min_length=1)
    """The categories of which, the owner says, every object has a box."""

    def review(self, image: str, size: tuple[int, int], serial: int, known: Collection[str]) -> Response:
        """Raises Refusal if it does not fit the photo or the project."""
        if self.boxes is None or not set(self.checked) <= set(known):
            raise Refusal("The project's categories have changed. Please reload the page.")
        task = Task(Kind.REVIEW, tuple(Question(image, name) for name in dict.fromkeys(self.checked)), serial)
        return replace(self.response(task, OWNER, lambda _: size), bought=False)


def tile(row: PhotoRow) -> dict[str, Any]:
    labels = row.labels
    return {
        "number": row.number,
        "name": row.photo.name,
        "file": row.photo.file,
        "size": (row.photo.width, row.photo.height),
        **_boxes({name: label.boxes for name, label in labels.items()}),
        "doubt": max((label.doubt for label in labels.values()), default=0),
        "by_model": any(label.by_model for label in labels.values()),
        "faults": len(row.findings),
        "skipped_by": row.skipped_by,
        "revision": row.revision,
    }


def details(workspace: Workspace, row: PhotoRow) -> dict[str, Any]:
    """With each person's answer, and the boxes of a detector that did not train on the photo."""
    answers: dict[str, dict[str, Sequence[Box]]] = {}
    for answer in row.answers:
        if not answer.unboxed:
            answers.setdefault(answer.worker, {})[answer.category] = answer.boxes
    predictions, name = workspace.index.opinions.predictions, row.photo.name
    detected = {
        category: [one.box for one in predictions[name, category] if one.margin > 0]
        for category in workspace.categories
        if (name, category) in predictions
    }
    return tile(row) | {
        "answers": [{"worker": worker, **_boxes(boxes)} for worker, boxes in answers.items()],
        "detected": _boxes(detected) if detected else None,
        "findings": list(map(_finding, row.findings)),
        "credit": row.photo.credit and asdict(row.photo.credit),
    }


def _finding(finding: Finding) -> dict[str, Any]:
    """Accepting it takes away the box `wrong` and adds the box `right`. Either may be None."""
    labelled = {"category": finding.category, "at": finding.box}
    right = finding.fix and {"category": finding.fix.category, "at": finding.fix.box}
    return {
        "title": finding.kind.replace("_", " ").capitalize(),
        "advice": f"{finding.advice[0].upper()}{finding.advice[1:]}.",
        "probability": finding.probability,
        "wrong": None if finding.kind is Fault.MISSING else labelled,
        "right": right,
        "shown": right or labelled,
    }


def _boxes(by_category: Mapping[str, Sequence[Box]]) -> dict[str, Any]:
    boxes = [{"category": name, "at": box} for name, own in by_category.items() for box in own]
    return {"boxes": boxes, "checked": list(by_category)}


def save_edit(workspace: Workspace, number: int, edit: Edit) -> PhotoRow:
    """Store the edit as the owner's review of the photo, which outranks every earlier answer.

    Raises:
        Conflict: The owner has labelled the photo since the page fetched it.
        Refusal: The edit does not fit the photo or the project.
    """
    index, store = workspace.index, workspace.project.store
    with workspace.edit_lock:
        index.catch_up(store)
        row = index.rows[number]
        size = row.photo.width, row.photo.height
        response = edit.review(row.photo.name, size, index.last_review, workspace.categories)
        if edit.revision != row.revision:
            raise Conflict(row.revision)
        store.add_responses([response])
        index.catch_up(store)
        return index.rows[number]
