"""Other tools' label files, in and out. Foreign conventions end here."""

from partloop.formats.coco_output import write_coco_results
from partloop.formats.draft import LabelFile
from partloop.formats.names import unique_stems
from partloop.formats.readers import as_labels, read_answers, read_labels
from partloop.formats.sheet import csv_bytes
from partloop.formats.writers import FORMATS, format_for, write_labels

__all__ = [
    "FORMATS",
    "LabelFile",
    "as_labels",
    "csv_bytes",
    "format_for",
    "read_answers",
    "read_labels",
    "unique_stems",
    "write_coco_results",
    "write_labels",
]
