import sqlite3
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from partloop import PartloopError
from partloop.data.labels import Answer
from partloop.data.tasks import (
    Action,
    Kind,
    Lease,
    Payment,
    PaymentState,
    Posting,
    Question,
    Request,
    Response,
    Task,
    current_payments,
)
from partloop.project.store import Store
from partloop.sources import Photo

ANSWER = Answer("a.jpg", "rice", "ann", ((1.0, 2.0, 3.5, 4.0),), (40, 20))
SHEET = Task(Kind.SCREEN, (Question("a.jpg", "rice"), Question("b.jpg", "牛丼", ((1, 2, 3, 4),), True)), 2)


@pytest.fixture
def store(tmp_path):
    with closing(Store(tmp_path / "store")) as store:
        store.add_photo(Photo("1.jpg", "a.jpg", 40, 20, ""))
        yield store


@pytest.mark.parametrize("table", ["responses", "payments"])
@pytest.mark.parametrize("sql", ["DELETE FROM {}", "UPDATE {} SET worker = 'bo'"])
def test_responses_and_payments_are_only_appended(store, table, sql):
    store.add_responses([Response.of(ANSWER)])
    store.add_payments([Payment("a", PaymentState.PAID, 5, "ann")])
    with pytest.raises(PartloopError, match="only appended"):
        store.query(sql.format(table))
    assert (store.answers(), store.cents_committed()) == ([ANSWER], 5)


def test_another_process_reads_what_was_written(store):
    tapped = Answer("a.jpg", "rice", "bo", unboxed=True)
    response = Response(SHEET, "bo", Action.ANSWER, (tapped,), (0, 1), seconds=7.5, time=1234.5)
    posting = Posting("token", "service", (SHEET,), excluded=("cy",))
    with closing(Store(store.path)) as other:
        assert other.responses() == []
        store.add_responses([Response.of(ANSWER), response])
        store.save_leases([Lease("bo", SHEET, 1), Lease("cy", SHEET, 2), Lease("bo", SHEET, 3)])
        store.save_posting(posting)
        (read,) = other.responses(1)
        assert (read, read.time, read.task.id) == (response, 1234.5, SHEET.id)
        assert other.leases() == [Lease("bo", SHEET, 3), Lease("cy", SHEET, 2)]
        assert other.postings() == [posting]


def test_a_failed_step_leaves_nothing(store):
    with pytest.raises(KeyboardInterrupt), store.transaction():
        store.add_responses([Response.of(ANSWER)])
        store.save_requests([Request(SHEET, 2)], 1)
        assert store.answers() == [ANSWER]
        raise KeyboardInterrupt
    assert (store.answers(), store.requests()) == ([], [])


@settings(max_examples=20, derandomize=True)
@given(st.lists(st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 60)), max_size=3), max_size=6))
def test_the_total_is_the_sum_of_the_last_steps_and_stays_within_the_budget(tmp_path_factory, batches):
    with closing(Store(tmp_path_factory.mktemp("store") / "store", 100)) as store:
        for batch in batches:
            wanted = {name: one.cents for name, one in current_payments(store.payments()).items()} | dict(
                batch
            )
            accepted = store.add_payments(
                [Payment(name, PaymentState.RESERVED, cents) for name, cents in batch]
            )
            assert accepted == (sum(wanted.values()) <= 100)
            total = sum(one.cents for one in current_payments(store.payments()).values())
            assert store.cents_committed() == total == 100 - store.cents_left()


def test_photos_are_one_by_content_and_distinct_by_name(store):
    assert store.add_photo(Photo("1.jpg", "copy.jpg", 40, 20, "")) == "a.jpg"
    assert store.add_photo(Photo("2.jpg", "a.jpg", 10, 10, "")) != "a.jpg"
    assert len(store.photos()) == 2


def test_only_its_owner_can_read_it(store):
    assert store.path.stat().st_mode & 0o077 == 0


def test_a_newer_or_damaged_file_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "newer")) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(PartloopError, match="newer partloop"):
        Store(tmp_path / "newer")
    (tmp_path / "spoilt").write_text("not a database" * 100)
    with pytest.raises(PartloopError, match=r"is damaged.*backup"):
        Store(tmp_path / "spoilt")
