"""Other tools' label files, in and out. Foreign conventions end here."""

from partloop.formats.draft import LabelFile
from partloop.formats.readers import read_answers, read_labels

__all__ = ["LabelFile", "read_answers", "read_labels"]
