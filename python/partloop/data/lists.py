"""Lists as people type them."""

import re

# Latin, full-width, ideographic in both widths, and Arabic.
_COMMAS = re.compile("[,\uff0c\u3001\uff64\u060c]")


def split_names(text: str) -> list[str]:
    return [name.strip() for name in _COMMAS.split(text) if name.strip()]
