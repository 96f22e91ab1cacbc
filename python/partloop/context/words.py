"""Vectors for class names, from a word2vec or GloVe file or from a text encoder."""

import gzip
import logging
import re
import unicodedata
import zlib
from collections.abc import Iterator, Sequence
from io import BufferedIOBase
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from partloop.errors import PartloopError

log = logging.getLogger(__name__)
_LONGEST_LINE = 1 << 20
_TEXT_VALUES = re.compile(rb"[ \t\r\n\d.eE+\-]+")


def spelling(name: str) -> str:
    """`Traffic-Light` and `traffic_light` are both `traffic light`."""
    return re.sub(r"[\s_\-]+", " ", unicodedata.normalize("NFKC", name).casefold()).strip()


def word_vectors(names: Sequence[str], file: Path | None = None) -> NDArray[np.float32]:
    """A unit vector for each name. A name that `file` lacks is reported, and gets an axis of its own."""
    if file is None:
        from partloop.context.text_encoder import encode

        return unit(encode([spelling(name) for name in names]))
    phrases = [spelling(name) for name in names]
    known = _read(file, phrases)
    if not known:
        raise PartloopError(f"{file} has none of the names ({', '.join(names[:5])}); try without --vectors")
    vectors = np.zeros((len(names), len(next(iter(known.values())))), np.float32)
    lacking = []
    for name, phrase, vector in zip(names, phrases, vectors, strict=True):
        for word in [phrase] if phrase in known else phrase.split():
            if word in known:
                vector += unit(known[word])
            else:
                lacking.append(name if word == phrase else f"{word} (in {name})")
    if lacking:
        log.warning(
            "%s has no vector for: %s. Names without one learn from no other.", file, ", ".join(lacking)
        )
    own_axes = np.eye(len(names), dtype=np.float32)[:, ~vectors.any(axis=1)]
    return unit(np.hstack([vectors, own_axes]))


def unit(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    scaled: NDArray[np.float32] = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
    return scaled


def _read(file: Path, phrases: list[str]) -> dict[str, NDArray[np.float32]]:
    """The vectors of these phrases and their words. Lower case wins, and then the first in the file."""
    wanted = {*phrases, *(word for phrase in phrases for word in phrase.split())}
    awaited = set(phrases)
    found: dict[str, NDArray[np.float32]] = {}
    settled = set()
    try:
        with gzip.open(file) if file.suffix.lower() == ".gz" else file.open("rb") as stream:
            size, binary, entries = _entries(stream)
            for word, values in entries:
                written = word.decode(errors="replace")
                key = spelling(written)
                if key not in wanted or key in settled:
                    continue
                plain = written.replace("_", " ") == key
                if plain or key not in found:
                    vector = np.frombuffer(values, "<f4") if binary else np.array(values.split(), np.float32)
                    if len(vector) != size or not np.isfinite(vector).all():
                        raise ValueError(f"{written} does not have {size} finite numbers")
                    found[key] = vector
                if plain:
                    settled.add(key)
                    awaited.discard(key)
                    if not awaited:
                        break
    except (ValueError, EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise PartloopError(
            f"{file} is not a whole word2vec or GloVe file, as text or binary, plain or .gz: {error!s:.200}"
        ) from error
    return found


def _entries(stream: BufferedIOBase) -> tuple[int, bool, Iterator[tuple[bytes, bytes]]]:
    """The vectors' length, whether they are binary, and each word with its values unparsed."""
    lines = filter(bytes.strip, iter(lambda: stream.readline(_LONGEST_LINE), b""))
    first = next(lines, b"").removeprefix(b"\xef\xbb\xbf")
    fields = first.split()
    if len(fields) == 2 and all(field.isdigit() for field in fields):  # word2vec's header
        size, start = int(fields[1]), stream.tell()
        values = next(lines, b"").split(maxsplit=1)[-1:]
        stream.seek(start)
        if values and _TEXT_VALUES.fullmatch(values[0]) and len(values[0].split()) == size:
            return size, False, _text_entries(lines)
        return size, True, _binary_entries(stream, size)
    if len(fields) < 2 or not _TEXT_VALUES.fullmatch(fields[-1]):
        raise ValueError("its first line is neither a count and a length nor a word and its numbers")
    return len(fields) - 1, False, _text_entries(chain([first], lines))


def _text_entries(lines: Iterator[bytes]) -> Iterator[tuple[bytes, bytes]]:
    for line in lines:
        word, *rest = line.split(maxsplit=1)
        # The largest GloVe files have a few entries with spaces in them, such as "at name@domain.com".
        if rest and _TEXT_VALUES.fullmatch(rest[0], 0, 16):
            yield word, rest[0]


def _binary_entries(stream: BufferedIOBase, size: int) -> Iterator[tuple[bytes, bytes]]:
    buffer = b""
    while chunk := stream.read(_LONGEST_LINE):
        buffer += chunk
        start = 0
        while (space := buffer.find(b" ", start)) >= 0 and (end := space + 1 + 4 * size) <= len(buffer):
            yield buffer[start:space].lstrip(b"\n"), buffer[space + 1 : end]
            start = end
        buffer = buffer[start:]
        if len(buffer) > _LONGEST_LINE:
            break
    if buffer.strip():
        raise ValueError("it ends in the middle of a vector")
