"""Tables as spreadsheets and people save them, and CSV that is safe to open in a spreadsheet."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from partloop.errors import PartloopError
from partloop.formats.parsing import Place, number, size_of

if TYPE_CHECKING:
    from _csv import Reader

NO_VALUE = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "\u2013", "\u2014", "\\n", "<na>"}
_TITLE_LINES = 50
_FORMULA = re.compile(r"['\s]*[=+\-@]|'*[\t\r]")
_NEEDS_CARE = re.compile(r"[=+\-@;\t\r]")
_PLAIN_NUMBER = re.compile(r"-\d+(\.\d+)?")
_GROUPED = re.compile(r"[+-]?[1-9]\d?[.,]\d{3}")
_SPACES = re.compile(r"(?<=\d)[\s'\u2019](?=\d{3}(?!\d))|\s*px$")

# One cell holds all of an MTurk answer, which can be longer than the default of 128 kB.
csv.field_size_limit(max(csv.field_size_limit(), 1 << 24))


def column_key(title: str) -> str:
    """`X min`, `x_min` and `xmin (px)` are one column."""
    return re.sub(r"\((px|pixels?)\)|\[(px|pixels?)\]|[\W_]", "", title.lower())


class Sheet(Place):
    """The rows below the first line that `is_header` accepts, whichever separator they have."""

    def __init__(self, text: str, path: Path, is_header: Callable[[list[str]], bool]) -> None:
        self.path = path
        self.line = 0
        self.keys: list[str] = []
        """Empty if there is no such line."""
        self._text = text
        self._decimal_mark: str | None = None
        lines = islice(io.StringIO(text[:1_000_000], newline=""), _TITLE_LINES)
        for self._above, line in enumerate(lines):
            for self.separator in (",", ";", "\t", "|", " "):
                self.titles = [cell.strip() for cell in next(self._reader([line]), [])]
                keys = [column_key(title) for title in self.titles]
                if is_header(keys):
                    self.keys = keys
                    return

    def assume_header(self, titles: list[str]) -> None:
        """For a comma-separated file that starts with its first row."""
        self.titles, self.keys, self.separator, self._above = titles, titles, ",", -1

    def _reader(self, lines: Iterable[str]) -> "Reader":
        return csv.reader(lines, delimiter=self.separator, skipinitialspace=True)

    def _body(self) -> "Reader":
        return self._reader(islice(io.StringIO(self._text, newline=""), self._above + 1, None))

    def column(self, *keys: str) -> int | None:
        """The position of the first of these columns that the table has."""
        for key in keys:
            if self.keys.count(key) > 1:
                raise PartloopError(
                    f"{self.path} has two columns named {self.titles[self.keys.index(key)]!r}"
                )
            if key in self.keys:
                return self.keys.index(key)
        return None

    def rows(self) -> Iterator[list[str]]:
        """Rows as long as the header, without empty ones and repeats of the header. Keeps `line` current."""
        width, later_titles, lines_read = len(self.keys), self.titles[1:], 0
        reader, last_title = self._body(), self.titles[-1]
        try:
            for cells in reader:
                self.line = self._above + 2 + lines_read
                self.at = f"line {self.line}"
                if reader.line_num > lines_read + 1 and any(map(self._holds_rows, cells)):
                    raise ValueError("a quotation mark is never closed")
                lines_read = reader.line_num
                row = list(map(str.strip, cells))
                if not any(row) or (row[-1] == last_title and row[1:] == later_titles):
                    continue
                if len(row) > width and any(row[width:]):
                    raise ValueError(
                        f"{len(row)} cells under {width} columns; put quotes around any value "
                        f"that contains {self.separator!r}"
                    )
                yield row if len(row) >= width else row + [""] * (width - len(row))
        except csv.Error as error:
            raise ValueError(f"not valid CSV: {error}") from error
        self.at = ""

    def _holds_rows(self, cell: str) -> bool:
        return any(line.count(self.separator) == len(self.keys) - 1 for line in cell.splitlines()[1:])

    def learn_decimal_mark(self, columns: Sequence[int]) -> None:
        """Finds out from these columns whether 1,234 is about one or about a thousand."""
        if self.separator == "," and '"' not in self._text:
            self._decimal_mark = "."
            return
        marks, has_comma = set(), False
        for cells in self.rows():
            for cell in (cells[column] for column in columns):
                if "," in cell or "." in cell:
                    has_comma = has_comma or "," in cell
                    if not _GROUPED.fullmatch(cell) and cell[-1].isdigit():
                        marks.add("," if cell.rfind(",") > cell.rfind(".") else ".")
        if not has_comma and (marks or self.separator != ";"):
            self._decimal_mark = "."
        elif len(marks) == 1:
            self._decimal_mark = marks.pop()

    def plain_numbers(self, cells: Sequence[str]) -> list[float] | None:
        """The quick way, for cells that need no care."""
        if self._decimal_mark == ".":
            try:
                values = list(map(float, cells))
            except ValueError:
                return None
            if math.isfinite(sum(values)):
                return values
        return None

    def number(self, cell: str) -> float:
        if cell.isdecimal() and len(cell) < 99:
            return float(cell)
        text = _SPACES.sub("", unicodedata.normalize("NFKC", cell)).replace("\u2212", "-")
        if _GROUPED.fullmatch(text):
            if self._decimal_mark is None:
                raise ValueError(
                    f"{cell} could be a decimal or have a thousands separator; "
                    "save it with commas between cells, decimal points and no thousands separators"
                )
            if self._decimal_mark not in text:
                text = re.sub("[.,]", "", text)
        elif "," in text and "." in text:
            text = text.replace("," if text.rfind(",") < text.rfind(".") else ".", "")
        if text.endswith("%"):
            raise ValueError(f"{cell} is a percentage; give a plain number")
        return number(text)

    def size(self, width: str, height: str) -> tuple[int, int] | None:
        """A photo's sides are whole, so 1,024 and 1.024 can only be thousands."""
        if width.isdecimal() and height.isdecimal():
            return size_of(int(width), int(height))
        if width.lower() in NO_VALUE or height.lower() in NO_VALUE:
            return None
        sides = (re.sub(r"^(\d{1,2})[.,](\d{3})$", r"\1\2", cell) for cell in (width, height))
        return size_of(*map(self.number, sides))


