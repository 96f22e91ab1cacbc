"""The budget: a hard cap in whole cents that survives crashes."""

import sys

from partloop.loop.store import Store

_KIND = "ledger"
_SUM = "SELECT COALESCE(SUM(CAST(value AS INTEGER)), 0) FROM notes WHERE kind = ?"


class StoreLedger:
    def __init__(self, store: Store, budget_cents: int | None) -> None:
        self._store = store
        self._budget = sys.maxsize if budget_cents is None else budget_cents

    def charge(self, key: str, cents: int) -> bool:
        with self._store.transaction():
            rise = cents - self._store.query(f"{_SUM} AND key = ?", _KIND, key)[0][0]
            if rise > self.left():
                return False
            if rise:
                self._store.keep(_KIND, key, cents)
            return True

    def spent(self) -> int:
        """Cents paid, or promised for work that is still out."""
        return int(self._store.query(_SUM, _KIND)[0][0])

    def left(self) -> int:
        return max(0, self._budget - self.spent())
