"""Filling the templates. Everything that goes into them is escaped."""

import base64

from jinja2 import Environment, PackageLoader, StrictUndefined


def _data_url(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _is_web_link(address: str) -> bool:
    return address.lower().startswith(("https://", "http://"))


_TEMPLATES = Environment(
    loader=PackageLoader("partloop.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {"data_url": _data_url, "thousands": "{:,}".format, "score": "{:.2f}".format}
_TEMPLATES.tests["web_link"] = _is_web_link


def render(template: str, **values: object) -> bytes:
    return _TEMPLATES.get_template(template).render(values).encode(errors="replace")
