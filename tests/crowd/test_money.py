import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from partloop.crowd.money import Rate
from partloop.crowd.settings import CrowdSettings
from partloop.data.tasks import Payment, PaymentState
from partloop.errors import PartloopError
from partloop.project.store import Store


@pytest.mark.parametrize(
    ("pay", "fee", "cost"), [(5, 20, 6), (1, 20, 2), (250, 42.8, 357), (100, 33.3, 134), (7, 0, 7)]
)
def test_fees_are_rounded_up_exactly(pay, fee, cost):
    assert Rate(pay, fee, 10).cost == cost


def charge(store, reference, cents):
    return store.add_payments([Payment(reference, PaymentState.RESERVED, cents)])


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 12)), max_size=8))
def test_no_run_of_charges_passes_the_budget(charges):
    with tempfile.TemporaryDirectory() as folder:
        store, held = Store(Path(folder, "store"), 15), {}
        for key, cents in charges:
            fits = sum((held | {key: cents}).values()) <= 15
            assert charge(store, key, cents) == fits
            held |= {key: cents} if fits else {}
        assert store.cents_left() == 15 - sum(held.values())
        store.close()


def test_threads_cannot_overspend(bench, pool):
    bench.store.budget_cents = 50
    assert sum(pool.map(lambda number: charge(bench.store, str(number), 7), range(50))) == 7


def test_a_lowered_budget_still_takes_refunds(bench):
    charge(bench.store, "a", 40)
    bench.store.budget_cents = 10
    assert charge(bench.store, "a", 30) and not charge(bench.store, "b", 1)
    assert (bench.money().reserved, bench.store.cents_left()) == (30, 0)


@pytest.mark.parametrize(
    ("kind", "settings", "budget", "remedy"),
    [
        ("mturk", {}, None, "--budget"),
        ("web", {"web_pay_cents": 5}, None, "--budget"),
        ("web", {"completion_code": "C0DE"}, 100, "web_pay_cents"),
        ("mturk", {"mturk_production": True}, 100, "public_url"),
    ],
)
def test_unsafe_settings_are_refused(kind, settings, budget, remedy):
    with pytest.raises(PartloopError, match=remedy):
        CrowdSettings(**settings).check(kind, budget)
