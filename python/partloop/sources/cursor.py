"""How far one category's searches have got."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from partloop.errors import PartloopError
from partloop.sources.base import Hit, Page

_VERSION = 1
_PATIENCE = 3
"""Pages in a row with nothing new that end a query. Services repeat pages, and send empty ones."""

Search = Callable[[str, str | None], Page]


@dataclass(slots=True)
class Cursor:
    tokens: dict[str, str | None] = field(default_factory=dict)
    """For each term, the last page that gave a hit. It is read again, since it may hold more."""
    seen: set[str] = field(default_factory=set)
    """The names of the hits that were kept or rejected."""
    files: set[str] = field(default_factory=set)

    @classmethod
    def parse(cls, text: str | None) -> "Cursor":
        if not text:
            return cls()
        stored = json.loads(text)
        if stored["version"] != _VERSION:
            raise PartloopError("this project's searches were saved by a newer partloop; upgrade to go on")
        return cls(stored["tokens"], set(stored["seen"]), set(stored["files"]))

    def __str__(self) -> str:
        seen, files = sorted(self.seen), sorted(self.files)
        return json.dumps({"version": _VERSION, "tokens": self.tokens, "seen": seen, "files": files})

    def advance(self, search: Search, terms: Sequence[str]) -> Iterator[Hit]:
        """Unseen hits, from each term in turn. Each counts as seen once it is yielded."""
        walks = [self._walk(search, term) for term in dict.fromkeys(terms)]
        turn = len(self.seen)
        while walks:
            turn %= len(walks)
            if hit := next(walks[turn], None):
                yield hit
                turn += 1
            else:
                del walks[turn]

    def _walk(self, search: Search, term: str) -> Iterator[Hit]:
        token = self.tokens.get(term)
        query = ""
        listed: set[str] = set()
        fruitless = 0
        while True:
            page = search(term, token)
            if not page.hits and (token or page.following):
                page = search(term, token)  # An empty page amid results is often a passing fault.
            if page.query != query:
                query, listed, fruitless = page.query, set(), 0
            fruitless += 1
            for hit in page.hits:
                if hit.name not in listed:
                    listed.add(hit.name)
                    fruitless = 0
                if hit.name not in self.seen:
                    self.seen.add(hit.name)
                    self.tokens[term] = token
                    yield hit
            token = page.following if page.following and fruitless < _PATIENCE else page.next_query
            if token is None:
                return
