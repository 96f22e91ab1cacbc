"""Other tools' label files, in and out. Foreign conventions end here."""

from partloop.formats.answers import answers_from_table, read_answers
from partloop.formats.coco_output import write_coco_results
from partloop.formats.draft import LabelFile
from partloop.formats.names import unique_stems
from partloop.formats.readers import as_labels, read_labels
from partloop.formats.sheet import csv_bytes
from partloop.formats.writers import FORMATS, check_destination, format_for, write_labels

__all__ = [
    "FORMATS",
    "LabelFile",
    "answers_from_table",
    "as_labels",
    "check_destination",
    "csv_bytes",
    "format_for",
    "read_answers",
    "read_labels",
    "unique_stems",
    "write_coco_results",
    "write_labels",
]
