import pytest

from partloop.formats import read_answers, read_labels


@pytest.mark.parametrize(
    ("name", "photos", "count", "ignored", "found"),
    [
        ("same100/voc", 100, 273, 38, 5),
        ("same100/coco_cvat", 100, 273, 0, 5),
        ("same100/cvat_xml", 100, 273, 0, 5),
        ("same100/yolo_cvat", 5, 11, 0, 5),
        ("same100/yolo_cvat/train.txt", 5, 11, 0, 5),
        ("coco_official", 16, 197, 1, 16),
        ("coco_roboflow", 29, 376, 0, 2),
        ("voc_bccd", 3, 44, 0, 3),
        ("yolo_roboflow", 10, 10, 0, 10),
        ("labelstudio/converter_data.json", 2, 6, 0, 0),
        ("labelstudio/converter_rotated.json", 3, 25, 0, 0),
        ("mturk/Batch_3843733_batch_results.csv", 20, 116, 0, 0),
        ("mturk/sample_mturk_output.csv", 3, 13, 0, 0),
    ],
)
def test_counts(shared_data, name, photos, count, ignored, found):
    labels = read_labels(shared_data / "formats" / name, every_annotator=True)
    annotations = [item for photo in labels.photos for item in photo.annotations]
    assert (len(labels.photos), len(annotations)) == (photos, count)
    assert sum(item.ignore for item in annotations) == ignored
    assert sum(photo.path is not None for photo in labels.photos) == found


def test_one_set_in_four_formats(shared_data, boxes):
    voc, coco, cvat, yolo = (
        {
            name: sorted(found)
            for name, found in boxes(read_labels(shared_data / "formats/same100" / kind)).items()
        }
        for kind in ("voc", "coco_cvat", "cvat_xml", "yolo_cvat")
    )
    assert coco["2007_000027.jpg"] == [("person", 174, 101, 349, 351)]
    assert voc["2007_000027.jpg"] == [("person", 173, 100, 349, 351)]
    assert cvat == coco
    assert yolo == {name: coco[name] for name in yolo}


def test_yolo_reads_whole_once_its_photos_give_their_sizes(shared_data, put, tmp_path):
    coco = read_labels(shared_data / "formats/same100/coco_cvat")
    for photo in coco.photos:
        put(photo.name, (photo.width, photo.height))
    yolo = read_labels(shared_data / "formats/same100/yolo_cvat", images=tmp_path)
    assert (len(yolo.photos), sum(len(photo.annotations) for photo in yolo.photos)) == (100, 273)


def test_what_is_dropped_is_reported(shared_data):
    assert "dropped 2 boxes with no area" in read_labels(shared_data / "formats/voc_bccd").notes[0]
    assert len(read_labels(shared_data / "formats/same100/yolo_cvat").skipped) == 95
    assert "pieces" not in read_labels(shared_data / "formats/coco_roboflow").categories


@pytest.mark.parametrize(
    ("name", "workers", "count"),
    [("mturk/Batch_3843733_batch_results.csv", 8, 116), ("labelstudio/converter_data.json", 2, 6)],
)
def test_answers(shared_data, name, workers, count):
    answers = read_answers(shared_data / "formats" / name)
    assert len({answer.worker for answer in answers}) == workers
    assert sum(len(answer.boxes) for answer in answers) == count
