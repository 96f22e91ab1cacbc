"""Which licences a project takes."""

import re

LEVELS = ("open", "noncommercial", "any")

_PORT = r"( \d.*)?"
_OPEN = re.compile(
    rf"(cc0|cc by|cc by sa|cc sa|gfdl|fal|l?gpl|ogl){_PORT}|(public domain|pdm?)( .*)?|attribution"
    r"|no (known copyright )?restrictions|copyrighted free use|united states government work"
)
_NONCOMMERCIAL = re.compile(rf"cc by nc( sa)?{_PORT}")


def permits(level: str, licence: str) -> bool:
    """Whether `level` takes the licence of this short name. One that is not known counts as closed."""
    name = re.sub(r"[\s-]+", " ", licence.casefold()).strip()
    if level == "any" or _OPEN.fullmatch(name):
        return True
    return level == "noncommercial" and bool(_NONCOMMERCIAL.fullmatch(name))
