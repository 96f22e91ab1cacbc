"""Writing files so that neither a crash nor a second process spoils one."""

import fcntl
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from partloop.errors import PartloopError

PathLike = str | os.PathLike[str]


def write_atomically(path: Path, content: bytes) -> None:
    draft = path.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        draft.unlink(missing_ok=True)


def is_stream(path: Path) -> bool:
    """/dev/stdout is one even when the shell has sent it to a file."""
    is_descriptor = str(path).startswith(("/dev/stdout", "/dev/stderr", "/dev/fd/"))
    return is_descriptor or path.is_char_device() or path.is_fifo()


def _followed(path: Path) -> Path:
    return path.resolve() if path.is_symlink() else path


def write_named(path: Path, content: bytes) -> None:
    """To a path that the user names, which may be a link, a pipe or a device."""
    if is_stream(path):
        with path.open("ab") as stream:
            stream.write(content)
    else:
        write_atomically(_followed(path), content)


@contextmanager
def exclusively(path: Path, refusal: str) -> Iterator[BinaryIO]:
    """The file, open to read and append. The system unlocks it when its process ends, however it ends."""
    with path.open("a+b") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise PartloopError(refusal) from None
        try:
            yield file
        finally:
            fcntl.flock(file, fcntl.LOCK_UN)  # A child process may still hold the file open.


def require_writable(path: Path) -> None:
    """Makes the file's folder, so that long work fails before it starts and not when it is saved."""
    folder = _followed(path).parent
    folder.mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):
        raise PermissionError(f"{folder} is not writable")
