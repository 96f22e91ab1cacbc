"""The hidden file in an exported folder: which files are ours, and what the format has no place for."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from partloop.data.labels import Credit, LabelledPhoto
from partloop.errors import PartloopError
from partloop.formats.draft import Draft
from partloop.formats.parsing import number, parse_json, read_text, reading, size_of
from partloop.runtime.outputs import EXPORT_NAME

NAME = EXPORT_NAME
VERSION = 1


def record(photo: LabelledPhoto, file_name: str, with_ignored: bool) -> dict[str, Any]:
    """What to remember of a photo."""
    ignored = [[item.category, *item.box, item.probability] for item in photo.annotations if item.ignore]
    return {
        "file": file_name,
        "size": [photo.width, photo.height],
        "checked": None if photo.checked is None else dict(photo.checked),
        "credit": photo.credit and asdict(photo.credit),
        "ignored": ignored if with_ignored else [],
    }


def document(format: str, files: dict[str, str | None], photos: dict[str, dict[str, Any]]) -> bytes:
    """Both are keyed by a file's place in the folder. `files` has the hash of each finished label file."""
    content = {"version": VERSION, "format": format, "files": files, "photos": photos}
    return json.dumps(content, default=float).encode()


def is_export(folder: Path) -> bool:
    return (folder / NAME).is_file()


def load(folder: Path) -> dict[str, Any]:
    path = folder / NAME
    if not is_export(folder):
        return {}
    content = parse_json(read_text(path), path)
    if not isinstance(content, dict) or content.get("version") != VERSION:
        raise PartloopError(f"{path} is from another version of partloop; upgrade, or delete the file")
    return content


def restore(draft: Draft) -> None:
    """Adds what was remembered to photos that were read from an exported folder."""
    manifests: dict[Path, dict[str, Any]] = {}
    for entry in draft.entries.values():
        if entry.label_file is None:
            continue
        if entry.home not in manifests:
            manifests[entry.home] = load(entry.home.absolute().parent)
        if not manifests[entry.home]:
            continue
        with reading(entry.home / ".." / NAME):
            key = f"{entry.home.absolute().name}/{entry.label_file.name}"
            if known := manifests[entry.home]["photos"].get(key):
                entry.alias = entry.alias or known["file"]
                entry.size = entry.size or size_of(*known["size"])
                if known["checked"] is not None:
                    entry.checked = {name: number(sure) for name, sure in known["checked"].items()}
                entry.credit = known["credit"] and Credit(**known["credit"])
                width, height = known["size"]
                for category, x1, y1, x2, y2, sure in known["ignored"]:
                    entry.add(category, (x1 / width, y1 / height, x2 / width, y2 / height), sure, True)
