"""The task page: one document for every crowd, with its styles and scripts inline."""

import base64
import hashlib
import re
from functools import cache
from importlib.resources import files
from typing import Any, Literal

from jinja2 import Template

Driver = Literal["join", "live", "mturk"]
"""The script that gets the tasks and delivers the submissions."""

EDITOR_SCRIPTS = ("viewport.js", "editor.js")
"""The box editor. With `editor.css`, it needs nothing else of the task page."""

_VIEW = ("common.js", *EDITOR_SCRIPTS, "categories.js", "photo.js", "tiles.js", "task.js")
_SCRIPTS: dict[Driver, tuple[str, ...]] = {
    "join": ("common.js", "join.js"),
    "live": (*_VIEW, "outbox.js", "live.js"),
    "mturk": (*_VIEW, "mturk.js"),
}
_STYLES = ("theme.css", "editor.css", "categories.css", "page.css")


@cache
def read_assets(*names: str) -> str:
    """The files joined, without indents and comment lines, since a HIT must fit in 64 KB."""
    text = "\n".join(files(__name__).joinpath(name).read_text(encoding="utf-8") for name in names)
    return re.sub(r"^ *(//.*\n)?", "", text, flags=re.MULTILINE)


@cache
def _template() -> Template:
    return Template(read_assets("page.html"), autoescape=True)  # type: ignore[no-any-return]


def render_page(driver: Driver, data: dict[str, Any] | None = None) -> str:
    return _template().render(style=read_assets(*_STYLES), script=read_assets(*_SCRIPTS[driver]), data=data)


@cache
def content_policy() -> str:
    """Lets the page run its own scripts and styles, talk to its own server, and nothing else."""

    def source(*names: str) -> str:
        return f"'sha256-{base64.b64encode(hashlib.sha256(read_assets(*names).encode()).digest()).decode()}'"

    return (
        f"default-src 'none'; script-src {source(*_SCRIPTS['join'])} {source(*_SCRIPTS['live'])};"
        f" style-src {source(*_STYLES)}; img-src 'self' data:; connect-src 'self';"
        " base-uri 'none'; form-action 'none'; frame-ancestors 'self'"
    )
