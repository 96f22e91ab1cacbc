"""HTTP exchanges that are bounded in time and size, and tried again when they fail."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import urlsplit

import requests
import urllib3
from requests.adapters import HTTPAdapter
from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_exponential

from partloop.sources.base import Unusable
from partloop.sources.pace import Pace

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Limits:
    size: int = 30_000_000
    silence: float = 20.0
    """Seconds without a byte."""
    duration: float = 90.0
    """Seconds for one whole exchange."""
    attempts: int = 4
    backoff: float = 1.0
    """Seconds before the second attempt; doubled for each later one."""
    pause: float = 300.0
    """The longest Retry-After that is waited for."""


@dataclass(frozen=True, slots=True)
class Reply:
    status_code: int
    content: bytes
    location: str = ""


class TransientError(Exception):
    """A fault that another attempt may not meet. Its message holds nothing of the request."""


class Throttled(TransientError):
    """HTTP 429."""


class _PinningAdapter(HTTPAdapter):
    """Checks the certificate against the Host header, since the URL holds an address."""

    def build_connection_pool_key_attributes(
        self, request: requests.PreparedRequest, verify: Any, cert: Any = None
    ) -> Any:
        host, pool = super().build_connection_pool_key_attributes(request, verify, cert)
        if host["scheme"] == "https" and "Host" in request.headers:
            return host, {**pool, "server_hostname": urlsplit(f"//{request.headers['Host']!s}").hostname}
        return host, pool


def _environment(url: str) -> Any:
    with requests.Session() as session:
        return session.merge_environment_settings(url, {}, True, None, None)


def is_proxied(url: str) -> bool:
    return bool(requests.utils.select_proxy(url, _environment(url)["proxies"]))


class Transport:
    """Follows no redirect, keeps no cookie and reads no .netrc. Obeys the proxy and CA bundle variables."""

    def __init__(self, user_agent: str, limits: Limits) -> None:
        self._user_agent, self._limits = user_agent, limits
        self._adapter = _PinningAdapter()

    def with_retries(self, attempt: Callable[[], T]) -> T:
        retrying = Retrying(
            retry=retry_if_exception_type(TransientError),
            stop=stop_after_attempt(self._limits.attempts),
            wait=wait_exponential(self._limits.backoff),
            reraise=True,
        )
        return retrying(attempt)

    def send(self, request: requests.PreparedRequest, pace: Pace, addresses: Sequence[str] = ()) -> Reply:
        """One attempt, at `addresses` if given. Raises TransientError, Paused, or Unusable if too large."""
        pace.wait(self._limits.pause)
        request.headers.update({"User-Agent": self._user_agent, "Accept-Encoding": "gzip"})
        outcome: Future[Reply] = Future()

        def exchange() -> None:
            try:
                outcome.set_result(self._exchange(request, pace, addresses))
            except Exception as error:
                outcome.set_exception(error)

        # Socket time-outs start again at every byte, so only another thread can bound a trickle of headers.
        threading.Thread(target=exchange, daemon=True).start()
        try:
            return outcome.result(self._limits.duration)
        except (TimeoutError, requests.Timeout, urllib3.exceptions.TimeoutError):
            raise TransientError("it timed out") from None
        except requests.exceptions.SSLError:
            raise TransientError("its TLS certificate or handshake was not accepted") from None
        except requests.exceptions.ProxyError:
            raise TransientError("the proxy gave no connection") from None
        except (requests.RequestException, urllib3.exceptions.HTTPError):
            raise TransientError("the connection failed") from None

    def _exchange(self, request: requests.PreparedRequest, pace: Pace, addresses: Sequence[str]) -> Reply:
        deadline = time.monotonic() + self._limits.duration
        with self._open(request, addresses) as response:
            status = response.status_code
            if status in (408, 429) or status >= 500:
                pace.pause(self._asked_pause(response))
                raise (Throttled if status == 429 else TransientError)(f"HTTP {status}")
            content = bytearray()
            while status == 200 and (chunk := response.raw.read1(1 << 16, decode_content=True)):
                content += chunk
                if max(len(content), response.raw.length_remaining or 0) > self._limits.size:
                    raise Unusable(f"larger than {self._limits.size / 1e6:g} MB")
                if time.monotonic() > deadline:
                    raise TimeoutError
            return Reply(status, bytes(content), response.headers["Location"] if response.is_redirect else "")

    def _asked_pause(self, response: requests.Response) -> float:
        with suppress(urllib3.exceptions.InvalidHeader, ValueError, OverflowError):
            return urllib3.Retry().parse_retry_after(response.headers.get("Retry-After", ""))
        return 10 * self._limits.backoff if response.status_code == 429 else 0.0

    def _open(self, request: requests.PreparedRequest, addresses: Sequence[str]) -> requests.Response:
        options = {**_environment(str(request.url)), "timeout": self._limits.silence}
        *earlier, last = [_pinned(request, address) for address in addresses] or [request]
        for candidate in earlier:
            with suppress(requests.ConnectionError):
                return self._adapter.send(candidate, **options)
        return self._adapter.send(last, **options)


def _pinned(request: requests.PreparedRequest, address: str) -> requests.PreparedRequest:
    """The same request for one address, so that no second look-up can give another."""
    parts = urlsplit(str(request.url))
    host = f"[{address}]" if ":" in address else address
    pinned = request.copy()
    pinned.url = parts._replace(netloc=f"{host}:{parts.port}" if parts.port else host).geturl()
    pinned.headers["Host"] = parts.netloc.rpartition("@")[2]
    return pinned
