"""File names made from users' text, which can neither leave their folder nor overwrite one another."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

from partloop.formats.locate import name_parts, stem_of

_MAX_BYTES = 180
_UNSAFE = re.compile(r'[<>:"/\\|?*\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\ud800-\udfff]|^[.\s]|[.\s]$')
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:8]


def safe_name(text: str) -> str:
    """One file name that is valid, and not hidden, on Linux, macOS and Windows."""
    name = _UNSAFE.sub("_", text) or "_"
    if len(name.encode()) > _MAX_BYTES:
        name = f"{name.encode()[: _MAX_BYTES - 9].decode(errors='ignore')}-{_digest(text)}"
    return f"_{name}" if _DEVICE.match(name) else name


def unique_stems(names: Sequence[str]) -> list[str]:
    """A safe stem for each photo's name or path. They differ even where letter case does not count."""

    def fold(stem: str) -> str:
        return unicodedata.normalize("NFC", stem).casefold()

    stems = [safe_name(stem_of(name_parts(name)[-1])) for name in names]
    uses = Counter(map(fold, stems))
    for index, (name, stem) in enumerate(zip(names, stems, strict=True)):
        if uses[fold(stem)] > 1:
            stems[index] = f"{stem}-{_digest(name)}"
            if uses[fold(stems[index])]:
                stems[index] += f"-{index}"
            uses[fold(stems[index])] = 1
    return stems
