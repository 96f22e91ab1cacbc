"""What the search services share: rate limits, errors and credits."""

import json
import logging
import re
import string
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any, ClassVar
from urllib.parse import quote, urlsplit

import requests

from partloop.data.labels import Credit
from partloop.errors import PartloopError
from partloop.sources.base import Fetched, Hit, Page, Unreachable, Unusable
from partloop.sources.contact import ADVICE, check_contact
from partloop.sources.download import Downloader
from partloop.sources.guard import Guard
from partloop.sources.licences import LEVELS, permits
from partloop.sources.pace import Pace, Paused
from partloop.sources.transport import Limits, Reply, Throttled, TransientError, Transport
from partloop.sources.wikimedia import is_original, thumbnail_url

_log = logging.getLogger(__name__)
_LINK = re.compile(r"https?://[\w\[][^\s]*", re.IGNORECASE)
_LONGEST_TEXT = 300


@dataclass(frozen=True, slots=True)
class Options:
    contact: str = ""
    endpoint: str = ""
    licences: str = "open"
    limits: Limits = field(default_factory=Limits)

    def __post_init__(self) -> None:
        if self.licences not in LEVELS:
            raise PartloopError(f"licences must be one of {', '.join(LEVELS)}, not {self.licences!r}")
        check_contact(self.contact)
        if self.endpoint and not _is_endpoint(self.endpoint):
            raise PartloopError("endpoint must be a whole address that starts with http:// or https://")


def _is_endpoint(url: str) -> bool:
    try:
        return bool(_LINK.fullmatch(url) and requests.Request("GET", url).prepare())
    except ValueError:
        return False


class Service(ABC):
    """A source on the web. A subclass asks for one page and reads the reply."""

    title: ClassVar[str]
    endpoint: ClassVar[str]
    domains: ClassVar[tuple[str, ...]]
    """Where its own photos are served from."""
    remote = True
    parallel = 2
    wants_contact = False
    _notice = ""
    """Said once, before the first search."""

    def __init__(self, options: Options, calls_a_minute: int) -> None:
        self._options = options
        self._url = options.endpoint or self.endpoint
        self._pace = Pace(self.title, calls_a_minute, 61.0)  # The extra second allows for time in transit.
        contact = quote(options.contact.strip(), safe=string.punctuation + " ")
        agent = f"partloop/{version('partloop')}" + (f" ({contact})" if contact else "")
        self._transport = Transport(agent, options.limits)
        self._advice = ADVICE if self.wants_contact and not contact else ""
        guard = Guard(urlsplit(options.endpoint).hostname, self.domains)
        self._downloader = Downloader(self._transport, guard)

    @abstractmethod
    def _page(self, query: str, token: str | None) -> Page:
        """One attempt. Raises TransientError if another is worth making."""

    def search(self, term: str, token: str | None = None) -> Page:
        if self._notice:
            _log.info(self._notice)
            self._notice = ""

        def attempt() -> Page:
            try:
                return self._page(_literal(term), token)
            except (json.JSONDecodeError, UnicodeError, LookupError, TypeError, AttributeError, Unusable):
                raise TransientError("its reply is not a list of search results") from None

        try:
            return self._transport.with_retries(attempt)
        except (Throttled, Paused) as error:
            problem = f"{error}. Nothing is lost. Run again later. {self._advice}".strip()
        except TransientError as error:
            problem = f"{error}. Nothing is lost. Check the network and HTTPS_PROXY, or run again later."
        host = urlsplit(self._url).hostname
        raise PartloopError(f"{self.title} ({host}) could not be searched for {term!r}: {problem}")

    def fetch(self, hit: Hit) -> Fetched:
        try:
            return self._downloader.fetch(hit.location)
        except Unreachable as error:
            error.advice = self._advice
            raise

    def _call(self, method: str, **arguments: Any) -> Reply:
        reply = self._transport.send(requests.Request(method, self._url, **arguments).prepare(), self._pace)
        if reply.status_code != 200:
            raise PartloopError(
                f"{self.title} ({urlsplit(self._url).hostname}) refused the search with HTTP "
                f"{reply.status_code}. Check `contact` and `endpoint` in partloop.toml."
            )
        return reply

    def _hit(
        self,
        name: str,
        url: Any,
        *,
        author: Any,
        licence: Any,
        licence_url: Any,
        page: Any,
        width: Any = None,
    ) -> Hit:
        """A hit from the fields of a reply, any of which may be missing or hostile. `width` is the file's."""
        with suppress(ValueError):  # The downloader reports a malformed link, or an original that is left.
            if is_original(str(url)):
                url = thumbnail_url(str(url), int(width or 0)) or url
        credit = Credit(_text(author), _text(licence), _link(licence_url), _link(page))
        objection = ""
        if not permits(self._options.licences, credit.licence):
            objection = f"its licence ({credit.licence or 'not stated'}) is not {self._options.licences}"
        elif not url:
            objection = "no link to the photo"
        return Hit(_text(name), str(url), credit, objection)


def _literal(term: str) -> str:
    """The term with quotes around each word that a search engine would read as an operator."""
    words = re.sub(r'["“”\\]', " ", term).split()
    special = re.compile(rf"AND|OR|NOT|.*[{re.escape(string.punctuation)}].*")
    return " ".join(f'"{word}"' if special.fullmatch(word) else word for word in words)


def _text(value: Any) -> str:
    spaced = " ".join(str(value or "").split())
    return "".join(filter(str.isprintable, spaced))[:_LONGEST_TEXT]


def _link(value: Any) -> str:
    link = re.sub(r"^//", "https://", str(value or ""))
    return link if _LINK.fullmatch(link) and link.isprintable() else ""
