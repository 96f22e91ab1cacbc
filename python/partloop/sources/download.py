"""Fetching the photos that a service links to."""

import threading
from functools import partial
from urllib.parse import urljoin, urlsplit

import requests

from partloop.sources.base import Fetched, Unreachable, Unusable
from partloop.sources.guard import Guard
from partloop.sources.pace import Pace, Paused
from partloop.sources.transport import Passing, Reply, Transport, is_proxied

_REDIRECTS = 5
# Wikimedia's rules for robots, applied to every host.
_AT_ONCE = 2
_BYTES_A_SECOND = 25e6 / 8
_REQUESTS_A_SECOND = 50


class Downloader:
    def __init__(self, transport: Transport, guard: Guard) -> None:
        self._transport, self._guard = transport, guard
        self._hosts: dict[str, tuple[threading.Semaphore, Pace]] = {}

    def fetch(self, link: str) -> Fetched:
        url = link
        try:
            for _ in range(_REDIRECTS + 1):
                reply = self._get(url)
                if not reply.location:
                    return Fetched(reply.content, "" if url == link else url)
                url = urljoin(url, reply.location)
        except ValueError:
            raise Unusable("not a valid link") from None
        raise Unusable(f"more than {_REDIRECTS} redirects")

    def _get(self, url: str) -> Reply:
        request = requests.Request("GET", url).prepare()
        host = urlsplit(str(request.url)).hostname or ""
        failure = Unreachable if self._guard.is_own(host) else Unusable
        try:
            reply = self._transport.persist(partial(self._attempt, request, host))
        except (Passing, Paused) as error:
            raise failure(f"{host}: {error}") from None
        if reply.status_code in (401, 403):
            raise failure(f"{host}: HTTP {reply.status_code}")
        if reply.status_code != 200 and not reply.location:
            raise Unusable(f"{host}: HTTP {reply.status_code}")
        return reply

    def _attempt(self, request: requests.PreparedRequest, host: str) -> Reply:
        url = str(request.url)
        try:
            addresses = self._guard.addresses(url, proxied=is_proxied(url))
        except OSError:
            raise Passing("its name does not resolve") from None
        fresh = threading.Semaphore(_AT_ONCE), Pace(host, _REQUESTS_A_SECOND, 1.0)
        slots, pace = self._hosts.setdefault(host, fresh)
        with slots:
            reply = self._transport.send(request, pace, addresses)
            pace.pause(_AT_ONCE * len(reply.content) / _BYTES_A_SECOND)
        return reply
