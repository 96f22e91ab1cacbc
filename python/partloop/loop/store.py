"""A project's memory: one SQLite file, with a rollback journal so that it works on NFS.

Answers cost money, so they are only ever appended. Labels, worker scores and models are derived from them.
"""

import json
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from partloop.data.labels import Answer, Credit, Key
from partloop.errors import PartloopError
from partloop.sources import Photo

VERSION = 1

_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS categories (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);
CREATE TABLE IF NOT EXISTS photos (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, file TEXT NOT NULL UNIQUE,
    width INTEGER NOT NULL, height INTEGER NOT NULL, fingerprint TEXT NOT NULL, credit TEXT);
CREATE TABLE IF NOT EXISTS candidates (
    id INTEGER PRIMARY KEY, image TEXT NOT NULL, keyword TEXT NOT NULL, round INTEGER NOT NULL,
    UNIQUE (keyword, image));
CREATE TABLE IF NOT EXISTS answers (
    id INTEGER PRIMARY KEY, image TEXT NOT NULL, category TEXT NOT NULL, worker TEXT NOT NULL,
    boxes TEXT NOT NULL, bought INTEGER NOT NULL, round INTEGER NOT NULL);
CREATE INDEX IF NOT EXISTS answers_by_question ON answers (image, category);
CREATE TRIGGER IF NOT EXISTS answers_are_not_changed BEFORE UPDATE ON answers
    BEGIN SELECT RAISE(ABORT, 'answers are only appended'); END;
CREATE TRIGGER IF NOT EXISTS answers_are_not_deleted BEFORE DELETE ON answers
    BEGIN SELECT RAISE(ABORT, 'answers are only appended'); END;
CREATE TABLE IF NOT EXISTS requests (
    id INTEGER PRIMARY KEY, image TEXT NOT NULL, category TEXT NOT NULL, total INTEGER NOT NULL,
    round INTEGER NOT NULL, open INTEGER NOT NULL, UNIQUE (image, category));
