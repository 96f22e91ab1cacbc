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
def legible_name(label: str, class_id: int) -> tuple[str, Path]:
    """What a caption calls a category, and the font to write it in.

    Where no installed font has the label's characters, the name is `class N`, and a warning is the legend.
    """
    characters = {char for char in f"{label}0%" if unicodedata.category(char)[0] in "LNPS"}
    for file in _font_files():
        with suppress(OSError):  # Not every installed font can be scaled.
            font = open_font(file, 16)
            missing = bytes(font.getmask(_NEVER_A_GLYPH))
            if all(bytes(font.getmask(char)) != missing for char in characters):
                return " ".join(label.split()), file
    name = f"class {class_id}"
    log.warning(
        "In pictures, %s is %s. To see the name, install a font that has it, such as Noto.", name, label
    )
    return name, next(_font_files())


@lru_cache(maxsize=32)
def open_font(file: Path, size: int) -> "FreeTypeFont":
    """The font at a size in pixels."""
    from PIL import ImageFont

    return ImageFont.truetype(file, size)


def _font_files() -> Iterator[Path]:
    """Matplotlib's DejaVu Sans, found without that slow import, and then the system's fonts."""
    spec = find_spec("matplotlib")
    assert spec and spec.origin
    yield Path(spec.origin).parent / "mpl-data" / "fonts" / "ttf" / "DejaVuSans.ttf"
    from matplotlib.font_manager import findSystemFonts

    yield from sorted(map(Path, findSystemFonts()), key=lambda file: ("Sans" not in file.name, file))
