"""What the replayed and the simulated crowd share: answers that are fixed in advance."""

import json
from collections.abc import Callable, Iterable, Iterator

from partloop.crowd.protocols import CrowdStore, Outcome
from partloop.crowd.tally import Tally
from partloop.data.tasks import Batch, Capabilities, Payment, PaymentState, Response, Task, current_payments

Script = Callable[[Task, Batch], Iterable[Response]]
"""Every worker's response to a task, in the order in which they would come."""


class ScriptedCrowd:
    """Serves each task from a script, so that a resumed run gets the same responses.

    If `cents` is above 0, each response is a rehearsed payment of that much.
    """

    def __init__(self, store: CrowdStore, script: Script, capabilities: Capabilities, cents: int) -> None:
        self.capabilities = capabilities
        self._store, self._script, self._cents = store, script, cents
        self._tally = Tally(store)

    def ask(self, batch: Batch) -> Outcome:
        self._tally.refresh()
        # A kill may have come between paying for an answer and storing it.
        paid, left = current_payments(self._store.payments()) if self._cents else {}, self._store.cents_left()
        responses, payments, outcome = [], [], Outcome.DONE
        for response in self._responses(batch):
            if self._cents and (payment := self._payment(response)).reference not in paid:
                if (left := left - payment.cents) < 0:
                    outcome = Outcome.OUT_OF_BUDGET
                    break
                payments.append(payment)
            responses.append(response)
        if payments and not self._store.add_payments(payments):
            return Outcome.OUT_OF_BUDGET
        self._tally.add(responses)
        return outcome

    def _responses(self, batch: Batch) -> Iterator[Response]:
        for request in {one.task.id: one for one in (*batch.requests, *batch.checks)}.values():
            missing = self._tally.missing(request)
            unavailable = {*batch.banned, *self._tally.careless, *self._tally.seen_by(request.task)}
            for response in self._script(request.task, batch) if missing else ():
                if response.worker not in unavailable:
                    yield response
                    unavailable.add(response.worker)
                    if not (missing := missing - 1):
                        break

    def _payment(self, response: Response) -> Payment:
        reference = json.dumps([*response.task.keys[0], response.worker])
        return Payment(reference, PaymentState.REHEARSED, self._cents, response.worker)

    def offer(self, batch: Batch) -> None:
        """Nobody is waiting."""

    def close(self, *, finished: bool = True) -> None:
        """Nothing is held."""
