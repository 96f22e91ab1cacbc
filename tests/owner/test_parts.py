"""The owner's page in a browser."""

import pytest
from PIL import Image

from partloop import Project
from partloop.data.labels import Answer
from partloop.data.predictions import Prediction
from partloop.data.tasks import OWNER, Response
from partloop.formats import read_labels
from partloop.project.store import PredictionSource
from partloop.sources import Photo
from web.pointer import Tasks, ready, until

MARKUP = "<img src=x onerror=fail()>"
CAMERA = """navigator.mediaDevices.getUserMedia = async () => {
  const canvas = make("canvas", { width: shown.naturalWidth, height: shown.naturalHeight });
  setInterval(() => canvas.getContext("2d").drawImage(shown, 0, 0), 100);
  return canvas.captureStream();
}"""


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def owners_answers(folder):
    with Project(folder) as project:
        return {
            (one.image, one.category): one.boxes for one in project.store.answers() if one.worker == OWNER
        }


@pytest.mark.usefixtures("untrained")
def test_from_an_empty_folder_to_a_corrected_label_by_keyboard_alone(serve, open_page, drawn, tmp_path):
    owner = serve(tmp_path)
    page = open_page(owner.link)
    page.wait_for_selector("[name=categories]:focus")
    page.keyboard.insert_text("pizza, burger")
    press(page, "Tab", "Tab")
    page.keyboard.insert_text(str(drawn / "search"))
    press(page, "Tab", "Tab", "End", "Tab", "Enter")
    page.wait_for_selector("#run-action:focus")
    press(page, "Enter")
    tasks = ready(Tasks(page))
    press(page, "b", "2", "Enter")
    ((name, _),) = until(page, lambda: [key for key, boxes in owners_answers(tmp_path).items() if boxes])
    assert owners_answers(tmp_path)[name, "burger"] and "Round 1 of" in page.inner_text("#status-title")

    ready(tasks)
    press(page, "]")
    page.wait_for_selector("#grid:focus")
    page.locator(".cell", has_text="1 box").wait_for()
    index = [photo["name"] for photo in owner.photos()].index(name)
    press(page, *["ArrowRight"] * index, "Enter")
    page.wait_for_selector("#viewer:focus")
    press(page, "c", "1", "Escape", "Escape")
    page.get_by_text("Your changes are not saved").wait_for()
    press(page, "Enter")
    until(page, lambda: owners_answers(tmp_path)[name, "pizza"])
    assert not owners_answers(tmp_path)[name, "burger"]

    press(page, "[", "[")
    page.wait_for_selector("#part-start:focus")
    press(page, "Tab", "Tab", "Enter")
    page.get_by_role("heading", name="Paused").wait_for()
    page.reload()
    page.wait_for_selector("#part-start:focus")
    press(page, "]")
    page.locator("#label-earlier").press("Enter")
    Tasks(page).get_by_text("Back to the last photo").press("Enter")
    ready(Tasks(page))


def test_thousands_of_photos_on_a_dark_phone_with_names_that_stay_text(serve, open_page, drawn, tmp_path):
    source = f"folder:{drawn / 'search'}"
    with Project.create(
        tmp_path / "p", categories=["pizza", MARKUP], source=source, features="hog"
    ) as project:
        with project.store.transaction():
            for number in range(3000):
                project.store.add_photo(Photo(f"{number}.jpg", f"{number}{MARKUP}", 100, 100, ""))
        answer = Answer(f"2999{MARKUP}", MARKUP, MARKUP, ((10, 10, 50, 50),))
        project.store.add_responses([Response.of(answer)])
    page = open_page(serve(tmp_path / "p").link, phone=True, color_scheme="dark")
    page.locator("#by-category").get_by_text(MARKUP).wait_for()
    for part in ("label", "scores", "try", "people", "photos"):
        page.tap(f"#parts a[href='#{part}']")
        section = page.wait_for_selector(f"#part-{part}")
        assert section.evaluate("part => part.scrollWidth") == page.evaluate("innerWidth") == 390
    page.get_by_text("3,000 photos").wait_for()
    page.evaluate("$('grid').scrollTop = 1e9")
    page.locator(".cell", has_text=f"2999{MARKUP}").wait_for()
    assert page.locator(".cell").count() < 30

    page.tap("#parts a[href='#people']")
    page.get_by_role("button", name=MARKUP).tap()
    page.get_by_text("1 of 3,000 photos").wait_for()
    page.tap(".cell")
    page.locator("#opinions").get_by_text(MARKUP).wait_for()
    assert page.is_disabled("#viewer-save")  # Its file is missing, so nobody can have seen it.
    assert not page.locator("img[src=x]").count()


