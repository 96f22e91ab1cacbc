"""The money of HITs: one reservation for each HIT's open assignments, and one payment for each worker's."""

from collections import defaultdict

from partloop.crowd.protocols import CrowdStore
from partloop.data.tasks import Payment, PaymentState, Posting, current_payments


class HitAccounts:
    def __init__(self, store: CrowdStore) -> None:
        self._store = store
        self._workers: defaultdict[str, dict[str, PaymentState]] = defaultdict(dict)
        for payment in current_payments(store.payments()).values():
            hit, _, worker = payment.reference.partition("/")
            if worker:
                self._workers[hit][worker] = payment.state

    def workers(self, hit: Posting) -> dict[str, PaymentState]:
        """Those whose assignments have come in, each owed or paid."""
        return self._workers[hit.id]

    def _reservation(self, hit: Posting, assignments: int) -> Payment:
        cents = max(0, assignments) * hit.cost
        return Payment(hit.id, PaymentState.RESERVED if cents else PaymentState.RELEASED, cents)

    def reserve(self, hit: Posting) -> bool:
        """Set the reservation to the assignments still out. False if that would pass the budget."""
        return self._store.add_payments([self._reservation(hit, hit.assignments - len(self.workers(hit)))])

    def release(self, hit: Posting) -> None:
        self._store.add_payments([self._reservation(hit, 0)])

    def owe(self, hit: Posting, worker: str) -> None:
        """Move one assignment's cost from the reservation to the worker."""
        if worker not in self.workers(hit):
            rest = self._reservation(hit, hit.assignments - len(self.workers(hit)) - 1)
            self._move(hit, worker, PaymentState.OWED, rest)

    def pay(self, hit: Posting, worker: str) -> None:
        self._move(hit, worker, PaymentState.PAID)

    def _move(self, hit: Posting, worker: str, state: PaymentState, *also: Payment) -> None:
        self._store.add_payments([*also, Payment(f"{hit.id}/{worker}", state, hit.cost, worker)])
        self.workers(hit)[worker] = state

    def write_off(self, hit: Posting) -> None:
        """MTurk has disposed of the HIT. It approves work by itself, so all of it may have been paid."""
        for worker in self.workers(hit):
            self.pay(hit, worker)
        if rest := self._reservation(hit, hit.assignments - len(self.workers(hit))).cents:
            self._store.add_payments([Payment(hit.id, PaymentState.PAID, rest)])
