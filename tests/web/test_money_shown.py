"""What `status` and the report say of money while work is still out."""

import json
import re

import pytest
from click.testing import CliRunner

from crowd.bench import Visitor
from partloop import PartloopError, Project
from partloop.cli import main
from partloop.data.tasks import Batch, Request, Task
from partloop.demo.photos import write_photos
from partloop.web.crowd import WebCrowd


@pytest.fixture
def create(tmp_path):
    write_photos(tmp_path / "drawn", 3, 0)
    source = f"folder:{tmp_path / 'drawn' / 'search'}"
    settings = {"categories": "pizza,burger", "source": source, "features": "hog", "first": 3, "budget": 2}
    return lambda **more: Project.create(tmp_path / "p", **settings | more)


def shown(project, open_page):
    """`status --json`, the text of `status`, and the text of the report's tiles."""
    as_json, text = (
        CliRunner().invoke(main, ["status", str(project.folder), *more]).stdout for more in (["--json"], [])
    )
    page = open_page("about:blank")
    page.set_content(project.write_report().read_text())
    return json.loads(as_json), text, re.sub(r"\s+", " ", " ".join(page.locator(".card").all_text_contents()))


def test_under_mturk(create, mturk, open_page):
    mturk.workers = ["A0", "A1"]
    mturk.fault = lambda operation: 500 if operation == "ApproveAssignment" and mturk.payments else None
    with create(crowd="mturk", answers_per_photo=5, people={"mturk_endpoint": mturk.url}) as project:
        with pytest.raises(PartloopError):
            project.run(1)
        status, text, report = shown(project, open_page)
    assert [status[name] for name in ("paid", "owed", "reserved", "spent")] == [0.3, 0.3, 0.9, 0.6]
    assert status["paid"] == mturk.cents_paid() / 100 and "$0.30 is owed to A1" in text
    assert "$0.60 of $2.00 spent" in report and "Owed$0.30" in report and "Reserved$0.90" in report


def test_under_prolific(create, open_page, tmp_path):
    study = {"web_pay_cents": 50, "web_fee_percent": 0, "photos_per_payment": 2, "completion_code": "C0DE"}
    with create(crowd="web", people=study) as project:
        project.import_labels(tmp_path / "drawn" / "search.json")
        crowd = WebCrowd(project.settings.people, project.folder, project.store, owner=False)
        crowd.offer(Batch([Request(Task.boxes(name, "pizza"), 5) for name in project.store.photos()]))
        Visitor(crowd.link, participant="p1").answer_all()
        Visitor(crowd.link, participant="p2").answer()
        status, text, report = shown(project, open_page)
        crowd.close(finished=False)
    assert (status["paid_to"], status["reserved"], status["spent"]) == ({"prolific:p1": 0.5}, 0.5, 0.5)
    assert "1 finished, 1 open" in text and "prolific:p2 has no completion code yet" in text
    assert "$0.50 of $2.00 spent" in report and "Reserved$0.50" in report
