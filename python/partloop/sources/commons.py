"""Wikimedia Commons, through the MediaWiki action API."""

import json
from html.parser import HTMLParser
from typing import Any

from partloop.errors import PartloopError
from partloop.sources.base import Hit, Page
from partloop.sources.service import Options, Service
from partloop.sources.transport import Passing

_PAGE = 50
_MOST_RESULTS = 10_000
_WIDTH = 960  # Thumbnails come only in certain widths.
_BUSY = ("ratelimited", "maxlag", "cirrussearch-too-busy", "cirrussearch-backend", "internal_api_error")


class Commons(Service):
    title = "Wikimedia Commons"
    endpoint = "https://commons.wikimedia.org/w/api.php"
    domains = ("wikimedia.org",)

    def __init__(self, options: Options) -> None:
        super().__init__(options, calls_a_minute=200 if options.contact else 10)
        if not options.contact:
            self._notice = (
                "Wikimedia Commons allows 10 searches a minute without a contact address. "
                "For 200, set `contact` in partloop.toml to your e-mail address."
            )

    def _page(self, query: str, token: str | None) -> Page:
        position = json.loads(token or "{}")
        parameters = {
            **position,
            "action": "query",
            "format": "json",
            "generator": "search",
            "gsrnamespace": 6,
            "gsrsearch": f"filetype:bitmap {query}",
            "gsrlimit": min(_PAGE, _MOST_RESULTS - int(position.get("gsroffset", 0))),
            "prop": "imageinfo",
            "iiprop": "url|size|mime|extmetadata",
            "iiextmetadatafilter": "Artist|LicenseShortName|LicenseUrl",
            "iiurlwidth": _WIDTH,
        }
        reply = json.loads(self._call("GET", params=parameters).content)
        if error := reply.get("error"):
            if error["code"] == "cirrussearch-offset-too-large":
                return Page([])
            if error["code"].startswith(_BUSY):
                raise Passing("it is too busy")
            raise PartloopError(f"{self.title} refused the search for {query!r}: {error.get('info')!r}")
        if not reply.keys() & {"query", "batchcomplete", "continue"}:
            raise Passing("its reply is not a list of search results")
        files = sorted(reply.get("query", {}).get("pages", {}).values(), key=lambda file: file["index"])
        # A file without its details comes again, with them, in the continuation.
        hits = [self._read(file) for file in files if file.get("imageinfo")]
        following = reply.get("continue")
        more = following and int(following.get("gsroffset", 0)) < _MOST_RESULTS
        return Page(hits, json.dumps(following) if more else None)

    def _read(self, file: Any) -> Hit:
        info = file["imageinfo"][0]
        facts = {name: fact.get("value") for name, fact in (info.get("extmetadata") or {}).items()}
        return self._hit(
            f"commons/{file['pageid']}",
            info.get("thumburl") or info.get("url"),
            author=_Words(str(facts.get("Artist") or "")).text,
            licence=facts.get("LicenseShortName"),
            licence_url=facts.get("LicenseUrl"),
            page=info.get("descriptionurl"),
        )


class _Words(HTMLParser):
    """The text of a piece of HTML."""

    def __init__(self, html: str) -> None:
        super().__init__()
        self.text = ""
        self.feed(html)
        self.close()

    def handle_data(self, data: str) -> None:
        if self.cdata_elem is None:  # Not inside a script or a style.
            self.text += data
