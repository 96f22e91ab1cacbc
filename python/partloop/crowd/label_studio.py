"""Label Studio, by files: partloop writes tasks to import, and reads the exports left for it."""

import base64
import json
import logging
from collections.abc import Container
from dataclasses import replace
from pathlib import Path
from typing import Any

from partloop.crowd.gallery import shown_jpeg
from partloop.crowd.protocols import CrowdStore, Outcome
from partloop.crowd.tally import Tally
from partloop.data.boxes import Box, as_array
from partloop.data.labels import Answer, Key
from partloop.data.tasks import Action, Batch, Capabilities, Instructions, Posting, Response, Task
from partloop.errors import PartloopError
from partloop.formats.label_studio import annotator, parse_regions
from partloop.formats.parsing import parse_json, read_text
from partloop.formats.repairs import Repairs
from partloop.photos import is_stray
from partloop.runtime.files import write_atomically

log = logging.getLogger(__name__)

_SERVICE = "label-studio"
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

    capabilities = Capabilities(people=True)

    def __init__(self, folder: Path, store: CrowdStore) -> None:
        self._folder = folder
        self._exports = folder / "exports"
        self._store = store
        self._tally = Tally(store)

    def offer(self, batch: Batch) -> None:
        """Nobody is waiting."""

    def close(self, *, finished: bool = True) -> None:
        """Nothing is open."""

    def _postings(self) -> list[Posting]:
        return [posting for posting in self._store.postings() if posting.service == _SERVICE]

    def ask(self, batch: Batch) -> Outcome:
        self._tally.refresh()
        self._exports.mkdir(parents=True, exist_ok=True)
        sent = {task.keys[0]: posting.id for posting in self._postings() for task in posting.tasks}
        for export in sorted(self._exports.iterdir(), key=lambda path: (path.lstat().st_mtime, path.name)):
            if export.is_file() and not export.name.startswith(".") and not is_stray(export.name):
                self._read(export, sent)
        waiting = [
            request.task
            for request in batch.requests
            if self._tally.missing(request)
            and not (request.task.keys[0] in sent and self._is_back(request.task))
        ]
        if not waiting:
            return Outcome.DONE
        files = {sent[task.keys[0]] for task in waiting if task.keys[0] in sent}
        new = [task for task in waiting if task.keys[0] not in sent]
        files |= {
            self._write(new[start : start + _TASKS_A_FILE], batch)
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
        return any(worker.startswith(f"{_SERVICE}:") for worker in self._tally.seen_by(task))

    def _write(self, tasks: list[Task], batch: Batch) -> str:
        name = f"tasks-{len(self._postings()) + 1:03}.json"
        content = [{"data": self._data(*task.keys[0], batch)} for task in tasks]
        write_atomically(self._folder / "configuration.xml", _CONFIGURATION.encode())
        write_atomically(self._folder / name, json.dumps(content).encode())
        self._store.save_posting(Posting(name, _SERVICE, tuple(tasks)))
        return name

    def _data(self, image: str, category: str, batch: Batch) -> dict[str, str]:
        jpeg = shown_jpeg(self._store.photo_file(image).path)
        return {
            "photo": image,  # Label Studio gives each task a new id of its own.
            "category": category,
            "question": f"Box every {category}. If there is none, submit with no box.",
            "description": batch.instructions.get(category, Instructions()).description,
            "image": f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}",
        }

    def _read(self, export: Path, sent: Container[Key]) -> None:
        try:
            responses = [
                self._response(key, f"{_SERVICE}:{annotator(annotation, order)}", annotation)
                for task in parse_json(read_text(export), export.name)
                if (key := (task["data"].get("photo"), task["data"].get("category"))) in sent
                for order, annotation in enumerate(task["annotations"])
            ]
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise PartloopError(
                f"{export} is not a Label Studio export in the format JSON ({error!r}): export again"
                " (not as JSON-MIN or CSV), and remove this file"
            ) from error
        if not responses:
            log.warning(f"{export} holds no answer to this project's tasks.")
        # Careless people cannot be kept from the tasks, and without their answers the round never ends.
        for response in responses:
            history = self._tally.history(response.task, response.worker)
            if response.is_skip:
                if not history:
                    self._tally.add([response])
            # Every export is read in every run, so only boxes that were never stored are a correction.
            elif all(sent.is_skip or sent.answers[0].boxes != response.answers[0].boxes for sent in history):
                corrects = bool(history) and not history[-1].is_skip
                self._tally.add([replace(response, action=Action.CORRECTION) if corrects else response])

    def _response(self, key: Key, worker: str, annotation: dict[str, Any]) -> Response:
        size = self._store.photo_file(key[0]).size
        boxes, seconds = _boxes(annotation, size), annotation.get("lead_time")
        seconds = float(seconds) if isinstance(seconds, int | float) and 0 <= seconds <= 3600 else None
        if boxes is None:
            return Response(Task.boxes(*key), worker, Action.SKIP, seconds=seconds)
        return replace(Response.of(Answer(*key, worker, boxes, size)), seconds=seconds)


def _boxes(annotation: dict[str, Any], size: tuple[int, int]) -> tuple[Box, ...] | None:
    """None for a skip, and if no region gives a box: a stray click or a mask does not say "no object"."""
    if annotation.get("was_cancelled"):
        return None
    repairs = Repairs()
    regions = parse_regions(annotation["result"], size, repairs, "")
    drawn = as_array([box for _, box in regions if box]).round(2)
    boxes = tuple(filter(None, (repairs.tidy(tuple(box), size, "") for box in drawn.tolist())))
    return None if regions and not boxes else boxes
