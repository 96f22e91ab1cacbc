"""Keeping links that strangers wrote away from the user's own network."""

import socket
from collections.abc import Callable
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import urlsplit

from partloop.sources.base import Unusable

_NAT64 = ip_network("64:ff9b::/96")
_UNICAST = ip_network("2000::/3")


def system_resolver(host: str) -> list[str]:
    found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(address[0]) for *_, address in found))


def is_public(text: str) -> bool:
    address = ip_address(text)
    if isinstance(address, IPv6Address):
        wrapped = IPv4Address(address.packed[-4:]) if address in _NAT64 else address.sixtofour
        return is_public(str(wrapped)) if wrapped else address in _UNICAST and address.is_global
    return address.is_global and not address.is_multicast


@dataclass(frozen=True, slots=True)
class Guard:
    trusted_host: str | None
    """The host of an endpoint that the user set."""
    domains: tuple[str, ...]
    """The service's own domains."""
    resolve: Callable[[str], list[str]] = system_resolver

    def is_own(self, host: str) -> bool:
        return host == self.trusted_host or f".{host}".endswith(tuple(f".{name}" for name in self.domains))

    def addresses(self, url: str, *, proxied: bool) -> list[str]:
        """The checked addresses to connect to, or none if the URL's own host name is to be used.

        Raises Unusable for a link that is refused, and OSError for a host that does not resolve.
        """
        parts = urlsplit(url)
        host = parts.hostname
        if parts.scheme not in ("http", "https") or not host:
            raise Unusable("not an http or https link")
        if host == self.trusted_host:
            return []
        if proxied:
            # The proxy looks the name up again. Only a certificate shows that it reached the same host.
            if parts.scheme != "https":
                raise Unusable("only https links are fetched through a proxy")
            if self.is_own(host):
                return []  # A machine behind a proxy often cannot resolve outside names at all.
        addresses = self.resolve(host)
        if not addresses or not all(map(is_public, addresses)):
            raise Unusable(f"{host} is not at a public address")
        return [] if proxied else addresses