def test_scores_and_trying_the_detector(serve, open_page, trained, drawn):
    owner = serve(trained)
    known = {photo["name"] for photo in owner.photos()}
    owner.site.workspace.commands.refresh_report = lambda _: None
    photo = next(
        photo
        for photo in read_labels(drawn / "search.json").photos
        if photo.objects("pizza") and photo.name.removeprefix("search/") not in known
    )
    page = open_page(owner.link + "#scores")
    page.frame_locator("#report").get_by_role("heading", name="lunch").wait_for()
    (trained / "report.html").write_text("<h1>newer</h1>")
    page.frame_locator("#report").get_by_text("newer").wait_for()

    page.click("a[href='#try']")
    page.set_input_files("#try-file", photo.path)
    page.wait_for_selector("#try-stage img")
    page.fill("#confidence", "0.99")
    few = page.locator("#try-stage .box").count()
    page.fill("#confidence", "0.05")
    many = page.locator("#try-stage .box").count()
    assert few < many and not owners_answers(trained)
    page.get_by_role("button", name="Wrong").last.click()
    answers = until(page, lambda: owners_answers(trained))
    assert len(answers) == 2 and sum(map(len, answers.values())) == many - 1

    page.get_by_text("Added to the labels").wait_for()
    page.evaluate(f"() => {{ const shown = parts.try.editor.image; {CAMERA}; }}")
    page.click("#try-camera")
    page.locator("#camera-boxes .box").first.wait_for()
    page.get_by_text("Keep this frame").click()
    page.get_by_text("camera.jpg").wait_for()
    assert page.evaluate("$('video').srcObject.active") is False
    with page.expect_download() as download:
        page.click("#get-model")
    assert download.value.suggested_filename == "lunch-model.partloop"


def test_a_finding_is_accepted_or_rejected_for_good(serve, open_page, drawn, tmp_path):
    box, elsewhere, source = (10.0, 10.0, 50.0, 50.0), (60.0, 60.0, 90.0, 90.0), f"folder:{drawn / 'search'}"
    seen = [Prediction(box, 0.5, 0.99), Prediction(elsewhere, -0.5, 0.03)]
    with Project.create(tmp_path / "p", categories=["pizza"], source=source, features="hog") as project:
        project.photo_folder.mkdir()
        with project.store.transaction():
            for name in map(str, range(40)):
                Image.new("RGB", (100, 100)).save(project.photo_folder / f"{name}.jpg")
                project.store.add_photo(Photo(f"{name}.jpg", name, 100, 100, ""))
                answer = Answer(name, "pizza", OWNER, () if name in ("7", "8") else (box,))
                project.store.add_responses([Response.of(answer)])
                project.store.save_predictions(
                    PredictionSource.HELD_OUT, {(name, "pizza"): seen}, replace=False
                )
    owner = serve(tmp_path / "p")
    first, second = (photo["name"] for photo in owner.photos(show="faults"))
    page = open_page(owner.link + "#photos")
    page.select_option("[name=show]", "faults")
    page.get_by_text("2 of 40 photos").wait_for()
    press(page, "Enter")
    page.get_by_text("Add a box of pizza.").wait_for()
    page.get_by_role("button", name="Accept").click()
    page.get_by_text("2 of 2").wait_for()
    press(page, "r")
    page.get_by_text(f"Saved {second}").wait_for()
    press(page, "Escape")
    page.get_by_text("No likely fault").wait_for()
    answers = owners_answers(tmp_path / "p")
    assert (answers[first, "pizza"], answers[second, "pizza"]) == ((box,), ())
    owner.close()
    assert not serve(tmp_path / "p").photos(show="faults")
