"""The page's lasting address. It has a file of its own, since the page is up before there is a store."""

import secrets
from contextlib import ExitStack
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from partloop.errors import PartloopError
from partloop.runtime.files import exclusively

ADDRESS_FILE = ".page"


class _Saved(BaseModel):
    version: Literal[1] = 1
    secret: str = Field(default_factory=lambda: secrets.token_hex(16), pattern="^[0-9a-f]{32}$")
    port: int = Field(default=0, ge=0, le=65535)
    link: str = ""


class AlreadyOpen(PartloopError):
    """Another process serves this folder's page, at `link`."""

    def __init__(self, folder: Path, link: str) -> None:
        super().__init__(
            f"another partloop is already running on {folder}. Use its page, or stop it first: {link}"
        )
        self.link = link


def _read(path: Path) -> _Saved:
    try:
        return _Saved.model_validate_json(path.read_bytes())
    except ValidationError:
        return _Saved()


class Address:
    """Holds the folder's address until it is closed. Raises AlreadyOpen if another process holds it."""

    def __init__(self, folder: Path) -> None:
        path = folder / ADDRESS_FILE
        folder.mkdir(parents=True, exist_ok=True)
        path.touch(0o600)
        self._held = ExitStack()
        try:
            self._file = self._held.enter_context(exclusively(path, ""))
        except PartloopError:
            raise AlreadyOpen(folder, _read(path).link) from None
        self._saved = _read(path)
        self.port, self.prefix = self._saved.port, f"/owner/{self._saved.secret}/"

    def save(self, port: int, link: str) -> None:
        if (port, link) != (self._saved.port, self._saved.link):
            self._saved.port, self._saved.link = port, link
            self._file.truncate(0)  # In place, because the lock is on this very file.
            self._file.write(self._saved.model_dump_json().encode())
            self._file.flush()

    def close(self) -> None:
        self._held.close()
