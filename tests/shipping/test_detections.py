import io
import json
import pickle
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import ExifTags, Image

import partloop
from partloop.photos import photo_size, read_photo


@pytest.fixture
def photo(studio):
    return studio / "test/pizza/000.jpg"


@pytest.fixture
def model(studio):
    return partloop.load(studio / "hog.partloop")


@pytest.fixture
def found(model, photo):
    return model.detect(photo, top=2)


def test_indexing(model, found):
    assert [model.categories[index] for index in found.class_ids] == found.labels
    second = found[found.class_ids == 1]
    assert list(second) == list(found.of(model.categories[1])) and second.class_ids.tolist() == [1, 1]
    assert list(found[[True, False, True, False]]) == list(found[::2]) == [found[0], found[np.int64(-2)]]
    assert found[found.scores > 99].boxes.shape == found[[]].boxes.shape == (0, 4)
    with pytest.raises(IndexError):
        found[4]
    with pytest.raises(TypeError, match="of"):
        found[found.labels == "pizza"]


def test_the_plot_is_the_same_from_a_path_and_from_arrays(model, found, photo):
    pixels = read_photo(photo)
    assert not np.array_equal(found.plot(), pixels) and np.array_equal(found[:0].plot(), pixels)
    for other in (model.detect(pixels, top=2), model.detect(pixels[..., ::-1], top=2, bgr=True)):
        assert np.array_equal(other.plot(), found.plot())
    assert np.array_equal(pixels, read_photo(photo))
    assert np.array_equal(Image.open(io.BytesIO(found._repr_png_())), found.plot())


def test_batches_and_pickles_hold_no_pixels(model, found, photo):
    pixels = read_photo(photo)
    for bare in (
        *model.detect_many([pixels], top=2),
        pickle.loads(pickle.dumps(model.detect(pixels, top=2))),
    ):
        assert bare._repr_png_() is None and "pizza: probability" in repr(bare)
        assert np.array_equal(bare.plot(photo), found.plot())


@pytest.mark.parametrize("features", ["hog", "deep"])
def test_every_form_of_a_turned_photo_gives_the_same(studio, photo, tmp_path, features):
    model, path, exif = partloop.load(studio / f"{features}.partloop"), tmp_path / "turned.jpg", Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(read_photo(photo))).save(path, exif=exif, quality=95)
    expected = model.detect(path, top=2)
    assert expected.size == photo_size(photo)
    with path.open("rb") as file, Image.open(path) as image:
        pipe = SimpleNamespace(read=io.BytesIO(path.read_bytes()).read)
        for form in (path.read_bytes(), file, pipe, image):
            found = model.detect(form, top=2)
            assert list(found) == list(expected) and np.array_equal(found.plot(), expected.plot())


def test_records_are_plain_data(found):
    records = json.loads(json.dumps(found.to_records()))
    assert [(one["label"], one["class_id"]) for one in records] == [
        *zip(found.labels, found.class_ids, strict=True)
    ]


def test_supervision_takes_them(found, photo):
    supervision = pytest.importorskip("supervision")
    theirs = found.to_supervision()
    assert np.array_equal(theirs.xyxy, found.boxes) and np.array_equal(theirs.confidence, found.probabilities)
    assert theirs[theirs.class_id == 0]["class_name"].tolist() == [found.categories[0]] * 2
    assert not np.array_equal(
        supervision.BoxAnnotator().annotate(read_photo(photo), theirs), read_photo(photo)
    )
    assert found[:0].to_supervision().is_empty()


def test_detecting_in_one_photo_imports_nothing_slow(studio, photo):
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "partloop",
        "detect",
        studio / "deep.partloop",
        photo,
    ]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in report.splitlines()}
    assert "onnxruntime" in imported
    slow = {"cv2", "scipy", "matplotlib", "pydantic", "tqdm", "yaml", "huggingface_hub", "onnx"}
    assert not imported & {*slow, "partloop.formats"}


def test_min_size_leaves_out_smaller_boxes(cli, studio, photo):
    def sides(*options):
        printed = cli("detect", studio / "hog.partloop", photo, "--json", "--top", 20, *options).stdout
        boxes = np.array([one["box"] for one in json.loads(printed)["detections"]])
        return np.sqrt((boxes[:, 2:] - boxes[:, :2]).prod(axis=1))

    assert sides().min() < 89.9 < sides("--min-size", 90).min()
