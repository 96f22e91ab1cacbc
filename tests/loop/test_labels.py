"""Labels into and out of a project."""

import json
import shutil
from collections import Counter

import pytest
from PIL import Image

from partloop import Project
from partloop.crowd.protocols import Outcome
from partloop.data.labels import Annotation, Answer, LabelledPhoto, Labels
from partloop.data.tasks import Action, Response, Task
from partloop.formats import read_labels, write_labels
from partloop.sources import Photo


def label_file(path, photo, size, *annotations):
    categories = list(dict.fromkeys(found.category for found in annotations))
    write_labels(
        Labels(categories, [LabelledPhoto(photo.name, photo, *size, list(annotations))]), path, "coco"
    )
    return path


def test_no_object_is_a_negative_and_no_answer_is_no_label(new_project):
    project = new_project()
    for name in "ABC":
        project.store.add_photo(Photo(f"{name}.jpg", name, 100, 100, ""))
    project.store.add_responses([Response.of(Answer("A", "pizza", worker)) for worker in ("ann", "bo", "cy")])
    project.store.add_responses([Response(Task.boxes("C", "pizza"), "ann", Action.SKIP)])
    (negative,) = project.labels().photos
    assert (negative.name, negative.annotations) == ("A", [])
    assert negative.completeness("pizza") > 0.9 and negative.completeness("burger") == 0
    assert project.status().answers == 3


def test_class_ids_outlast_restarts_and_edits(tmp_path, drawn, cli):
    folder, photo = tmp_path / "p", drawn / "test/pizza/000.jpg"
    cli(
        "init",
        folder,
        "--categories",
        "rice,soup",
        "--features",
        "hog",
        "--source",
        f"folder:{drawn / 'test'}",
    )
    soup = label_file(tmp_path / "soup.json", photo, (200, 150), Annotation("Soup", (1, 2, 30, 40)))
    assert "Added 1" in cli("import", folder, soup).stdout
    settings = folder / "partloop.toml"
    settings.write_text(settings.read_text().replace('["rice", "soup"]', '["egg", "soup", "rice"]'))
    for kind in ("coco", "yolo"):
        assert cli("export", folder, tmp_path / kind, "--format", kind).exit_code == 0
        exported = read_labels(tmp_path / kind)
        assert exported.categories == ["rice", "soup", "egg"]
        assert [found.category for found in exported.photos[0].annotations] == ["soup"]


def test_a_photo_is_its_content_whatever_its_name(new_project, drawn, tmp_path):
    project, photo = new_project(), drawn / "test/pizza/000.jpg"
    first = label_file(tmp_path / "a.json", photo, (200, 150), Annotation("pizza", (1, 2, 30, 40)))
    assert [project.import_labels(first).added for _ in range(2)] == [1, 0]
    shutil.copy(photo, tmp_path / "renamed.jpg")
    boxes = Annotation("pizza", (10, 20, 50, 100)), Annotation("pizza", (100, 0, 200, 50), ignore=True)
    project.import_labels(label_file(tmp_path / "b.json", tmp_path / "renamed.jpg", (200, 150), *boxes))
    shutil.copy(drawn / "test/pizza/001.jpg", tmp_path / photo.name)
    other = Annotation("pizza", (5, 5, 60, 60))
    project.import_labels(label_file(tmp_path / "c.json", tmp_path / photo.name, (200, 150), other))
    assert [tuple(one.annotations) for one in project.labels().photos] == [boxes, (other,)]


def test_each_frame_of_a_fixed_camera_keeps_its_own_label(new_project, tmp_path):
    scene, photos = Image.linear_gradient("L").resize((1280, 720)).convert("RGB"), []
    for number in range(30):
        box, path = (100 + 30 * number, 300, 124 + 30 * number, 324), tmp_path / f"{number}.jpg"
        frame = scene.copy()
        frame.paste("red", box)
        frame.save(path)
        photos.append(LabelledPhoto(path.name, path, 1280, 720, [Annotation("pizza", box)]))
    write_labels(Labels(["pizza"], photos), tmp_path / "frames.json")
    project = new_project()
    project.import_labels(tmp_path / "frames.json")
    assert {one.name: one.annotations for one in project.labels().photos} == {
        one.name: one.annotations for one in photos
    }


