"""What the crowds kept in the store's format 1: links, visits, HITs, Label Studio's files and money."""

from collections.abc import Mapping
from typing import Any

from partloop.data.tasks import Payment, PaymentState, Posting, Session, SessionState, Task
from partloop.project.crowd_store import CrowdTables


def migrate_crowds(store: CrowdTables, notes: Mapping[str, Mapping[str, Any]]) -> None:
    """`notes` are by kind and key. The total that counts against the budget stays the same."""
    for name, value in notes["crowd/server"].items():
        store.save_server_value(name, str(value))
    for file, rows in notes["crowd/label-studio"].items():
        store.save_posting(Posting(file, "label-studio", tuple(Task.boxes(*row[:2]) for row in rows)))

    ledger, payments = dict(notes["ledger"]), []
    for secret, visit in notes["crowd/visits"].items():
        state = SessionState.OPEN if visit["charged"] else SessionState.NEW
        store.save_session(
            Session(secret, visit["worker"], SessionState.FINISHED if visit["finished"] else state)
        )
        if cents := ledger.pop(f"visit/{secret}", 0):
            paid = PaymentState.PAID if visit["finished"] else PaymentState.RESERVED
            payments.append(Payment(f"visit/{secret}", paid, cents, visit["worker"]))
    for token, hit in notes["crowd/hits"].items():
        store.save_posting(_posting(token, hit))
        payments += [
            Payment(f"{token}/{name}", PaymentState.PAID, hit["cost"], name) for name in hit["workers"]
        ]
        if rest := ledger.pop(token, 0) - hit["cost"] * len(hit["workers"]):
            # A finished HIT with money left on it is one that MTurk disposed of, and may have paid in full.
            payments.append(
                Payment(token, PaymentState.PAID if hit["finished"] else PaymentState.RESERVED, rest)
            )
    payments += [Payment(reference, PaymentState.REHEARSED, cents) for reference, cents in ledger.items()]

    budget, store.budget_cents = store.budget_cents, None  # It may have been lowered since.
    store.add_payments(payments)
    store.budget_cents = budget


def _posting(token: str, hit: Mapping[str, Any]) -> Posting:
    tasks = zip(hit["images"], hit["tasks"], strict=True)
    return Posting(
        token,
        hit["endpoint"],
        tuple(Task.boxes(image, task["category"]) for image, task in tasks),
        hit["assignments"],
        hit["pay"],
        hit["cost"],
        tuple(hit["excluded"]),
        hit["id"],
        hit["finished"],
    )
