"""Openverse, which indexes openly licensed photos on other sites."""

import json
from typing import Any

from partloop.sources.base import Hit, Page
from partloop.sources.licences import permits
from partloop.sources.service import Options, Service

_PAGE = 20
_MOST_PAGES = 12
_LICENCES = {
    "cc0": "CC0",
    "pdm": "Public Domain Mark",
    **{code: f"CC {code.upper()}" for code in ("by", "by-sa", "by-nc", "by-nc-sa", "by-nd", "by-nc-nd")},
}


class Openverse(Service):
    title = "Openverse"
    endpoint = "https://api.openverse.org/v1/images/"
    domains = ("openverse.org", "staticflickr.com", "wikimedia.org")
    parallel = 6  # The photos lie on many hosts, each of which still gets only two requests at once.
    wants_contact = True  # Many of its photos are on Wikimedia.
    _notice = "partloop uses the Openverse API, but Openverse does not endorse or certify it."

    def __init__(self, options: Options) -> None:
        super().__init__(options, calls_a_minute=20)

    def _page(self, query: str, token: str | None) -> Page:
        number = int(token or 1)
        codes = [code for code, name in _LICENCES.items() if permits(self._options.licences, name)]
        parameters = {"q": query, "page": number, "page_size": _PAGE, "license": ",".join(codes)}
        reply = json.loads(self._call("GET", params=parameters).content)
        more = number < min(reply["page_count"], _MOST_PAGES)
        return Page([self._read(result) for result in reply["results"]], str(number + 1) if more else None)

    def _read(self, result: Any) -> Hit:
        code = result.get("license") or ""
        return self._hit(
            f"openverse/{result['id']}",
            result.get("url"),
            author=result.get("creator"),
            licence=f"{_LICENCES.get(code, code)} {result.get('license_version') or ''}",
            licence_url=result.get("license_url"),
            page=result.get("foreign_landing_url"),
            width=result.get("width"),
        )
