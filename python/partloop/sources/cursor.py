"""How far one category's searches have got."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field

from partloop.data.labels import Credit
from partloop.errors import PartloopError
from partloop.sources.base import Hit, Page

_VERSION = 2
_PATIENCE = 3
"""Pages in a row with nothing new that end a query. Services repeat pages, and send empty ones."""

Search = Callable[[str, str | None], Page]
Stamp = Callable[[Hit], str]


@dataclass(slots=True)
class Cursor:
    tokens: dict[str, str | None] = field(default_factory=dict)
    """For each term, the last page that gave a hit. It is read again, since it may hold more."""
    seen: dict[str, str] = field(default_factory=dict)
    """The name of each hit that was taken, and its stamp at the time."""
    files: set[str] = field(default_factory=set)
    postponed: dict[str, tuple[Hit, int]] = field(default_factory=dict)
    """By name, the hits that were unreachable, and how often."""
    source: str = ""
    """The kind of source that `tokens` and `postponed` belong to."""

    @classmethod
    def parse(cls, text: str | None, source: str) -> "Cursor":
        """Raises PartloopError for a cursor of a later version."""
        if not text:
            return cls(source=source)
        stored = json.loads(text)
        if stored["version"] > _VERSION:
            raise PartloopError("this project's searches were saved by a newer partloop; upgrade to go on")
        seen = dict.fromkeys(stored["seen"], "") if stored["version"] == 1 else stored["seen"]
        cursor = cls(seen=seen, files=set(stored["files"]), source=source)
        cursor.tokens = stored["tokens"] if stored.get("source") == source else {}
        for hit, failures in stored.get("postponed", ()):
            if stored["source"] == source:
                credit = hit["credit"] and Credit(**hit["credit"])
                cursor.postponed[hit["name"]] = Hit(**{**hit, "credit": credit}), failures
            else:
                del seen[hit["name"]]
        return cursor

    def __str__(self) -> str:
        postponed = [(asdict(hit), failures) for hit, failures in self.postponed.values()]
        position = {"source": self.source, "tokens": self.tokens, "postponed": postponed}
        return json.dumps({"version": _VERSION, **position, "seen": self.seen, "files": sorted(self.files)})

    def advance(self, search: Search, terms: Sequence[str], stamp: Stamp | None = None) -> Iterator[Hit]:
        """Unseen hits, from each term in turn. One counts as seen once yielded, until its stamp changes."""
        walks = [self._walk(search, term, stamp) for term in dict.fromkeys(terms)]
        turn = len(self.seen)
        while walks:
            turn %= len(walks)
            if hit := next(walks[turn], None):
                yield hit
                turn += 1
            else:
                del walks[turn]

    def _walk(self, search: Search, term: str, stamp: Stamp | None) -> Iterator[Hit]:
        token = self.tokens.get(term)
        query = ""
        listed: set[str] = set()
        fruitless = 0
        while True:
            page = search(term, token)
            if not page.hits and (token or page.following):
                page = search(term, token)  # An empty page amid results is often a transient fault.
            if page.query != query:
                query, listed, fruitless = page.query, set(), 0
            fruitless += 1
            for hit in page.hits:
                if hit.name not in listed:
                    listed.add(hit.name)
                    fruitless = 0
                current = stamp(hit) if stamp else ""
                if self.seen.get(hit.name) != current:
                    self.seen[hit.name] = current
                    self.tokens[term] = token
                    yield hit
            token = page.following if page.following and fruitless < _PATIENCE else page.next_query
            if token is None:
                return
