"""The crowds' durable memory, on the project's store."""

import json
from collections import defaultdict
from typing import Any

from partloop.crowd.tasks import OWNER
from partloop.labels import Answer
from partloop.loop.store import Store


class StoreDesk:
    def __init__(self, store: Store) -> None:
        self._store = store

    def record(self, answer: Answer, *, bought: bool = True) -> bool:
        with self._store.transaction():
            if answer.worker in self.answered_by(answer.image, answer.category):
                return False
            self._store.add_answer(answer, bought=bought)
            return True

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

    def keep(self, kind: str, key: str, value: Any) -> None:
        self._store.keep(f"crowd/{kind}", key, value)

    def kept(self, kind: str) -> dict[str, Any]:
        return self._store.kept(f"crowd/{kind}")


class ReviewDesk(StoreDesk):
    """Lets the owner answer afresh. Their answers are stored as corrections; the rest lasts one sitting."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.answers: dict[tuple[str, str], Answer] = {}
        self._kept: defaultdict[str, dict[str, Any]] = defaultdict(dict)

    def record(self, answer: Answer, *, bought: bool = True) -> bool:
        self.correct(answer)
        return True

    def correct(self, answer: Answer) -> None:
        super().correct(answer)
        self.answers[answer.image, answer.category] = answer

    def answered_by(self, image: str, category: str) -> set[str]:
        return {OWNER} if (image, category) in self.answers else set()

    def keep(self, kind: str, key: str, value: Any) -> None:
        self._kept[kind][key] = value

    def kept(self, kind: str) -> dict[str, Any]:
        return dict(self._kept[kind])


def _skips(image: str, category: str) -> str:
    return f"skips/{json.dumps([image, category])}"