CREATE TABLE IF NOT EXISTS rounds (number INTEGER PRIMARY KEY, summary TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS notes (
    kind TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (kind, key));
PRAGMA user_version = {VERSION};
COMMIT;
"""


@dataclass(frozen=True, slots=True)
class Request:
    total: int
    """The answers wanted in all."""
    round: int
    """When the question was first asked."""
    open: bool
    """The crowd has yet to finish with it."""


class Store:
    """Any thread may call any method. A write is on disk when its outermost transaction ends."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.RLock()
        with self._explained():
            self._db = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)
            version = self._db.execute("PRAGMA user_version").fetchone()[0]
            if version == 0:
                self._db.executescript(_SCHEMA)
            elif version != VERSION:
                raise PartloopError(f"{path} is from a newer partloop (format {version}); upgrade partloop")

    def close(self) -> None:
        with self._lock:
            self._db.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            raise PartloopError(f"cannot use {self.path}: {error}") from error

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """All of the block's writes or none. An inner transaction is part of the outer one."""
        with self._lock, self._explained():
            if self._db.in_transaction:
                yield self._db
                return
            self._db.execute("BEGIN IMMEDIATE")
            with self._db:
                yield self._db

    def query(self, sql: str, *values: object) -> list[Any]:
        with self._lock, self._explained():
            return self._db.execute(sql, values).fetchall()

    def number_categories(self, names: Iterable[str]) -> list[str]:
        """Give new categories the next class ids, and return every category that ever had one, in order."""
        known = [name for (name,) in self.query("SELECT name FROM categories ORDER BY id")]
        if new := [name for name in names if name not in known]:
            spellings = {name.casefold(): name for name in known}
            for name in new:
                if old := spellings.get(name.casefold()):
                    raise PartloopError(f"this project's answers spell {name} as {old}; keep that spelling")
            with self.transaction() as db:
                db.executemany("INSERT OR IGNORE INTO categories (name) VALUES (?)", zip(new))
        return known + new

    def add_photo(self, photo: Photo) -> str:
        """Returns the name that it goes by: an earlier copy's, or its own made unique."""
        with self.transaction() as db:
            if copy := self.query("SELECT name FROM photos WHERE file = ?", photo.file):
                return str(copy[0][0])
            taken = self.query("SELECT 1 FROM photos WHERE name = ?", photo.name)
            name = f"{photo.file[:12]}/{photo.name}" if taken else photo.name
            credit = json.dumps(asdict(photo.credit)) if photo.credit else None
            db.execute(
                "INSERT INTO photos VALUES (NULL, ?, ?, ?, ?, ?, ?)",
                (name, photo.file, photo.width, photo.height, photo.fingerprint, credit),
            )
        return name

    def photos(self) -> dict[str, Photo]:
        return {row[1]: _photo(row) for row in self.query("SELECT * FROM photos ORDER BY id")}

    def photo(self, name: str) -> Photo:
        return _photo(self.query("SELECT * FROM photos WHERE name = ?", name)[0])

    def add_candidate(self, image: str, keyword: str, round: int) -> None:
        with self.transaction() as db:
            db.execute("INSERT OR IGNORE INTO candidates VALUES (NULL, ?, ?, ?)", (image, keyword, round))

    def candidates(self) -> dict[Key, int]:
        """The round in which each (photo, keyword) was taken from the search results, in order."""
        rows = self.query("SELECT image, keyword, round FROM candidates ORDER BY id")
        return {(image, keyword): round for image, keyword, round in rows}

    def add_answer(self, answer: Answer, *, bought: bool = True) -> None:
        """Append an answer. The owner's examples, imports and corrections are not `bought`."""
        with self.transaction() as db:
            db.execute(
                "INSERT INTO answers SELECT NULL, ?, ?, ?, ?, ?, COALESCE(MAX(number), 0) + 1 FROM rounds",
                (answer.image, answer.category, answer.worker, json.dumps(answer.boxes), bought),
            )

    def answers(self) -> list[Answer]:
        """Every answer, in order of arrival."""
        rows = self.query(
            "SELECT image, category, worker, boxes, width, height"
            " FROM answers LEFT JOIN photos ON photos.name = image ORDER BY answers.id"
        )
        return [
            Answer(image, category, worker, tuple(map(tuple, json.loads(boxes))), (w, h) if w else None)
            for image, category, worker, boxes, w, h in rows
        ]

    def answered_by(self, image: str, category: str) -> set[str]:
        rows = self.query("SELECT worker FROM answers WHERE image = ? AND category = ?", image, category)
        return {worker for (worker,) in rows}

    def answers_bought(self) -> dict[str, int]:
        return dict(self.query("SELECT category, COUNT(*) FROM answers WHERE bought GROUP BY category"))

    def request(self, totals: Mapping[Key, int], round: int) -> None:
        with self.transaction() as db:
            db.executemany(
                "INSERT INTO requests VALUES (NULL, ?, ?, ?, ?, 1)"
                " ON CONFLICT (image, category) DO UPDATE SET total = excluded.total, open = 1",
                [(*key, total, round) for key, total in totals.items()],
            )

    def close_requests(self, up_to_round: int) -> None:
        with self.transaction() as db:
            db.execute("UPDATE requests SET open = 0 WHERE open AND round <= ?", (up_to_round,))

    def requests(self) -> dict[Key, Request]:
        rows = self.query("SELECT image, category, total, round, open FROM requests ORDER BY id")
        return {(row[0], row[1]): Request(row[2], row[3], bool(row[4])) for row in rows}

    def keep_round(self, number: int, summary: Mapping[str, Any]) -> None:
        with self.transaction() as db:
            db.execute("INSERT OR REPLACE INTO rounds VALUES (?, ?)", (number, json.dumps(summary)))

    def rounds(self) -> list[dict[str, Any]]:
        """The summaries of the finished rounds."""
        return [json.loads(text) for (text,) in self.query("SELECT summary FROM rounds ORDER BY number")]

    def keep(self, kind: str, key: str, value: Any) -> None:
        """Store or replace a JSON value."""
        with self.transaction() as db:
            db.execute("INSERT OR REPLACE INTO notes VALUES (?, ?, ?)", (kind, key, json.dumps(value)))

    def kept(self, kind: str) -> dict[str, Any]:
        rows = self.query("SELECT key, value FROM notes WHERE kind = ? ORDER BY key", kind)
        return {key: json.loads(value) for key, value in rows}


def _photo(row: tuple[Any, ...]) -> Photo:
    _, name, file, width, height, fingerprint, credit = row
    return Photo(file, name, width, height, fingerprint, Credit(**json.loads(credit)) if credit else None)
