"""The crowds' durable memory, on the project's store."""

import json
from collections import defaultdict
from typing import Any

from partloop.crowd.tasks import OWNER
from partloop.data.labels import Answer, Key
from partloop.loop.store import Store

_REVIEWS = "loop/reviews"


class StoreDesk:
    def __init__(self, store: Store) -> None:
        self._store = store

    def record(self, answer: Answer, *, bought: bool = True) -> None:
        with self._store.transaction():
            if answer.worker not in self.answered_by(answer.image, answer.category):
                self._store.add_answer(answer, bought=bought)

    def correct(self, answer: Answer) -> None:
        with self._store.transaction():
            last = self._store.query(
                "SELECT boxes FROM answers WHERE image = ? AND category = ? AND worker = ?"
                " ORDER BY id DESC LIMIT 1",
                answer.image,
                answer.category,
                answer.worker,
            )
            if not last or tuple(map(tuple, json.loads(last[0][0]))) != answer.boxes:
                self._store.add_answer(answer, bought=False)

    def skip(self, image: str, category: str, worker: str) -> None:
        self.keep(_skips(image, category), worker, True)

    def answered_by(self, image: str, category: str) -> set[str]:
        return self._store.answered_by(image, category)

    def skipped_by(self, image: str, category: str) -> set[str]:
        return set(self.kept(_skips(image, category)))

    def count_answers(self, worker: str) -> int:
        return int(self._store.query("SELECT COUNT(*) FROM answers WHERE worker = ?", worker)[0][0])

    def rounds(self) -> dict[Key, int]:
        return {key: request.round for key, request in self._store.requests().items()}

    def keep(self, kind: str, key: str, value: Any) -> None:
        self._store.keep(f"crowd/{kind}", key, value)

    def kept(self, kind: str) -> dict[str, Any]:
        return self._store.kept(f"crowd/{kind}")


class ReviewDesk(StoreDesk):
    """Lets the owner answer afresh. Only their answers, stored as corrections, outlast the sitting."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.answers: dict[Key, Answer] = {}
        self.reviewed: dict[Key, int] = {tuple(json.loads(key)): n for key, n in store.kept(_REVIEWS).items()}
        """The earlier sitting, counted from 1, in which each label was last answered."""
        self._sitting = max(self.reviewed.values(), default=0) + 1
        self._kept: defaultdict[str, dict[str, Any]] = defaultdict(dict)

    def record(self, answer: Answer, *, bought: bool = True) -> None:
        self.correct(answer)

    def correct(self, answer: Answer) -> None:
        key = answer.image, answer.category
        with self._store.transaction():
            super().correct(answer)
            self._store.keep(_REVIEWS, json.dumps(key), self._sitting)
        self.answers[key] = answer

    def answered_by(self, image: str, category: str) -> set[str]:
        return {OWNER} if (image, category) in self.answers else set()

    def rounds(self) -> dict[Key, int]:
        return {}

    def keep(self, kind: str, key: str, value: Any) -> None:
        self._kept[kind][key] = value

    def kept(self, kind: str) -> dict[str, Any]:
        return dict(self._kept[kind])


def _skips(image: str, category: str) -> str:
    return f"skips/{json.dumps([image, category])}"
