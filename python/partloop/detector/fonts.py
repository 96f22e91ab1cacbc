"""Finding a font that has a label's characters."""

import logging
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from PIL.ImageFont import FreeTypeFont

log = logging.getLogger(__name__)
_NEVER_A_GLYPH = "\U0010ffff"


@lru_cache(maxsize=1024)
def font_file(text: str) -> Path | None:
    """The first font with every character of `text` and digits; or else None, with a warning."""
    characters = {char for char in f"{text}0%" if unicodedata.category(char)[0] in "LNPS"}
    for file in _font_files():
        with suppress(OSError):  # Not every installed font can be scaled.
            font = open_font(file, 16)
            missing = bytes(font.getmask(_NEVER_A_GLYPH))
            if all(bytes(font.getmask(char)) != missing for char in characters):
                return file
    log.warning("No installed font can write %s, so its captions give its class id. Install one, such as Noto.", text)
    return None


@lru_cache(maxsize=32)
def open_font(file: Path, size: int) -> "FreeTypeFont":
    """The font at a size in pixels."""
    from PIL import ImageFont

    return ImageFont.truetype(file, size)


def _font_files() -> Iterator[Path]:
    """DejaVu Sans, then Noto Sans CJK, then the system's. The usual case does not import Matplotlib."""
    yield _package_folder("matplotlib") / "mpl-data" / "fonts" / "ttf" / "DejaVuSans.ttf"
    yield from _package_folder("noto_cjk_sans_jp_regular").rglob("*.otf")
    from matplotlib.font_manager import findSystemFonts

    yield from sorted(map(Path, findSystemFonts()), key=lambda file: ("Sans" not in file.name, file))


def _package_folder(name: str) -> Path:
    spec = find_spec(name)
    assert spec and spec.origin
    return Path(spec.origin).parent
