import re

import pytest

from crowd.annotators import annotation, export
from crowd.bench import BOX
from partloop.crowd.protocols import Outcome
from partloop.data.tasks import Batch
from partloop.errors import PartloopError


@pytest.fixture
def folder(bench):
    return bench.folder / "label-studio"


def test_tasks_are_written_once_and_fit_the_configuration(bench, folder):
    for _ in range(2):
        assert bench.open("label-studio").ask(Batch(bench.requests(3))) is Outcome.LATER
    variables = set(re.findall(r'"\$(\w+)"', (folder / "configuration.xml").read_text()))
    seen = []
    export(folder, seen.append)
    assert len(seen) == 3 and all("image" in variables and variables <= data.keys() for data in seen)


def test_an_export_may_be_partial_and_a_skip_is_no_negative(bench, folder):
    batch = Batch(bench.requests(3, total=3))
    crowd = bench.open("label-studio")
    crowd.ask(batch)
    work = {
        "0": [annotation(1), annotation({"id": 2, "email": "b@example.com"}, [])],
        "1": [annotation(1, None)],
    }
    export(folder, lambda data: work.get(data["photo"], []))
    assert crowd.ask(batch) is Outcome.LATER
    export(folder, lambda data: work.get(data["photo"], [annotation(1, [(-5, 0, 50, 90)])]), "second.json")
    assert crowd.ask(batch) is Outcome.DONE
    assert bench.answers() == [
        ("0", "label-studio:1", (BOX,)),
        ("0", "label-studio:2", ()),
        ("2", "label-studio:1", ((0, 0, 50, 80),)),
    ]


def test_work_that_a_careless_annotator_has_done_ends_the_round(bench, folder):
    batch = Batch(bench.requests(2), banned={"label-studio:1"})
    crowd = bench.open("label-studio")
    crowd.ask(batch)
    stray_click = [(5, 5, 5, 5)]
    export(folder, lambda data: [annotation(1, [BOX] if data["photo"] == "0" else stray_click)])
    (folder / "exports" / "desktop.ini").write_text("[ViewState]")
    assert crowd.ask(batch) is Outcome.DONE
    assert bench.answers() == [("0", "label-studio:1", (BOX,))]


def test_boxes_changed_in_a_later_export_are_a_correction(bench, folder):
    batch = Batch(bench.requests(1))
    bench.open("label-studio").ask(batch)
    for name, boxes in (("1.json", [BOX]), ("2.json", [])):
        export(folder, lambda _, boxes=boxes: [annotation(1, boxes) | {"lead_time": 4.5}], name)
        for _ in range(2):
            bench.open("label-studio").ask(batch)
    assert [action for *_, action in bench.actions()] == ["answer", "correction"]
    assert bench.answers() == [("0", "label-studio:1", ())] and bench.money().seconds == 9


def test_boxes_on_a_smaller_copy_return_at_full_size(bench, folder):
    batch = Batch([bench.request("big", size=(3200, 400))])
    bench.open("label-studio").ask(batch)
    export(folder, lambda _: [annotation(1, size=(1600, 200))])
    bench.open("label-studio").ask(batch)
    assert bench.answers() == [("big", "label-studio:1", ((20, 40, 120, 140),))]


@pytest.mark.parametrize(
    "content",
    [
        "",
        "id,image\n",
        '[{"photo": "0", "annotator": 1}]',
        '{"data": 1}',
        pytest.param("[" * 10**5, id="deep"),
    ],
)
def test_another_kind_of_file_is_named(bench, folder, content):
    crowd = bench.open("label-studio")
    crowd.ask(Batch(bench.requests(1)))
    (folder / "exports" / "wrong.json").write_text(content)
    with pytest.raises(PartloopError, match=r"wrong\.json.*export again"):
        crowd.ask(Batch(bench.requests(1)))
