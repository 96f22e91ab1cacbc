"""A project's memory. Responses and payments are only appended, and the rest follows from them."""

import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from enum import StrEnum

from partloop.consensus import Consensus, Verdict, WorkerRecord
from partloop.data.boxes import Box
from partloop.data.labels import Answer, Credit, Key
from partloop.data.predictions import Prediction, Predictions
from partloop.data.tasks import Request, current_answers
from partloop.errors import PartloopError
from partloop.labelling.fusion import FusionOptions, MergedLabels
from partloop.project.crowd_store import CrowdTables
from partloop.project.history import ModelInputs, ModelRecord, Round
from partloop.project.records import from_json, to_json
from partloop.project.state import RequestState, Search
from partloop.sources import Photo, Rejection


class PredictionSource(StrEnum):
    HELD_OUT = "held-out"
    """Of the newest model's training photos, by cross-validation."""
    VOTES = "votes"
    """Those that took part in the last merge."""
    IMPORTED = "imported"
    """Another model's boxes, which are shown to the owner as suggestions."""


class Store(CrowdTables):
    """The tables of `schema.py`, as plain data. `Database` gives the rules for threads and errors."""

    def number_categories(self, names: Iterable[str]) -> list[str]:
        """Give new categories the next class ids, and return every category that ever had one, in order."""
        known = self.category_names()
        spellings = {name.casefold(): name for name in known}
        new = [name for name in names if spellings.get(name.casefold()) != name]
        for name in new:
            if old := spellings.get(name.casefold()):
                raise PartloopError(f"this project's answers spell {name} as {old}; keep that spelling")
        self.insert("categories", ({"name": name} for name in new), "DO NOTHING")
        return known + new

    def add_photo(self, photo: Photo) -> str:
        """Returns its name: that of an earlier photo with the same content, or its own made unique."""
        with self.transaction():
            if copy := self.query("SELECT name FROM photos WHERE file = ?", photo.file):
                return str(copy[0][0])
            taken = self.query("SELECT 1 FROM photos WHERE name = ?", photo.name)
            name = f"{photo.file[:12]}/{photo.name}" if taken else photo.name
            row = {
                "name": name,
                "file": photo.file,
                "width": photo.width,
                "height": photo.height,
                "fingerprint": photo.fingerprint,
                "credit": photo.credit and to_json(Credit, photo.credit),
                "location": photo.location,
            }
            self.insert("photos", [row])
        return name

    def photos(self, start: int = 0) -> dict[str, Photo]:
        """By name, in order of arrival, leaving out the first `start`."""
        rows = self.query(
            "SELECT file, name, width, height, fingerprint, credit, location FROM photos"
            " ORDER BY id LIMIT -1 OFFSET ?",
            start,
        )
        return {
            name: Photo(file, name, w, h, mark, credit and from_json(Credit, credit), location)
            for file, name, w, h, mark, credit, location in rows
        }

    def save_test_photos(self, names: Iterable[str]) -> None:
        self.replace_all("test_photos", ({"image": name} for name in names))

    def test_photos(self) -> set[str]:
        """The project's photos that the test set has too."""
        return {name for (name,) in self.query("SELECT image FROM test_photos")}

    def save_search(
        self, keyword: str, search: Search, photos: Iterable[Photo], rejections: Iterable[Rejection]
    ) -> None:
        """Record how far a keyword's search has got, with what it found in `search.round`."""
        state = {name: getattr(search, name) for name in ("round", "cursor", "exhausted")}
        with self.transaction():
            self.add_candidates([(self.add_photo(photo), keyword) for photo in photos], search.round)
            self.upsert("rejections", "name", ({"name": r.name, "reason": r.reason} for r in rejections))
            self.upsert("searches", "keyword", [{"keyword": keyword, **state}])

    def searches(self) -> dict[str, Search]:
        rows = self.query("SELECT keyword, round, cursor, exhausted FROM searches")
        return {keyword: Search(round, cursor, bool(exhausted)) for keyword, round, cursor, exhausted in rows}

    def rejections(self) -> list[Rejection]:
        return [Rejection(*row) for row in self.query("SELECT name, reason FROM rejections")]

    def add_candidates(self, keys: Iterable[Key], round: int) -> None:
        rows = ({"image": image, "keyword": keyword, "round": round} for image, keyword in keys)
        self.insert("candidates", rows, "DO NOTHING")

    def candidates(self) -> dict[Key, int]:
        """The round in which each (photo, keyword) was taken from the search results, in order."""
        rows = self.query("SELECT image, keyword, round FROM candidates ORDER BY id")
        return {(image, keyword): round for image, keyword, round in rows}

    def answers(self) -> list[Answer]:
        """Each worker's last answer for each photo and category."""
        return current_answers(self.responses())

    def save_requests(self, requests: Sequence[Request], round: int) -> None:
        """Open requests. A task that was requested before keeps its round."""
        rows = [{"task": one.task.id, "total": one.total, "round": round, "open": 1} for one in requests]
        with self.transaction():
            self._add_tasks(request.task for request in requests)
            self.insert("requests", rows, "(task) DO UPDATE SET total = excluded.total, open = 1")

    def close_requests(self, up_to_round: int) -> None:
        self.query("UPDATE requests SET open = 0 WHERE open AND round <= ?", up_to_round)

    def requests(self) -> list[RequestState]:
        rows = self.query("SELECT task, total, round, open FROM requests ORDER BY id")
        return [RequestState(self._task(task), total, round, bool(open)) for task, total, round, open in rows]

    def save_bans(self, workers: Collection[str]) -> None:
        self.replace_all("bans", ({"worker": worker} for worker in workers))

    def bans(self) -> frozenset[str]:
        """The workers who get no more tasks."""
        return frozenset(worker for (worker,) in self.query("SELECT worker FROM bans"))

    def save_ignored_regions(self, regions: Mapping[Key, tuple[Box, ...]]) -> None:
        rows = (_keyed(key, boxes=to_json(tuple[Box, ...], boxes)) for key, boxes in regions.items())
        self.upsert("ignored_regions", "image, category", rows)

    def ignored_regions(self) -> dict[Key, tuple[Box, ...]]:
        """The `difficult` and `iscrowd` regions of imported labels."""
        rows = self.query("SELECT image, category, boxes FROM ignored_regions")
        return {(image, category): from_json(tuple[Box, ...], boxes) for image, category, boxes in rows}

    def save_labels(self, merged: MergedLabels) -> None:
        """Replace the merged labels and the workers' scores."""
        labels = [
            _keyed(key, verdict=to_json(Verdict, verdict), prior=merged.priors.get(key))
            for key, verdict in merged.consensus.verdicts.items()
        ]
        workers = [
            {"name": name, "score": record.score, "tasks": record.tasks, "careless": record.careless}
            for name, record in merged.consensus.workers.items()
        ]
        merge = {"responses": merged.responses, "options": to_json(FusionOptions, merged.options)}
        with self.transaction():
            self.replace_all("labels", labels)
            self.replace_all("workers", workers)
            self.insert("merges", [merge])

    def labels(self) -> MergedLabels | None:
        """The last merge that was saved. `queries.merged_labels` also takes in later responses."""
        with self.transaction(write=False):
            merges = self.query("SELECT responses, options FROM merges ORDER BY id DESC LIMIT 1")
            labels = self.query("SELECT image, category, verdict, prior FROM labels ORDER BY rowid")
            workers = self.query("SELECT name, score, tasks, careless FROM workers ORDER BY rowid")
        if not merges:
            return None
        consensus = Consensus(
            {(image, category): from_json(Verdict, verdict) for image, category, verdict, _ in labels},
            {name: WorkerRecord(score, tasks, bool(careless)) for name, score, tasks, careless in workers},
        )
        return MergedLabels(
            consensus,
            {(image, category): prior for image, category, _, prior in labels if prior is not None},
            merges[0][0],
            from_json(FusionOptions, merges[0][1]),
        )

    def merge_count(self) -> int:
        """How often labels have been saved."""
        return int(self.query("SELECT COALESCE(MAX(id), 0) FROM merges")[0][0])

    def save_predictions(self, source: PredictionSource, found: Predictions, *, replace: bool = True) -> None:
        """Without `replace`, this source's predictions for other photos and categories stay."""
        rows = [
            _keyed(key, source=source, boxes=to_json(list[Prediction], list(boxes)))
            for key, boxes in found.items()
        ]
        with self.transaction():
            if replace:
                self.query("DELETE FROM predictions WHERE source = ?", source)
            self.upsert("predictions", "source, image, category", rows)

    def predictions(self, source: PredictionSource) -> dict[Key, list[Prediction]]:
        rows = self.query(
            "SELECT image, category, boxes FROM predictions WHERE source = ? ORDER BY rowid", source
        )
        return {(image, category): from_json(list[Prediction], boxes) for image, category, boxes in rows}

    def add_model(self, record: ModelRecord, analysis: str | None = None) -> None:
        """`analysis` is the JSON of the model's mistakes, for the report."""
        row = {
            "file": record.file,
            "checksum": record.checksum,
            "inputs": to_json(ModelInputs, record.inputs),
            "scores": record.scores and to_json(Round, record.scores),
            "analysis": analysis,
        }
        self.insert("models", [row])

    def newest_model(self) -> ModelRecord:
        """An empty record before the first training."""
        rows = self.query("SELECT file, checksum, inputs, scores, id FROM models ORDER BY id DESC LIMIT 1")
        for file, checksum, inputs, scores, number in rows:
            scores = scores and from_json(Round, scores)
            return ModelRecord(file, checksum, from_json(ModelInputs, inputs), scores, number)
        return ModelRecord()

    def newest_analysis(self) -> str | None:
        rows = self.query("SELECT analysis FROM models ORDER BY id DESC LIMIT 1")
        return rows[0][0] if rows else None

    def start_round(self, number: int, limits: Mapping[str, int]) -> None:
        """`limits` are the answers that each category may have bought, in all, by the round's end."""
        self.insert("rounds", [{"number": number, "limits": to_json(dict[str, int], dict(limits))}])

    def set_round_limits(self, number: int, limits: Mapping[str, int]) -> None:
        text = to_json(dict[str, int], dict(limits))
        self.query("UPDATE rounds SET limits = ? WHERE number = ?", text, number)

    def round_limits(self) -> dict[int, dict[str, int]]:
        """For each round that was started."""
        rows = self.query("SELECT number, limits FROM rounds ORDER BY number")
        return {number: from_json(dict[str, int], limits) for number, limits in rows}

    def finish_round(self, summary: Round) -> None:
        self.query(
            "UPDATE rounds SET summary = ?, finished = COALESCE(finished, ?) WHERE number = ?",
            to_json(Round, summary),
            time.time(),
            summary.round,
        )

    def rounds(self) -> list[Round]:
        """Those that are finished."""
        rows = self.query("SELECT summary FROM rounds WHERE summary IS NOT NULL ORDER BY number")
        return [from_json(Round, text) for (text,) in rows]

    def start_run(self) -> None:
        self.insert("runs", [{}])

    def end_run(self, stop_reason: str) -> None:
        self.query(
            "UPDATE runs SET ended = ?, stop_reason = ? WHERE id = (SELECT MAX(id) FROM runs)",
            time.time(),
            stop_reason,
        )

    def has_run_ended(self) -> bool:
        """Whether the last run came to its end. One that was paused or interrupted did not."""
        rows = self.query("SELECT ended FROM runs ORDER BY id DESC LIMIT 1")
        return bool(rows) and rows[0][0] is not None

    def stop_reason(self) -> str:
        """Why the last run stopped early. Empty if it did not, was interrupted or still goes on."""
        rows = self.query("SELECT stop_reason FROM runs ORDER BY id DESC LIMIT 1")
        return (rows[0][0] or "") if rows else ""


def _keyed(key: Key, **columns: object) -> dict[str, object]:
    return {"image": key[0], "category": key[1], **columns}
