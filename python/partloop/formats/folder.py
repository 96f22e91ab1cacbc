"""Writing a folder of labels and photos without harming what else is in it."""

import hashlib
import io
from pathlib import Path
from typing import Any

from PIL import Image

from partloop.errors import PartloopError
from partloop.formats import manifest
from partloop.formats.parsing import reading
from partloop.formats.repairs import some
from partloop.photos import content_hash, photo_header, read_photo
from partloop.runtime.files import write_atomically
from partloop.runtime.outputs import EXPORT_NAME, is_kept, release
from partloop.runtime.progress import progress

_SUFFIXES = {"JPEG": ".jpg", "PNG": ".png", "WEBP": ".webp", "TIFF": ".tif", "BMP": ".bmp"}
_ENTRY_POINTS = {
    "data.yaml",
    "annotations.json",
    "annotations.xml",
    "tasks.json",
    "ImageSets/Main/trainval.txt",
}
"""What other tools open. They are removed first and written last, so that those tools see no half export."""
_SPELLINGS = {".jpeg": ".jpg", ".tiff": ".tif"}


class PhotoCopy:
    """A photo as other tools can use it. Many ignore EXIF or cannot open HEIC, so those are saved again."""

    def __init__(self, path: Path) -> None:
        self.path = path
        header = photo_header(path)
        self._unchanged = header.orientation == 1 and header.format in _SUFFIXES
        if self._unchanged:
            fits = _SPELLINGS.get(path.suffix.lower(), path.suffix.lower()) == _SUFFIXES[header.format]
            self.suffix = path.suffix if fits else _SUFFIXES[header.format]
        else:
            self.suffix = ".png" if header.format in ("PNG", "TIFF", "GIF") else ".jpg"
        # A photo that is cut short has a valid header.
        read_photo(path, at_least=1)

    def content(self) -> bytes:
        if self._unchanged:
            return self.path.read_bytes()
        encoded = io.BytesIO()
        Image.fromarray(read_photo(self.path)).save(
            encoded, "PNG" if self.suffix == ".png" else "JPEG", quality=95
        )
        return encoded.getvalue()


def check_folder(out: Path, format: str) -> dict[str, str | None]:
    """The files of an earlier export in `out`. Raises PartloopError if it may not be replaced."""
    if out.exists() and not out.is_dir():
        raise PartloopError(f"{out} is a file, but {format} labels are written to a folder")
    if not (earlier := manifest.load(out)):
        return {}
    if is_kept(out) or (out / ".partloop-kept").exists():  # The latter is the mark of version 0.1.0.
        raise PartloopError(f"a project has read labels from {out}; name a new folder, or delete it")
    with reading(out / EXPORT_NAME):
        if earlier["format"] != format:
            raise PartloopError(f"{out} holds an export as {earlier['format']}; name another folder")
        ours = {name: mark for name, mark in earlier["files"].items() if _is_inside(out, name)}
    if edited := [name for name, mark in ours.items() if mark and _differs(out / name, mark)]:
        raise PartloopError(
            f"{out} has been edited since it was written ({some(edited)}); name a new folder, or delete it"
        )
    return ours


def write_folder(
    out: Path, format: str, files: dict[str, bytes | PhotoCopy], photos: dict[str, dict[str, Any]]
) -> None:
    """Replaces an earlier export of the same format in `out`, and never an edited or any other file."""
    ours = check_folder(out, format)
    release(out)
    if foreign := [name for name in files if name not in ours and (out / name).exists()]:
        raise PartloopError(f"{out} already holds {some(foreign)}; name a new folder, or move them away")
    for folder in {(out / name).parent for name in files}:
        if not folder.resolve().is_relative_to(out.resolve()):
            raise PartloopError(f"{folder} is a link that leads out of {out}; name a new folder")
        folder.mkdir(parents=True, exist_ok=True)
    # Listed without hashes, the files mark the export as unfinished, and may be replaced by a second try.
    write_atomically(out / EXPORT_NAME, manifest.document(format, dict.fromkeys([*ours, *files]), photos))
    for name in ours.keys() & _ENTRY_POINTS:
        (out / name).unlink(missing_ok=True)
    for name, item in progress(files.items(), title="Writing", unit="file"):
        if isinstance(item, PhotoCopy) and item.path.resolve() == (out / name).resolve():
            continue
        content = item if isinstance(item, bytes) else item.content()
        if name in _ENTRY_POINTS:
            write_atomically(out / name, content)
            continue
        (out / name).unlink(missing_ok=True)  # It may be a link.
        (out / name).write_bytes(content)
    for name in ours.keys() - files.keys():
        (out / name).unlink(missing_ok=True)
    marks = {
        name: hashlib.sha256(item).hexdigest() if isinstance(item, bytes) else None
        for name, item in files.items()
    }
    write_atomically(out / EXPORT_NAME, manifest.document(format, marks, photos))


def _differs(path: Path, mark: str) -> bool:
    return path.is_file() and content_hash(path) != mark


def _is_inside(folder: Path, name: str) -> bool:
    return ".." not in name.split("/") and (folder / name).parent.resolve().is_relative_to(folder.resolve())
