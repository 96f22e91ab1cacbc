"""Turning files into text, JSON and XML, within the limits."""

import json
import math
import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from partloop.errors import PartloopError

MAX_FILE_BYTES = 2 << 30
MAX_BOXES = 20_000
MAX_XML_DEPTH = 1000
IGNORE_FLAGS = ("difficult", "iscrowd", "is_crowd", "ignore")
"""The attributes by which tools mark a region that counts neither for nor against."""
_NOT_SPACE = re.compile(r"\S")


def read_bytes(path: Path) -> bytes:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise PartloopError(f"{path} is larger than the limit of {MAX_FILE_BYTES >> 30} GB; split it")
    return path.read_bytes()


def read_text(path: Path) -> str:
    content = read_bytes(path)
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise PartloopError(
            f'{path}, line {line}: this is not UTF-8 text; save it as UTF-8 (in a spreadsheet, "CSV UTF-8")'
        ) from error


def parse_json(text: str, where: object) -> Any:
    with _json_errors(where):
        return json.loads(text)


def parse_json_values(text: str, where: object) -> list[Any]:
    """The items of a JSON list, or the values of JSON lines, or one value."""
    decoder, values, at = json.JSONDecoder(), [], 0
    with _json_errors(where):
        while start := _NOT_SPACE.search(text, at):
            value, at = decoder.raw_decode(text, start.start())
            values.append(value)
    return values[0] if len(values) == 1 and isinstance(values[0], list) else values


@contextmanager
def _json_errors(where: object) -> Iterator[None]:
    try:
        yield
    except RecursionError as error:
        raise PartloopError(f"{where}: the JSON is nested too deeply") from error
    except ValueError as error:
        is_cut = isinstance(error, json.JSONDecodeError) and (
            error.msg.startswith("Unterminated") or not error.doc[error.pos :].strip()
        )
        advice = "; the file is unfinished, so export it again" if is_cut else ""
        raise PartloopError(f"{where}: not valid JSON: {error}{advice}") from error


def parse_xml(path: Path) -> ElementTree.Element:
    """Expat fetches no external entity, and itself refuses entities that multiply."""
    depth = 0
    try:
        for event, element in _xml_events(read_bytes(path).lstrip()):
            depth += 1 if event == "start" else -1
            if depth > MAX_XML_DEPTH:
                raise PartloopError(
                    f"{path}: the XML is nested more deeply than the limit of {MAX_XML_DEPTH:,} levels"
                )
            if depth == 0:
                root = element
    except PartloopError:
        raise
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise PartloopError(f"{path}: not valid XML: {error}") from error
    return root


def _xml_events(content: bytes) -> Iterator[tuple[str, ElementTree.Element]]:
    """The pieces grow, since Expat reads an unfinished tag again from its start with each one."""
    parser: Any = ElementTree.XMLPullParser(("start", "end"))
    start = 0
    while start < len(content):
        end = start + max(1 << 16, start // 4)
        parser.feed(content[start:end])
        yield from parser.read_events()
        start = end
    parser.close()
    yield from parser.read_events()


def number(value: Any) -> float:
    """A finite number, from a number or from text with a decimal point or comma."""
    try:
        result = float(value.replace(",", ".") if isinstance(value, str) else value)
    except (TypeError, ValueError, OverflowError):
        result = math.nan
    if not math.isfinite(result):
        raise ValueError("a number is missing" if value in (None, "") else f"{value!r:.60} is not a number")
    return result


def size_of(width: Any, height: Any) -> tuple[int, int] | None:
    """A stated size. Tools that do not know it write nothing or 0."""
    size = round(number(width or 0)), round(number(height or 0))
    return size if min(size) > 0 else None


@lru_cache(maxsize=4096)
def category_name(text: str) -> str:
    """Without the differences that nobody can see: padding, and how an accent is composed."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").strip().strip("\0\u200b\ufeff")


def identifier(value: object) -> str:
    """1, 1.0 and "1" are one id."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def text_of(value: object) -> str:
    """A name from JSON, in which it may be a number or null."""
    return "" if value is None else identifier(value)


def is_true(value: object) -> bool:
    return str(value).strip().lower() in ("1", "1.0", "true", "yes", "y", "x", "wahr", "vrai")


class Place:
    """Where in a file a reader is, for the message if it fails."""

    at = ""


@contextmanager
def reading(path: object, place: Place | None = None) -> Iterator[Place]:
    """Turns what a wrongly shaped file makes a reader raise into an error that names the place."""
    place = place or Place()
    try:
        yield place
    except PartloopError:
        raise
    except (LookupError, TypeError, AttributeError, ValueError, ArithmeticError) as error:
        if isinstance(error, KeyError):
            reason = f"{error} is missing"
        elif isinstance(error, ValueError):
            reason = str(error)
        else:
            reason = f"a value is of the wrong kind ({error})"
        raise PartloopError(f"{', '.join(filter(None, (str(path), place.at)))}: {reason}") from error
