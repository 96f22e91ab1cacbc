"""The store's SQLite file. It has a rollback journal, so that it works on NFS."""

import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from partloop.errors import PartloopError
from partloop.project import schema

RESTORE = "Put back a backup of it, or start a project in another folder"
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def was_scored_on_model_labels(path: Path) -> bool:
    """Of the newest model in the store at `path`, which is never migrated. False if that cannot be read."""
    newest = "SELECT json_extract(scores, '$.model_labelled') FROM models ORDER BY id DESC LIMIT 1"
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as database:
            return bool(database.execute(newest).fetchone() == (1,))
    except sqlite3.Error:
        return False


class Database:
    """Any thread may call any method. A write is on disk when its outermost transaction ends.

    A new file gets the tables, and is readable only by its owner, since it holds the links' key.
    Every method raises PartloopError if the file is damaged, locked for a minute or cannot be written.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.RLock()
        if not path.exists():
            path.touch(0o600)
        with self._explained():
            self._db = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)
        try:
            if self.version() == 0:
                with self.transaction():
                    if self.version() == 0:  # Another process may have been first.
                        self.create_tables()
            elif (version := self.version()) > schema.VERSION:
                raise PartloopError(f"{path} is from a newer partloop (format {version}); upgrade partloop")
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def version(self) -> int:
        return int(self.query("PRAGMA user_version")[0][0])

    def change_mark(self) -> int:
        """A number that changes whenever another connection has written."""
        return int(self.query("PRAGMA data_version")[0][0])

    def create_tables(self) -> None:
        self.path.chmod(0o600)
        for statement in schema.STATEMENTS:
            self.query(statement)

    def check(self) -> None:
        """Read the whole file, and raise PartloopError if it is damaged."""
        if (finding := self.query("PRAGMA quick_check(1)")[0][0]) != "ok":
            raise PartloopError(f"{self.path} is damaged ({finding.splitlines()[-1]}). {RESTORE}")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            if getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGE:
                raise PartloopError(f"{self.path} is damaged ({error}). {RESTORE}") from error
            raise PartloopError(f"cannot use {self.path}: {error}") from error

    @contextmanager
    def transaction(self, *, write: bool = True) -> Iterator[None]:
        """All of the block's writes or none, and reads of one moment. An inner one is part of the outer."""
        with self._lock, self._explained():
            if self._db.in_transaction:
                yield
                return
            self._db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            try:
                with self._db:
                    yield
            except BaseException:
                self._rolled_back()
                raise

    def _rolled_back(self) -> None:
        """For a subclass to forget what it read during a failed transaction."""

    def query(self, sql: str, *values: object) -> list[Any]:
        with self._lock, self._explained():
            return self._db.execute(sql, values).fetchall()

    def insert(self, table: str, rows: Iterable[Mapping[str, object]], conflict: str = "") -> None:
        """Add rows, all with the same columns. `conflict` is what follows ON CONFLICT, if anything."""
        now = time.time()
        if not (timed := [{"time": now, **row} for row in rows]):
            return
        columns, values = ", ".join(timed[0]), ", ".join(f":{name}" for name in timed[0])
        clause = f" ON CONFLICT {conflict}" if conflict else ""
        with self.transaction():
            self._db.executemany(f"INSERT INTO {table} ({columns}) VALUES ({values}){clause}", timed)

    def upsert(self, table: str, key: str, rows: Iterable[Mapping[str, object]]) -> None:
        """Add rows, or update those with the same `key` columns, which keep their time and their order."""
        if listed := list(rows):
            changes = ", ".join(f"{name} = excluded.{name}" for name in listed[0])
            self.insert(table, listed, f"({key}) DO UPDATE SET {changes}")

    def replace_all(self, table: str, rows: Iterable[Mapping[str, object]]) -> None:
        listed = list(rows)
        with self.transaction():
            self.query(f"DELETE FROM {table}")
            self.insert(table, listed)
