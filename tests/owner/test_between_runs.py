"""What the owner's server does while no run goes on."""

import pytest
from PIL import Image

from crowd.bench import BOX, Visitor, submission
from partloop import Project, read_labels
from partloop.crowd.gallery import Tokens
from partloop.data.labels import Answer
from partloop.data.tasks import OWNER, Batch, Kind, Question, Request, Response, Task
from partloop.photos import content_hash
from partloop.sources import Photo
from partloop.web.crowd import WebCrowd

STUDY = {"web_pay_cents": 5, "web_fee_percent": 0, "photos_per_payment": 1, "completion_code": "C0DE"}


@pytest.fixture
def create(tmp_path, monkeypatch):
    monkeypatch.setenv("PARTLOOP_CACHE", str(tmp_path / "cache"))
    Image.new("RGB", (100, 80), "tan").save(tmp_path / "a.jpg")

    def create(**settings):
        settings |= {"categories": ["pizza", "burger"], "source": f"folder:{tmp_path}", "features": "hog"}
        project = Project.create(tmp_path / "lunch", crowd="web", **settings)
        project.photo_folder.mkdir(exist_ok=True)
        file = f"{content_hash(tmp_path / 'a.jpg')[:20]}.jpg"
        (project.photo_folder / file).write_bytes((tmp_path / "a.jpg").read_bytes())
        project.store.add_photo(Photo(file, "a", 100, 80, ""))
        return project

    return create


def offer(project, task):
    crowd = WebCrowd(project.settings.people, project.folder, project.store, owner=False)
    crowd.offer(Batch([Request(task)]))
    return crowd


def test_a_box_of_another_category_is_taken_after_a_pause(create, serve):
    with create() as project:
        site = serve(project.folder).site
        with site.hosting():
            ann = Visitor(offer(project, Task(Kind.PHOTO, (Question("a", "pizza"),))).link, name="ann")
            answer = submission(ann.look()["tasks"][0])
        assert ann.send(answer | {"categories": ["fries"]}).status_code == 422
        assert ann.send(answer | {"categories": ["burger"]}).json()["state"] == "paused"
        assert {one.category: one.boxes for one in project.store.answers()} == {"pizza": (), "burger": (BOX,)}


def test_codes_are_given_once_the_budget_has_ended_the_run(create, serve):
    with create(budget=0.05, people=STUDY) as project:
        owner = serve(project.folder)
        with owner.site.hosting():
            project.store.start_run()
            link = offer(project, Task.boxes("a", "pizza")).link
            first = Visitor(link, participant="p1")
            assert first.answer()["code"] == "C0DE"
        assert first.look()["state"] == "paused"
        with owner.site.hosting():
            project.store.start_run()
            project.store.end_run("the budget is used")
        for newcomer in ("p2", "p3"):
            assert first.look()["code"] == "C0DE"
            assert Visitor(link, participant=newcomer).look()["state"] == "full"
            owner.close()
            owner = serve(project.folder)
        assert project.store.cents_committed() == 5


def test_an_answer_to_a_closed_request_needs_no_lease(create, serve):
    """A version 1 project has none."""
    with create() as project:
        project.store.save_requests([Request(Task.boxes("a", "pizza"))], 1)
        project.store.close_requests(1)
        ann = Visitor(serve(project.folder).get("people").json()["invitation"], name="ann")
        token = Tokens(project.store)("ticket", ann.link.rpartition("/")[2], "a", "pizza")
        answer = submission({"id": token, "size": (100, 80)})
        assert ann.send(answer | {"task": "other"}).status_code == 422
        assert ann.send(answer).status_code == 200
        assert [(one.worker, one.boxes) for one in project.store.answers()] == [("ann", (BOX,))]


@pytest.mark.parametrize("format", ["yolo", "csv"])
def test_a_download_says_which_categories_were_checked(create, serve, tmp_path, format):
    with create() as project:
        project.store.add_responses([Response.of(Answer("a", "pizza", OWNER, (BOX,), (100, 80)))])
    owner = serve(project.folder)
    file = owner.post(f"exports/{format}").json()["file"]
    (download := owner.get(f"downloads/{file}")).raise_for_status()
    (tmp_path / file).write_bytes(download.content)
    (photo,) = read_labels(tmp_path / file).photos
    assert set(photo.checked) == {"pizza"}