class MemorySheet(Sheet):
    """A table that a program holds. Its numbers have a decimal point, and its rows count from 0."""

    def __init__(self, columns: dict[str, list[object]]) -> None:
        self.path, self.line, self._decimal_mark = Path("the table"), 0, "."
        self.titles = list(columns)
        self.keys = list(map(column_key, self.titles))
        self._columns = list(columns.values())

    def rows(self) -> Iterator[list[str]]:
        for line, cells in enumerate(zip(*self._columns, strict=True)):
            self.line, self.at = line, f"row {line} (counting from 0)"
            if any(row := list(map(cell_text, cells))):
                yield row
        self.at = ""

    def learn_decimal_mark(self, columns: Sequence[int]) -> None:
        """It is known."""


def cell_text(cell: object) -> str:
    """Empty for None and for the missing values of NumPy and pandas."""
    if isinstance(cell, str):
        return cell.strip()
    text = str(cell)
    return "" if text in ("None", "nan", "<NA>", "NaT") else text


def as_text(cell: str) -> str:
    """Undoes the guard that `csv_bytes` puts before a formula."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def csv_bytes(rows: Iterable[Sequence[str]]) -> bytes:
    """UTF-8 CSV in which a cell that a spreadsheet would run has an apostrophe in front."""
    text = io.StringIO()
    plain = csv.writer(text, lineterminator="\n")
    # Where the separator is a semicolon, a spreadsheet would start a new cell in the middle of bare text.
    quoted = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_ALL)
    for row in rows:
        joined = "".join(row)
        if not _NEEDS_CARE.search(joined):
            plain.writerow(row)
            continue
        writer = quoted if re.search(r"[;\t\r]", joined) else plain
        writer.writerow(
            f"'{cell}" if _FORMULA.match(cell) and not _PLAIN_NUMBER.fullmatch(cell) else cell for cell in row
        )
    return text.getvalue().encode(errors="backslashreplace")
