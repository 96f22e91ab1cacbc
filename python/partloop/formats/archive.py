"""ZIP files and embedded photos, unpacked into the cache so that nothing is written beside them."""

import hashlib
import os
import shutil
import stat
import tempfile
import time
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path

from partloop.errors import PartloopError
from partloop.photos import is_stray
from partloop.runtime.files import write_atomically
from partloop.runtime.folders import cache_folder
from partloop.runtime.progress import progress

MAX_MEMBERS = 1_000_000
MAX_BYTES = 100 << 30
MAX_RATIO = 200
"""How many times larger than the ZIP its files may be, once they pass `_ANY_RATIO_BYTES`."""
_ANY_RATIO_BYTES = 256 << 20
_UNUSED_SECONDS = 7 * 24 * 3600
_UNPACKED_TIME = 1_600_000_000
"""The modification time that unpacked files are given, so that a later write shows without reading them."""


def unpacked_root() -> Path:
    return cache_folder() / "unpacked"


def unpack(path: Path) -> Path:
    """The folder that holds the ZIP's files. It is used again while they are all there, unchanged.

    Raises PartloopError if the ZIP is damaged, encrypted, past a limit, or names a file outside itself.
    """
    try:
        with zipfile.ZipFile(path) as archive:
            members = _members(archive, path)
            listing = repr([(name, member.file_size, member.CRC) for name, member in members.items()])
            folder = _place(listing.encode(errors="backslashreplace"))
            if not _is_whole(folder, members):
                _extract(archive, members, folder, path)
    except (PartloopError, OSError, MemoryError):
        raise
    except Exception as error:  # Each decompressor has errors of its own.
        raise PartloopError(f"{path} is damaged or unfinished ({error}); download it again") from error
    os.utime(folder)
    return folder


def store_photo(content: bytes, name: str) -> Path:
    """A file for a photo that is embedded in its labels. `name` must be a safe file name."""
    path = _place(content) / name
    path.parent.mkdir(exist_ok=True)
    if not (path.is_file() and path.read_bytes() == content):
        write_atomically(path, content)
    os.utime(path.parent)
    return path


def _place(content: bytes) -> Path:
    root = unpacked_root().absolute()
    root.mkdir(parents=True, exist_ok=True)
    return root / hashlib.sha256(content).hexdigest()[:24]


def _members(archive: zipfile.ZipFile, path: Path) -> dict[str, zipfile.ZipInfo]:
    """By their paths in the folder."""
    listed = archive.infolist()
    size = sum(member.file_size for member in listed)
    if len(listed) > MAX_MEMBERS or size > MAX_BYTES:
        raise PartloopError(
            f"{path} is past the limit of {MAX_MEMBERS:,} files or {MAX_BYTES >> 30} GB; unpack it yourself"
        )
    if size > max(_ANY_RATIO_BYTES, MAX_RATIO * path.stat().st_size):
        raise PartloopError(f"{path} would unpack to more than the limit of {MAX_RATIO} times its size")
    members: dict[str, zipfile.ZipInfo] = {}
    for member in listed:
        name = member.filename.replace("\\", "/")
        if not member.flag_bits & 0x800:
            # macOS writes UTF-8 names without the flag that says so.
            with suppress(UnicodeError):
                name = name.encode("cp437").decode()
        parts = [part for part in name.split("/") if part not in ("", ".")]
        if not parts:
            continue
        if name.startswith("/") or ".." in parts or stat.S_ISLNK(member.external_attr >> 16):
            raise PartloopError(f"{path} holds {name!r}, which is a link or lies outside its folder")
        if member.flag_bits & 1:
            raise PartloopError(f"{path} needs a password; unpack it yourself and name the folder")
        key = "/".join(parts) + "/" * name.endswith("/")
        if not any(map(is_stray, parts)) and members.setdefault(key, member).CRC != member.CRC:
            raise PartloopError(f"{path} holds two different files named {name!r}")
    return members


def _is_whole(folder: Path, members: dict[str, zipfile.ZipInfo]) -> bool:
    try:
        return folder.is_dir() and all(
            name.endswith("/") or _is_unchanged(folder / name, member) for name, member in members.items()
        )
    except OSError:
        return False


def _is_unchanged(path: Path, member: zipfile.ZipInfo) -> bool:
    found = path.stat()
    if found.st_size != member.file_size:
        return False
    if found.st_mtime == _UNPACKED_TIME:
        return True
    crc = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            crc = zlib.crc32(block, crc)
    return crc == member.CRC


def _extract(archive: zipfile.ZipFile, members: dict[str, zipfile.ZipInfo], folder: Path, path: Path) -> None:
    for old in folder.parent.iterdir():
        with suppress(OSError):
            if time.time() - old.stat().st_mtime > _UNUSED_SECONDS:
                shutil.rmtree(old)
    size = sum(member.file_size for member in members.values())
    if size > shutil.disk_usage(folder.parent).free:
        raise PartloopError(
            f"{path} needs {size >> 20:,} MB in {folder.parent}; set PARTLOOP_CACHE to a folder with room"
        )
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        new = Path(scratch, "new")
        new.mkdir()
        for name, member in progress(members.items(), title="Unpacking", unit="file"):
            try:
                (new / name.rpartition("/")[0]).mkdir(parents=True, exist_ok=True)
                if not name.endswith("/"):
                    # zipfile stops at the stated size, and checks the CRC.
                    with archive.open(member) as packed, (new / name).open("xb") as file:
                        shutil.copyfileobj(packed, file)
                    os.utime(new / name, (time.time(), _UNPACKED_TIME))
            except OSError as error:
                raise PartloopError(
                    f"cannot unpack {name!r} from {path}: {error.strerror or error}"
                ) from error
        if not _is_whole(folder, members):  # Another process may have finished first.
            shutil.rmtree(folder, ignore_errors=True)
            try:
                new.rename(folder)
            except OSError:
                if not _is_whole(folder, members):
                    raise
