"""ZIP files as labelling tools hand them out."""

import io
import json
import zipfile

import pytest
from PIL import Image

from partloop.errors import PartloopError
from partloop.formats import archive, read_labels

pytestmark = pytest.mark.usefixtures("cli")
LINE = "0 0.5 0.5 0.2 0.4\n"
Image.new("RGB", (100, 100)).save(_encoded := io.BytesIO(), "JPEG")
PHOTO = _encoded.getvalue()
CVAT = """<annotations><image name="a.jpg" subset="Train" width="100" height="100">
    <box label="cup" xtl="40" ytl="30" xbr="60" ybr="70"/></image></annotations>"""


def coco(name):
    annotations = [{"image_id": 0, "category_id": 0, "bbox": [40, 30, 20, 40]}]
    images = [{"id": 0, "file_name": name, "width": 100, "height": 100}]
    return json.dumps(
        {"images": images, "categories": [{"id": 0, "name": "cup"}], "annotations": annotations}
    )


EXPORTS = {
    "CVAT": {"annotations.xml": CVAT, "images/Train/a.jpg": PHOTO},
    "CVAT's COCO": {"annotations/instances_default.json": coco("a.jpg"), "images/default/a.jpg": PHOTO},
    "CVAT's Ultralytics": {
        "data.yaml": "path: .\nTrain: Train.txt\nnames: {0: cup}",
        "Train.txt": "data/images/Train/a.jpg",
        "images/Train/a.jpg": PHOTO,
        "labels/Train/a.txt": LINE,
    },
    "Roboflow's YOLO": {
        "data.yaml": "train: ../train/images\nval: ../valid/images\ntest: ../test/images\nnames: ['cup']",
        "README.roboflow.txt": "cups - v1",
        "train/images/a.jpg": PHOTO,
        "train/labels/a.txt": LINE,
    },
    "Roboflow's COCO": {"train/_annotations.coco.json": coco("a.jpg"), "train/a.jpg": PHOTO},
    "Label Studio's COCO": {"result.json": coco("../../media/upload/1/a.jpg"), "images/a.jpg": PHOTO},
    "Label Studio's YOLO": {
        "classes.txt": "cup",
        "notes.json": "{}",
        "images/a.jpg": PHOTO,
        "labels/a.txt": LINE,
    },
    "a zipped folder": {"cups\\a.jpg": PHOTO, "cups/a.json": coco("a.jpg"), "__MACOSX/cups/._a.json": "\0"},
}


@pytest.fixture
def zipped(tmp_path):
    def write(members):
        (path := tmp_path / "in/export.zip").parent.mkdir(exist_ok=True)
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as file:
            for name, content in members.items():
                file.writestr(name, content)
        return path

    return write


@pytest.mark.parametrize("name", EXPORTS)
def test_exports(zipped, boxes, name):
    labels = read_labels(path := zipped(EXPORTS[name]))
    assert list(boxes(labels).values()) == [[("cup", 40, 30, 60, 70)]]
    assert labels.photos[0].path.read_bytes() == PHOTO
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("damaged", [b"", bytes(len(PHOTO))], ids=["emptied", "zeros"])
def test_a_damaged_unpacked_copy_is_made_again(zipped, damaged):
    path = zipped(EXPORTS["CVAT"])
    read_labels(path).photos[0].path.write_bytes(damaged)
    assert read_labels(path).photos[0].path.read_bytes() == PHOTO


def test_photos_that_a_zip_lacks_may_lie_beside_it(zipped, put):
    photo = put("in/images/a.jpg")
    assert read_labels(zipped({"annotations.xml": CVAT})).photos[0].path == photo


def test_errors_name_the_zip(zipped):
    with pytest.raises(PartloopError, match=r"export\.zip/a\.xml: not valid XML"):
        read_labels(zipped({"a.xml": "<annotations>"}))


def test_nothing_is_written_outside_the_folder(zipped, tmp_path):
    link = zipfile.ZipInfo("link")
    link.external_attr = 0o120777 << 16
    for name in ("../../../x.txt", "a\\..\\..\\x.txt", str(tmp_path / "x.txt"), link):
        with pytest.raises(PartloopError, match="outside its folder"):
            read_labels(zipped({"annotations.xml": CVAT, name: "."}))
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == ["export.zip"]


@pytest.mark.parametrize(
    ("limit", "value"), [("MAX_MEMBERS", 1), ("MAX_BYTES", 999), ("_ANY_RATIO_BYTES", 999)]
)
def test_limits(zipped, monkeypatch, limit, value):
    monkeypatch.setattr(archive, limit, value)
    with pytest.raises(PartloopError, match="limit of"):
        read_labels(zipped({"annotations.xml": CVAT, "zeros": bytes(1 << 20)}))


@pytest.mark.parametrize("damage", [lambda zip: zip[:-30], lambda zip: zip[:60] + bytes(20) + zip[80:]])
def test_a_damaged_zip_is_refused(zipped, damage):
    path = zipped(EXPORTS["CVAT"])
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(PartloopError, match="damaged or unfinished"):
        read_labels(path)
