"""Labels into and out of a project."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

from partloop import Project
from partloop.consensus import merge_answers
from partloop.data.labels import Annotation, Answer, LabelledPhoto, Labels
from partloop.formats import read_labels, write_labels
from partloop.loop.desk import StoreDesk
from partloop.loop.judging import Judge
from partloop.sources import Photo


def label_file(path, photo, size, *annotations):
    categories = list(dict.fromkeys(found.category for found in annotations))
    write_labels(
        Labels(categories, [LabelledPhoto(photo.name, photo, *size, list(annotations))]), path, "coco"
    )
    return path


def test_no_object_is_a_negative_and_no_answer_is_no_label(new_project):
    project = new_project()
    desk = StoreDesk(project.store)
    for name in "ABC":
        project.store.add_photo(Photo(f"{name}.jpg", name, 100, 100, ""))
    for worker in ("ann", "bo", "cy"):
        desk.record(Answer("A", "pizza", worker))
    desk.skip("C", "pizza", "ann")
    (negative,) = project.labels().photos
    assert (negative.name, negative.annotations) == ("A", [])
    assert negative.completeness("pizza") > 0.9 and negative.completeness("burger") == 0
    assert project.status().answers == 3


def test_class_ids_outlast_restarts_and_edits(tmp_path, drawn, cli):
    folder, photo = tmp_path / "p", drawn / "test/pizza/000.jpg"
    cli("init", folder, "--categories", "rice,soup", "--source", f"folder:{drawn / 'test'}")
    soup = label_file(tmp_path / "soup.json", photo, (200, 150), Annotation("Soup", (1, 2, 30, 40)))
    assert "Added 1" in cli("import", folder, soup).stdout
    settings = folder / "partloop.toml"
    settings.write_text(settings.read_text().replace('["rice", "soup"]', '["egg", "soup", "rice"]'))
    for kind in ("coco", "yolo"):
        assert cli("export", folder, tmp_path / kind, "--format", kind).exit_code == 0
        exported = read_labels(tmp_path / kind)
        assert exported.categories == ["rice", "soup", "egg"]
        assert [found.category for found in exported.photos[0].annotations] == ["soup"]


def test_an_import_fits_the_copy_that_the_project_has(new_project, drawn, tmp_path):
    project, photo = new_project(), drawn / "test/pizza/000.jpg"
    first = label_file(tmp_path / "a.json", photo, (200, 150), Annotation("pizza", (1, 2, 30, 40)))
    assert [project.import_labels(first).added for _ in range(2)] == [1, 0]
    Image.open(photo).resize((400, 300)).save(tmp_path / "large.png")
    boxes = Annotation("pizza", (20, 40, 100, 200)), Annotation("pizza", (200, 0, 400, 100), ignore=True)
    project.import_labels(label_file(tmp_path / "b.json", tmp_path / "large.png", (400, 300), *boxes))
    (labelled,) = project.labels().photos
    found = [(found.box, found.ignore) for found in labelled.annotations]
    assert found == [((10, 20, 50, 100), False), ((100, 0, 200, 50), True)]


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
    assert new_project(test=drawn / "test.json").import_labels(drawn / "test.json") == (0, [])


@pytest.mark.usefixtures("untrained")
def test_a_moved_project_exports_only_what_people_confirmed(new_project, tmp_path, cli):
    project = new_project(preset="paper")
    project.run(1)
    shutil.move(project.folder, tmp_path / "moved")
    assert cli("export", tmp_path / "moved", tmp_path / "out.json").exit_code == 0
    assert len(json.loads((tmp_path / "out.json").read_text())["images"]) == 24
    with Project(tmp_path / "moved") as moved:
        assert all(len(photo.checked) == 1 and photo.path.exists() for photo in moved.labels().photos)


def test_side_dishes_are_not_taken_for_negatives(new_project):
    random = np.random.default_rng(0)
    keywords = ["pizza"] * 40 + ["burger"] * 40
    has_pizza = np.isin(np.arange(80), [*range(20), 40, 41, 42])
    looks = random.normal(size=(80, 30)).astype(np.float32)
    looks[:, :5] += 3 * has_pizza[:, None]
    names = [str(row) for row in range(80)]
    nothing = merge_answers([])
    for negatives, left_out in (("screened", {40, 41, 42}), ("all", set())):
        settings = new_project(negatives, negatives=negatives).settings
        judge = Judge(settings, names, [*zip(names, keywords, strict=True)], looks, {}, {})
        assumed = {int(name) for name, category in judge.assumed_negatives(nothing) if category == "pizza"}
        assert assumed <= set(range(40, 80)) - left_out
        assert len(assumed) >= 40 - 2 * len(left_out)
