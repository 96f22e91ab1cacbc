"""Wikimedia Commons, through the MediaWiki action API."""

import json
import re
from html.parser import HTMLParser
from typing import Any

from partloop.errors import PartloopError
from partloop.sources.base import Hit, Page
from partloop.sources.service import Options, Service
from partloop.sources.transport import Throttled, TransientError
from partloop.sources.wikimedia import WIDTHS

_PAGE = 50
_MOST_RESULTS = 10_000
_BUSY = ("maxlag", "cirrussearch-too-busy", "cirrussearch-backend", "internal_api_error")


class Commons(Service):
    title = "Wikimedia Commons"
    endpoint = "https://commons.wikimedia.org/w/api.php"
    domains = ("wikimedia.org",)
    wants_contact = True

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
            "iiextmetadatafilter": "Artist|Attribution|LicenseShortName|LicenseUrl",
        }
        reply = json.loads(self._call("GET", params={**parameters, "iiurlwidth": WIDTHS[0]}).content)
        if (reply.get("error") or {}).get("code") == "urlparamnormal":
            # One file with no thumbnail fails its whole page. The others' links follow from the originals'.
            reply = json.loads(self._call("GET", params=parameters).content)
        if error := reply.get("error"):
            if error["code"] == "cirrussearch-offset-too-large":
                return Page([])
            if error["code"] == "ratelimited":
                raise Throttled("it limits the rate of searches")
            if error["code"].startswith(_BUSY):
                raise TransientError("it is too busy")
            raise PartloopError(f"{self.title} refused the search for {query!r}: {error.get('info')!r}")
        if not reply.keys() & {"query", "batchcomplete", "continue"}:
            raise TransientError("its reply is not a list of search results")
        files = sorted(reply.get("query", {}).get("pages", {}).values(), key=lambda file: file["index"])
        # A file without its details comes again, with them, in the continuation.
        hits = [self._read(file) for file in files if file.get("imageinfo")]
        following = reply.get("continue")
        more = following and int(following.get("gsroffset", 0)) < _MOST_RESULTS
        return Page(hits, json.dumps(following) if more else None)

    def _read(self, file: Any) -> Hit:
        info = file["imageinfo"][0]
        facts = {name: fact.get("value") for name, fact in (info.get("extmetadata") or {}).items()}
        credits = (
            _VisibleText(str(facts.get(name) or "")).text.strip() for name in ("Attribution", "Artist")
        )
        return self._hit(
            f"commons/{file['pageid']}",
            info.get("thumburl") or info.get("url"),
            author=next(filter(None, credits), ""),
            licence=facts.get("LicenseShortName"),
            licence_url=facts.get("LicenseUrl"),
            page=info.get("descriptionurl"),
            width=info.get("width"),
        )


class _VisibleText(HTMLParser):
    """The text that a browser shows of a piece of HTML. Credits often repeat theirs in a hidden span."""

    def __init__(self, html: str) -> None:
        super().__init__()
        self.text = ""
        self._hidden: list[str] = []
        """The tag that hides the current text, once for each level at which it is open."""
        self.feed(html)
        self.close()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = dict(attrs)
        hides = "hidden" in attributes or re.search(
            r"display\s*:\s*none", attributes.get("style") or "", re.I
        )
        if self._hidden:
            self._hidden += [tag] * (tag == self._hidden[0])
        elif tag in ("script", "style") or (hides and tag not in ("br", "hr", "img")):
            self._hidden.append(tag)
        elif tag in ("br", "p", "div", "li", "dd", "td"):
            self.text += " "

    def handle_endtag(self, tag: str) -> None:
        if tag in self._hidden:
            self._hidden.pop()

    def handle_data(self, data: str) -> None:
        if not self._hidden:
            self.text += data
