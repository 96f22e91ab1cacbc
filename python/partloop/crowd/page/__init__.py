"""The task page: one document for every crowd, with its styles and scripts inline."""

import base64
import hashlib
from functools import cache
from importlib.resources import files
from typing import Any, Literal

from jinja2 import Template

Driver = Literal["join", "live", "mturk"]
"""The script that gets the tasks and delivers the answers."""

_SCRIPTS: dict[Driver, tuple[str, ...]] = {
    "join": ("common.js", "join.js"),
    "live": ("common.js", "viewport.js", "editor.js", "sheet.js", "live.js"),
    "mturk": ("common.js", "viewport.js", "editor.js", "sheet.js", "mturk.js"),
}


@cache
def _read(*names: str) -> str:
    return "\n".join(files(__name__).joinpath(name).read_text(encoding="utf-8") for name in names)


@cache
def _template() -> Template:
    return Template(_read("page.html"), autoescape=True)  # type: ignore[no-any-return]


def render_page(driver: Driver, data: dict[str, Any] | None = None) -> str:
    return _template().render(style=_read("page.css"), script=_read(*_SCRIPTS[driver]), data=data)


@cache
def content_policy() -> str:
    """Lets the page run its own scripts and styles, talk to its own server, and nothing else."""

    def source(*names: str) -> str:
        return f"'sha256-{base64.b64encode(hashlib.sha256(_read(*names).encode()).digest()).decode()}'"

    return (
        f"default-src 'none'; script-src {source(*_SCRIPTS['join'])} {source(*_SCRIPTS['live'])};"
        f" style-src {source('page.css')}; img-src 'self' data:; connect-src 'self';"
        " base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )
