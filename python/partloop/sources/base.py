"""What every photo source offers, and the plain data that comes out of one."""

from dataclasses import dataclass
from typing import Protocol

from partloop.data.labels import Credit


@dataclass(frozen=True, slots=True)
class Hit:
    """One search result, not yet fetched."""

    name: str
    """Unique and lasting within its source: a path inside the folder, or the service's name and id."""
    location: str
    credit: Credit | None = None
    objection: str = ""
    """Why it must not be fetched, such as its licence."""


@dataclass(frozen=True, slots=True)
class Page:
    hits: list[Hit]
    following: str | None = None
    """The token of the next page, if there is one."""
    query: str = ""
    """Which part of the search this is, where a service needs several queries for one term."""
    next_query: str | None = None
    """The token to go on with, once this part has no more to give."""


@dataclass(frozen=True, slots=True)
class Fetched:
    content: bytes
    redirected_to: str = ""


class Unusable(Exception):
    """This hit gives no photo. The message is the reason."""


class Unreachable(Unusable):
    """The fault is the host's and may pass, so the hit is tried again later."""

    own_host = True
    """The host is the service's, so many of these in a row mean that the service is down."""
    throttled = False
    """The host said that there were too many requests."""
    asked = True
    """False if no request was sent, because the host had asked for a pause."""
    advice = ""


class Fetcher(Protocol):
    """Something that gives the file behind a hit."""

    @property
    def remote(self) -> bool:
        """Whether photos are downloaded, and so may be placeholders and are worth keeping across a crash."""

    def fetch(self, hit: Hit) -> Fetched:
        """Safe to call from several threads. Raises Unusable."""


class Source(Fetcher, Protocol):
    """Somewhere to search for photos."""

    @property
    def parallel(self) -> int | None:
        """How many photos to fetch at once. None: one for each thread that may run."""

    def search(self, term: str, token: str | None = None) -> Page:
        """A page of results, best first. A token outlives the process. Raises PartloopError."""


@dataclass(frozen=True, slots=True)
class Photo:
    """A photo that was kept: upright, and free of metadata."""

    file: str
    """Its name in the collector's folder: the hash of its content, and a suffix."""
    name: str
    """The name of the hit that first brought it."""
    width: int
    height: int
    fingerprint: str
    credit: Credit | None = None
    location: str = ""
    """That hit's location, from which a lost file can be fetched again."""


@dataclass(frozen=True, slots=True)
class Rejection:
    name: str
    reason: str


@dataclass(frozen=True, slots=True)
class Harvest:
    photos: list[Photo]
    rejections: list[Rejection]
    shortfall: int
    """How many of the photos wanted could not be had, because the searches ran out."""
    cursor: str
    """Pass this to the next call for the same category, to go on from here."""