def test_an_import_keeps_the_good_photos_and_fails_for_a_broken_one(new_project, drawn, tmp_path, cli):
    shutil.copytree(drawn / "test", tmp_path / "test")
    shutil.copy(drawn / "test.json", tmp_path)
    broken = tmp_path / "test/pizza/000.jpg"
    broken.write_bytes(broken.read_bytes()[:2000])
    result = cli("import", new_project().folder, tmp_path / "test.json")
    assert (result.exit_code, result.stdout.split()[1]) == (1, "18")


def test_editing_the_categories_never_drops_labels_silently(new_project, drawn, tmp_path, cli):
    project = new_project()
    project.import_labels(drawn / "test.json")
    settings = project.folder / "partloop.toml"
    original = settings.read_text()
    settings.write_text(original.replace('["pizza", "burger"]', '["Pizza", "burger"]'))
    assert "spell Pizza as pizza" in cli("run", project.folder).stderr
    settings.write_text(original.replace('["pizza", "burger"]', '["burger"]'))
    assert "pizza are left out" in cli("export", project.folder, tmp_path / "out.json").stderr


def test_test_photos_are_not_imported(new_project, drawn):
    assert new_project(test=drawn / "test.json").import_labels(drawn / "test.json") == (0, [], 0)


@pytest.mark.usefixtures("untrained")
def test_a_moved_project_exports_only_what_people_confirmed(new_project, tmp_path, cli):
    project = new_project(preset="paper")
    project.run(1)
    shutil.move(project.folder, tmp_path / "moved")
    assert cli("export", tmp_path / "moved", tmp_path / "out.json").exit_code == 0
    assert len(json.loads((tmp_path / "out.json").read_text())["images"]) == 24
    with Project(tmp_path / "moved") as moved:
        assert all(len(photo.checked) == 1 and photo.path.exists() for photo in moved.labels().photos)


def test_an_export_is_split_and_an_import_leaves_out_the_held_out_splits(new_project, drawn, tmp_path, cli):
    project = new_project()
    project.import_labels(drawn / "test.json")
    assert (
        cli("export", project.folder, tmp_path / "out", "--format", "yolo", "--split", "60,20,20").exit_code
        == 0
    )
    splits = Counter(photo.split for photo in read_labels(tmp_path / "out").photos)
    assert splits == {"train": 6, "val": 2, "test": 2}
    other = new_project("other")
    other.import_labels(tmp_path / "out")
    assert len(other.labels().photos) == 6


def test_detections_are_imported_as_suggestions_and_never_as_labels(
    new_project, drawn, tmp_path, cli, monkeypatch
):
    box, offered = [10.0, 20.0, 80.0, 90.0], {}
    found = {"image": str(drawn / "test/pizza/000.jpg"), "width": 200, "height": 150}
    found["detections"] = [{"label": "pizza", "box": box, "score": 0.4, "probability": 0.9}]
    (tmp_path / "found.jsonl").write_text(json.dumps(found) + "\n")
    project = new_project(crowd="me")
    assert "1 photos as suggestions" in cli("import", project.folder, tmp_path / "found.jsonl").stdout
    assert (project.labels().photos, project.store.answers()) == ([], [])

    def ask(_, batch):
        offered.update(batch.suggestions)
        return Outcome.LATER

    monkeypatch.setattr("partloop.web.crowd.WebCrowd.ask", ask)
    project.run(1)
    assert [(category, boxes) for (_, category), boxes in offered.items()] == [("pizza", (tuple(box),))]
