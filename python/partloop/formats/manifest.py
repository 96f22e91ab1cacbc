"""The hidden file in an exported folder: which files are partloop's, and what the format has no place for.

Version 2 added splits, probabilities and the model-labelled mark to each photo's record.
"""

import json
import os
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from partloop.data.labels import LabelledPhoto
from partloop.errors import PartloopError
from partloop.formats import extras
from partloop.formats.draft import Draft, Entry
from partloop.formats.parsing import number, parse_json, read_text, reading, size_of
from partloop.photos import content_hash
from partloop.runtime.outputs import EXPORT_NAME

VERSION = 2
_LABEL_SUFFIXES = (".json", ".xml", ".txt", ".yaml")


def record(photo: LabelledPhoto, file_name: str, is_yolo: bool) -> dict[str, Any]:
    """What to remember of a photo."""
    facts = {"file": file_name, "size": [photo.width, photo.height], **extras.describe(photo)}
    if is_yolo:
        facts["ignored"] = [
            [item.category, *item.box, item.probability] for item in photo.annotations if item.ignore
        ]
        if any(item.probability < 1 for item in photo.annotations):
            facts["probabilities"] = [item.probability for item in photo.annotations if not item.ignore]
    return facts


def document(format: str, files: dict[str, str | None], photos: dict[str, dict[str, Any]]) -> bytes:
    """Both are keyed by a file's place in the folder. `files` has the hash of each finished label file."""
    content = {"version": VERSION, "format": format, "files": files, "photos": photos}
    return json.dumps(content, default=float).encode()


def is_export(folder: Path) -> bool:
    return (folder / EXPORT_NAME).is_file()


def load(folder: Path) -> dict[str, Any]:
    """The manifest of an exported folder, or {} for any other folder."""
    path = folder / EXPORT_NAME
    if not is_export(folder):
        return {}
    content = parse_json(read_text(path), path)
    if not isinstance(content, dict) or content.get("version") not in (1, VERSION):
        raise PartloopError(f"{path} is from another version of partloop; upgrade, or delete the file")
    return content


def has_own_val(content: dict[str, Any]) -> bool:
    """Whether partloop, unasked, held photos out of this YOLO export so that Ultralytics can validate."""
    return isinstance(files := content.get("files"), dict) and "train.txt" in files


def refuse_unfinished(source: Path) -> None:
    """Raises PartloopError if `source` is, or lies in, an export that was stopped before its end."""
    source = Path(os.path.abspath(source))  # noqa: PTH100 - links must stay as they are
    for folder in filter(is_export, (source, *source.parents[:3])):
        with reading(folder / EXPORT_NAME):
            files = load(folder)["files"]
            # An export lists its files first, and adds the label files' hashes last.
            unwritten = [name for name, mark in files.items() if not mark and name.endswith(_LABEL_SUFFIXES)]
        inside = source.relative_to(folder).as_posix()
        if unwritten and (inside == "." or any(f"{name}/".startswith(f"{inside}/") for name in files)):
            raise PartloopError(
                f"{folder} is an unfinished export: it was stopped, or the disk filled up. Export it again"
            )


def restore(draft: Draft) -> None:
    """Adds what was remembered to photos that were read from an exported folder."""

    @cache
    def export_of(home: Path) -> tuple[Path, str, dict[str, Any]]:
        home = Path(os.path.abspath(home))  # noqa: PTH100
        folder = next(filter(is_export, home.parents[:2]), home)
        return folder, home.relative_to(folder).as_posix(), load(folder)

    for entry in draft.entries.values():
        if entry.label_file:
            folder, place, content = export_of(entry.home)
            key = f"{place}/{entry.label_file.name}"
            if content:
                with reading(folder / EXPORT_NAME):
                    if known := content["photos"].get(key):
                        _restore(entry, known, content["files"].get(key), has_own_val(content))


def _restore(entry: Entry, known: dict[str, Any], mark: str | None, val_is_ours: bool) -> None:
    assert entry.label_file
    entry.alias = entry.alias or known["file"]
    entry.size = entry.size or size_of(*known["size"])
    extras.restore(entry, {key: known.get(key) for key in ("checked", "credit")})
    if val_is_ours and entry.split != "test":
        entry.split = None
    if entry.fractions:
        entry.model_labelled &= bool(entry.annotations)
        # Once somebody has edited the file, it is no longer what the record describes.
        is_needed = known.get("model_labelled") or "probabilities" in known
        if is_needed and entry.label_file.is_file() and content_hash(entry.label_file) == mark:
            entry.model_labelled = bool(known.get("model_labelled"))
            for index, probability in enumerate(known.get("probabilities", ())):
                entry.annotations[index] = replace(entry.annotations[index], probability=number(probability))
    width, height = known["size"]
    for category, x1, y1, x2, y2, probability in known.get("ignored", ()):
        entry.add(category, (x1 / width, y1 / height, x2 / width, y2 / height), probability, True)
