"""Label Studio, by files: partloop writes tasks to import, and reads the exports left for it."""

import base64
import json
import logging
from pathlib import Path
from typing import Any

from partloop.crowd.gallery import shown_jpeg
from partloop.crowd.tasks import Brief, Desk, Order, Outcome, Task, missing
from partloop.data.boxes import Box, as_array
from partloop.data.labels import Answer, Key
from partloop.errors import PartloopError
from partloop.formats.label_studio import annotator, parse_result
from partloop.formats.parsing import parse_json, read_text
from partloop.formats.repairs import Repairs
from partloop.photos import is_stray
from partloop.runtime.files import write_atomically

log = logging.getLogger(__name__)

_TASKS_A_FILE = 200  # The photos are inside, and Label Studio takes 250 MB an upload.
_CONFIGURATION = """\
<View>
  <Header value="$question"/>
  <Text name="description" value="$description"/>
  <RectangleLabels name="boxes" toName="image" canRotate="false" strokeWidth="3">
    <Label value="object" background="#0b9e7d" selected="true"/>
  </RectangleLabels>
  <Image name="image" value="$image" zoom="true" zoomControl="true" rotateControl="false"/>
</View>
"""


class LabelStudioCrowd:
    """Each task is sent once. How many people answer it is up to the Label Studio project."""

    def __init__(self, folder: Path, desk: Desk) -> None:
        self._folder = folder
        self._exports = folder / "exports"
        self._desk = desk

    def offer(self, order: Order) -> None:
        """Nobody is waiting."""

    def close(self) -> None:
        """Nothing is open."""

    def ask(self, order: Order) -> Outcome:
        self._exports.mkdir(parents=True, exist_ok=True)
        sent: dict[Key, tuple[str, tuple[int, int]]] = {
            (image, category): (file, (width, height))
            for file, batch in self._desk.kept("label-studio").items()
            for image, category, width, height in batch
        }
        for export in sorted(self._exports.iterdir()):
            if export.is_file() and not export.name.startswith(".") and not is_stray(export.name):
                self._read(export, {key: size for key, (_, size) in sent.items()})
        waiting = [
            task
            for task in order.tasks
            if missing(task, self._desk) and not (task.key in sent and self._is_back(task))
        ]
        if not waiting:
            return Outcome.DONE
        files = {sent[task.key][0] for task in waiting if task.key in sent}
        new = [task for task in waiting if task.key not in sent]
        files |= {
            self._write(new[start : start + _TASKS_A_FILE], order)
            for start in range(0, len(new), _TASKS_A_FILE)
        }
        log.info(
            f"{len(waiting)} photos are waiting in {self._folder}. In Label Studio:\n"
            "  1. the first time, make a project with configuration.xml as its labelling interface;\n"
            f"  2. import {', '.join(sorted(files))}, unless you already have, and label or skip each task;\n"
            f"  3. export as JSON into {self._exports}, and run partloop again."
        )
        return Outcome.LATER

    def _is_back(self, task: Task) -> bool:
        workers = {*self._desk.answered_by(*task.key), *self._desk.skipped_by(*task.key)}
        return any(worker.startswith("label-studio:") for worker in workers)

    def _write(self, tasks: list[Task], order: Order) -> str:
        name = f"tasks-{len(self._desk.kept('label-studio')) + 1:03}.json"
        content = [{"data": _data(task, order.briefs.get(task.category, Brief()))} for task in tasks]
        write_atomically(self._folder / "configuration.xml", _CONFIGURATION.encode())
        write_atomically(self._folder / name, json.dumps(content).encode())
        self._desk.keep("label-studio", name, [(*task.key, *task.size) for task in tasks])
        return name

    def _read(self, export: Path, sizes: dict[Key, tuple[int, int]]) -> None:
        try:
            verdicts = [
                (key, f"label-studio:{annotator(annotation, order)}", _boxes(annotation, sizes[key]))
                for task in parse_json(read_text(export), export.name)
                if (key := (task["data"].get("photo"), task["data"].get("category"))) in sizes
                for order, annotation in enumerate(task["annotations"])
            ]
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise PartloopError(
                f"{export} is not a Label Studio export in the format JSON ({error!r}): export again"
                " (not as JSON-MIN or CSV), and remove this file"
            ) from error
        if not verdicts:
            log.warning(f"{export} holds no answer to this project's tasks.")
        for key, worker, boxes in verdicts:
            # Careless people cannot be kept from the tasks, and without their answers the round never ends.
            if worker in self._desk.answered_by(*key):
                continue
            if boxes is not None:
                self._desk.record(Answer(*key, worker, boxes, sizes[key]))
            elif worker not in self._desk.skipped_by(*key):
                self._desk.skip(*key, worker)


def _data(task: Task, brief: Brief) -> dict[str, str]:
    return {
        "photo": task.image,  # Label Studio gives each task a new id of its own.
        "category": task.category,
        "question": f"Box every {task.category}. If there is none, submit with no box.",
        "description": brief.description,
        "image": f"data:image/jpeg;base64,{base64.b64encode(shown_jpeg(task.path)).decode()}",
    }


def _boxes(annotation: dict[str, Any], size: tuple[int, int]) -> tuple[Box, ...] | None:
    """None for a skip, and if no box has any area: a stray click does not say "no object"."""
    if annotation.get("was_cancelled"):
        return None
    repairs = Repairs()
    drawn = as_array([box for _, box in parse_result(annotation["result"], size, repairs, "")]).round(2)
    boxes = tuple(filter(None, (repairs.tidy(tuple(box), size, "") for box in drawn.tolist())))
    return None if len(drawn) and not boxes else boxes
