"""CLIP's byte-pair encoding (Radford et al. 2021), from a model's `vocab.json` and `merges.txt`."""

import json
import re
import unicodedata
from itertools import pairwise
from pathlib import Path

_WORDS = re.compile(r"'(?:s|t|re|ve|m|ll|d)|[^\W\d_]+|\d|(?:[^\s\w]|_)+")
_PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
# The vocabulary writes a printable byte as itself, and the others as the characters from 256 on.
CHARACTERS = {byte: chr(byte) for byte in _PRINTABLE} | {
    byte: chr(256 + rank) for rank, byte in enumerate(sorted(set(range(256)).difference(_PRINTABLE)))
}


class Tokenizer:
    def __init__(self, vocabulary: Path, merges: Path) -> None:
        self._ids: dict[str, int] = json.loads(vocabulary.read_bytes())
        rules = merges.read_text(encoding="utf-8").splitlines()[1:]
        self._ranks = {tuple(rule.split()): rank for rank, rule in enumerate(rules)}

    def encode(self, text: str, limit: int) -> list[int]:
        """At most `limit` token ids, the start and end marks included. A longer text is cut."""
        words = _WORDS.findall(unicodedata.normalize("NFC", text).lower())[:limit]
        pieces = [piece for word in words for piece in self._pieces(word[:100])][: limit - 2]
        return [self._ids[piece] for piece in ("<|startoftext|>", *pieces, "<|endoftext|>")]

    def _pieces(self, word: str) -> list[str]:
        pieces = [CHARACTERS[byte] for byte in word.encode(errors="replace")]
        pieces[-1] += "</w>"
        while merges := [
            (self._ranks[two], at) for at, two in enumerate(pairwise(pieces)) if two in self._ranks
        ]:
            _, at = min(merges)
            pieces[at : at + 2] = [pieces[at] + pieces[at + 1]]
        return pieces
