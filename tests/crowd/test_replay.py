from pathlib import Path

import pytest

from partloop.crowd.replay import ByTrailingPath


@pytest.mark.parametrize(
    "name",
    [
        "https://example.org/rice/a%20b.jpg?signature=1",
        "/data/upload/3/0a1b2c3d-a%20b.jpg",
        "/data/local-files/?d=rice/a%20b.jpg",
    ],
)
def test_answers_may_name_photos_as_mturk_and_label_studio_do(name):
    assert ByTrailingPath([(name, 1)]).find(Path("/search/rice/a b.jpg")) == 1
