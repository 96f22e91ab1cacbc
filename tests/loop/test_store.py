import sqlite3
from contextlib import closing

import pytest

from partloop import PartloopError
from partloop.data.labels import Answer
from partloop.loop.desk import StoreDesk
from partloop.loop.store import Store
from partloop.sources import Photo

ANSWER = Answer("a.jpg", "rice", "ann", ((1.0, 2.0, 3.5, 4.0),), (40, 20))


@pytest.fixture
def store(tmp_path):
    with closing(Store(tmp_path / "store")) as store:
        store.add_photo(Photo("1.jpg", "a.jpg", 40, 20, ""))
        yield store


@pytest.mark.parametrize("sql", ["DELETE FROM answers", "UPDATE answers SET boxes = '[]'"])
def test_answers_are_only_appended(store, sql):
    store.add_answer(ANSWER)
    with pytest.raises(PartloopError, match="only appended"), store.transaction() as db:
        db.execute(sql)
    assert store.answers() == [ANSWER]


def test_a_worker_who_answers_three_times_has_one_vote(store):
    for _ in range(3):
        StoreDesk(store).record(ANSWER)
    assert store.answers() == [ANSWER]
    assert store.answers_bought() == {"rice": 1}


def test_a_failed_step_leaves_nothing(store):
    with pytest.raises(KeyboardInterrupt), store.transaction():
        store.add_answer(ANSWER)
        store.request({("a.jpg", "rice"): 2}, 1)
        raise KeyboardInterrupt
    assert (store.answers(), store.requests()) == ([], {})


def test_photos_are_one_by_content_and_distinct_by_name(store):
    assert store.add_photo(Photo("1.jpg", "copy.jpg", 40, 20, "")) == "a.jpg"
    assert store.add_photo(Photo("2.jpg", "a.jpg", 10, 10, "")) != "a.jpg"
    assert len(store.photos()) == 2


def test_a_newer_or_damaged_file_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "newer")) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(PartloopError, match="newer partloop"):
        Store(tmp_path / "newer")
    (tmp_path / "damaged").write_text("not a database" * 100)
    with pytest.raises(PartloopError, match="damaged"):
        Store(tmp_path / "damaged")
