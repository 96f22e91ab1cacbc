"""Fetching the photos that a service links to."""

import threading
from urllib.parse import urljoin, urlsplit

import requests

from partloop.sources.base import Fetched, Unreachable, Unusable
from partloop.sources.guard import Guard
from partloop.sources.pace import Pace, Paused
from partloop.sources.transport import Reply, Throttled, TransientError, Transport, is_proxied
from partloop.sources.wikimedia import is_original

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
                if is_original(url):
                    raise Unusable("Wikimedia has no thumbnail of it, and throttles originals")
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
        attempts = 0

        def attempt() -> Reply:
            nonlocal attempts
            attempts += 1
            return self._attempt(request, host)

        try:
            reply = self._transport.with_retries(attempt)
        except (Throttled, Paused) as error:
            failure = Unreachable(f"{host}: {error}")
            failure.own_host, failure.throttled = self._guard.is_own(host), True
            failure.asked = attempts > 1 or isinstance(error, Throttled)
            raise failure from None
        except TransientError as error:
            raise self._failure(host, str(error)) from None
        if reply.status_code in (401, 403):
            raise self._failure(host, f"HTTP {reply.status_code}")
        if reply.status_code != 200 and not reply.location:
            raise Unusable(f"{host}: HTTP {reply.status_code}")
        return reply

    def _failure(self, host: str, reason: str) -> Unusable:
        """On the service's own hosts it may be an outage; elsewhere it is a dead link."""
        return (Unreachable if self._guard.is_own(host) else Unusable)(f"{host}: {reason}")

    def _attempt(self, request: requests.PreparedRequest, host: str) -> Reply:
        url = str(request.url)
        try:
            addresses = self._guard.addresses(url, proxied=is_proxied(url))
        except OSError:
            raise TransientError("its name does not resolve") from None
        fresh = threading.Semaphore(_AT_ONCE), Pace(host, _REQUESTS_A_SECOND, 1.0)
        slots, pace = self._hosts.setdefault(host, fresh)
        with slots:
            reply = self._transport.send(request, pace, addresses)
            pace.pause(_AT_ONCE * len(reply.content) / _BYTES_A_SECOND)
        return reply
