import json

import pytest

from partloop.data.labels import Answer
from partloop.formats import csv_bytes, read_answers, read_labels

SIZE = {"original_width": 200, "original_height": 100}
BOX = (20, 20, 80, 60)


def rectangle(label, **changes):
    return {"x": 10, "y": 20, "width": 30, "height": 40, "rectanglelabels": [label], **changes}


def annotation(who, *values, size=SIZE, **more):
    return {"completed_by": who, "result": [{**size, "value": value} for value in values], **more}


def task(*annotations, image="a.jpg"):
    return {"data": {"image": image}, "annotations": annotations}


def test_two_people_give_one_box_different_classes(put):
    path = put(
        "export.json", [task(annotation(1, rectangle("rice")), annotation({"id": 2}, rectangle("soup")))]
    )
    assert [(answer.worker, answer.category, answer.boxes) for answer in read_answers(path)] == [
        ("1", "rice", (BOX,)),
        ("1", "soup", ()),
        ("2", "rice", ()),
        ("2", "soup", (BOX,)),
    ]


def test_skipped_and_unseen_tasks_are_not_negatives(put, boxes):
    tasks = [task(annotation(1)), task(image="b.jpg"), task(annotation(1, was_cancelled=True), image="c.jpg")]
    assert boxes(read_labels(put("export.json", tasks))) == {"a.jpg": []}


def test_labels_take_one_annotator_and_say_so(put, boxes):
    first, second = annotation(1, rectangle("rice")), annotation(2, rectangle("soup"))
    labels = read_labels(put("export.json", [task(first, second)]))
    assert boxes(labels) == {"a.jpg": [("soup", *BOX)]}
    assert "partloop merge" in labels.notes[0]
    trusted = put("export.json", [task(first | {"ground_truth": True}, second)])
    assert boxes(read_labels(trusted)) == {"a.jpg": [("rice", *BOX)]}


def test_a_rotated_box_turns_about_its_corner(put):
    path = put("export.json", [task(annotation(1, rectangle("rice", x=50, rotation=90)))])
    assert read_answers(path)[0].boxes == ((60, 20, 100, 80),)


@pytest.mark.parametrize(
    "image", ["/data/upload/3/0a1b2c3d-a%20b.jpg", "/data/local-files/?d=x/images/a%20b.jpg"]
)
def test_a_missing_size_comes_from_the_photo(put, boxes, image):
    put("images/a b.jpg", (200, 100))
    path = put("export.json", [task(annotation(1, rectangle("rice"), size={}), image=image)])
    assert read_answers(path)[0].boxes == (BOX,)
    assert boxes(read_labels(path)) == {image: [("rice", *BOX)]}


def test_a_task_with_an_embedded_photo_keeps_its_name_and_question(put):
    data = {"image": "data:image/jpeg;base64,AAAA", "photo": "a.jpg", "category": "rice"}
    path = put("export.json", [task(annotation(1, rectangle("object"))) | {"data": data}])
    assert read_answers(path) == [Answer("a.jpg", "rice", "1", (BOX,), (200, 100))]


def test_json_min(put, boxes):
    rows = [
        {"image": "a.jpg", "annotator": 1, "label": [rectangle("rice") | SIZE]},
        {"image": "b.jpg", "annotator": 1},
    ]
    assert boxes(read_labels(put("export.json", rows))) == {"a.jpg": [("rice", *BOX)], "b.jpg": []}


def test_mturk_task_answers_in_order_of_arrival(put):
    def drawn(*boxes):
        element = {"boundingBoxes": boxes, "inputImageProperties": {"width": 200, "height": 100}}
        return json.dumps([{"annotatedResult": element}])

    box = {"label": "rice", "left": 20, "top": 20, "width": 60, "height": 40}
    rows = [
        ["WorkerId", "AssignmentStatus", "SubmitTime", "Input.image_url", "Answer.taskAnswers", "Approve"],
        ["A", "Approved", "Fri Nov 01 10:00:00 PDT 2019", "a.jpg", drawn(box)],
        ["B", "Submitted", "Thu Oct 31 10:00:00 PDT 2019", "a.jpg", drawn()],
        ["C", "Rejected", "Thu Oct 31 11:00:00 PDT 2019", "a.jpg", drawn(box)],
    ]
    assert read_answers(put("batch.csv", csv_bytes(rows))) == [
        Answer("a.jpg", "rice", "B", (), (200, 100)),
        Answer("a.jpg", "rice", "A", (BOX,), (200, 100)),
    ]


def test_an_unnamed_column_in_mturk_results_is_not_the_photos_size(put):
    drawn = json.dumps([{"label": "rice", "left": 20, "top": 20, "width": 60, "height": 40}])
    rows = [["", "WorkerId", "Input.image_url", "Answer.result.boundingBoxes"], ["30", "A", "a.jpg", drawn]]
    assert read_answers(put("batch.csv", csv_bytes(rows))) == [Answer("a.jpg", "rice", "A", (BOX,))]
