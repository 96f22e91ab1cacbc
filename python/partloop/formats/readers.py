"""Telling formats apart, and reading them."""

import os
from pathlib import Path

from partloop.formats import coco, table
from partloop.formats.draft import Draft, LabelFile
from partloop.formats.parsing import parse_json, read_text, reading
from partloop.formats.repairs import Repairs
from partloop.formats.sheet import Sheet
from partloop.formats.verdicts import as_answers
from partloop.labels import Answer


def read_labels(path: str | os.PathLike[str], *, images: str | os.PathLike[str] | None = None) -> LabelFile:
    path, draft = Path(path), Draft()
    coco.read(parse_json(read_text(path), path), path, draft)
    return draft.finish(path, Path(images) if images else None)


def read_answers(path: str | os.PathLike[str]) -> list[Answer]:
    path, repairs = Path(path), Repairs()
    with reading(path):
        return as_answers(
            table.read_verdicts(Sheet(read_text(path), path, table.is_header), repairs), repairs
        )
