"""YOLO data sets, read as Ultralytics and Darknet read them."""

from collections import Counter

import pytest

from partloop.errors import PartloopError
from partloop.formats import as_labels, read_labels

LINE = "0 0.5 0.5 0.2 0.4\n"
CUP = [("cup", 40, 30, 60, 70)]
COUNTS = {"train": 3, "val": 2, "test": 1}


@pytest.fixture
def cups(put, scene, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, (split, index) in enumerate((name, i) for name in COUNTS for i in range(COUNTS[name])):
        scene(f"cups/{split}/images/{index}.png", seed)
        put(f"cups/{split}/labels/{index}.txt", LINE)
    put("cups/old/images/9.png"), put("cups/old/labels/9.txt", LINE)
    return lambda settings: put("cups/data.yaml", f"{settings}\nnames: [cup]\n")


def splits(labels):
    return Counter(photo.split for photo in labels.photos)


@pytest.mark.parametrize(
    "settings",
    [
        "train: cups/train/images\nval: cups/val/images\ntest: ../test/images",
        "path: cups\ntrain: train/images\nvalidation: val/images\ntest: test/images",
        "path: ../datasets/cups\ntrain: [train/images]\nval: val\ntest: ./test/images/",
        "train: /content/cups/train/images\nval: val\\images\ntest: test/images\ndownload: get.txt",
    ],
)
@pytest.mark.parametrize("given", ["cups/data.yaml", "cups"])
def test_each_split_is_found_and_nothing_else_is_read(cups, settings, given):
    cups(settings)
    labels = read_labels(given)
    assert splits(labels) == COUNTS
    assert all(photo.annotations and photo.path.parts[-3] == photo.split for photo in labels.photos)
    assert given != "cups" or "no split lists (old/labels/9.txt)" in labels.notes[0]


def test_a_missing_split_is_an_error_even_if_another_set_has_one(cups, put):
    put("valid/images/0.png"), put("valid/labels/0.txt", LINE)
    with pytest.raises(PartloopError, match="`val: valid/images`, which was not found"):
        read_labels(cups("train: train/images\nval: valid/images\ntest:"))
    assert "did not find 1 listed split (val: valid/images)" in read_labels("cups").notes


@pytest.mark.parametrize(
    ("settings", "trained", "tested"),
    [
        ("train: train/images\ntest: test/images", 3, 1),
        ("train: train/images\nval: val/images\ntest: test/images", 3, 1),
        ("train: train/images\nval: val/images", 3, 2),
        ("train: train/images\nval: train/images", 3, 3),
        ("train: [train/images, test/images]\nval: test/images\ntest: test/images", 3, 1),
    ],
)
def test_training_and_testing_take_their_own_splits(cups, settings, trained, tested):
    for given in (cups(settings), read_labels("cups/data.yaml")):
        assert len(as_labels(given, purpose="train").photos) == trained
        assert len(as_labels(given, purpose="test").photos) == tested


def test_a_copy_of_a_test_photo_does_not_train(cups, put, tmp_path):
    put("cups/train/images/1.png", (tmp_path / "cups/test/images/0.png").read_bytes())
    trained = as_labels(cups("train: train/images\ntest: test/images"), purpose="train")
    assert [photo.path.name for photo in trained.photos] == ["0.png", "2.png"]


def test_other_splits_can_be_chosen(cups):
    path = cups("train: train/images\nval: val/images")
    chosen = as_labels(path, purpose="train", subsets=["train", "valid"])
    assert len(as_labels(chosen, purpose="train").photos) == 5
    with pytest.raises(PartloopError, match="no split named test; they have train, val"):
        as_labels(path, subsets=["test"])
    with pytest.raises(PartloopError, match="every photo is in the test split"):
        as_labels(cups("test: test/images"), purpose="train")


def test_the_commands_keep_the_test_split_out_of_training(cli, put, scene):
    for split, count in (("train", 4), ("test", 1)):
        for index in range(count):
            scene(f"{split}/images/{index}.png", index + count, (96, 96))
            put(f"{split}/labels/{index}.txt", "0 .3 .3 .4 .4\n" + "1 .7 .7 .4 .4\n" * (split == "test"))
    put("data.yaml", "train: train/images\ntest: test/images\nnames: [cup, saucer]")
    trained = cli("train data.yaml --features hog --no-context -o model")
    assert "Read data.yaml: 5 photos (train 4, test 1), 6 boxes, 2 categories\n" in trained.stderr
    assert "left out 1 photo in test" in trained.stderr and "saucer" not in trained.stdout
    assert "left out 4 photos in train" in cli("evaluate model data.yaml").stderr


def test_photos_with_no_label_file_and_labels_with_no_photo(cups, put, tmp_path):
    put("cups/train/images/backgrounds/sky.png")
    (tmp_path / "cups/train/images/1.png").unlink()
    (tmp_path / "cups/test/labels/0.txt").unlink(), (tmp_path / "cups/test/labels").rmdir()
    labels = read_labels(cups("train: train/images\nval: val/images\ntest: test/images"))
    assert [photo.path.name for photo in labels.photos if not photo.annotations] == ["sky.png"]
    assert labels.skipped == ["train/labels/1.jpg"] and splits(labels) == {"train": 3, "val": 2}
    assert any("no label file; an empty file" in note and "test" in note for note in labels.notes)


@pytest.mark.parametrize("given", ["obj.data", "train.txt", ""])
def test_a_list_accounts_for_each_of_its_lines(put, boxes, tmp_path, given):
    for name in "abz":
        put(f"obj_train_data/{name}.jpg")
    put("obj_train_data/a.txt", LINE), put("obj_train_data/z.txt", LINE), put("gone.jpg")
    put("train.txt", "".join(f"data/obj_train_data/{name}.jpg\n" for name in ("a", "b", "gone")))
    put("obj.names", "cup"), put("obj.data", "classes = 1\ntrain = data/train.txt\nnames = data/obj.names")
    labels = read_labels(tmp_path / given)
    assert (boxes(labels), labels.skipped) == ({"a.jpg": CUP, "b.jpg": []}, ["gone.jpg"])


@pytest.fixture
def lines(put, tmp_path):
    def read(text, settings=None):
        put("a.jpg"), put("a.txt", text), put("classes.txt", "cup")
        if settings is not None:
            put("data.yaml", f"names: [cup]\n{settings}")
        return read_labels(tmp_path)

    return read


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        ("0 .5 .5 .2 .4 .45 .4 2 .55 .6 1", None),
        ("0 .5 .5 .2 .4 .45 .4 2 0 0 0", ""),
        ("0 .5 .5 .2 .4 .45 .4 .55 .6", "kpt_shape: [2, 2]"),
        ("0 .4 .3 .6 .3 .6 .7 .4 .7", None),
        ("0 .4 .3 .6 .4 .5 .7 .45 .35", ""),
        ("0 .4 .3 .6 .4 .5 .7 .45 .35\n0 .4 .3 .6 .3 .5 .7", None),
        ("0 .5 .5 .2 .4 17", None),
    ],
)
def test_keypoints_polygons_and_track_ids_give_the_box(lines, boxes, text, settings):
    labels = lines(text, settings)
    assert boxes(labels) == {"a.jpg": CUP}
    assert labels.photos[0].annotations[0].probability == 1 and not labels.photos[0].model_labelled


@pytest.mark.parametrize(
    "points", [".45 .4 .55 .6", ".1 .1 .9 .9", ".45 .4 0 0 .5 .5", ".45 .4 .9 .55 .6 .8"]
)
def test_keypoints_are_never_taken_for_a_polygon(lines, points):
    with pytest.raises(PartloopError, match=r"a\.txt: .*ambiguous.*kpt_shape"):
        lines(f"0 .5 .5 .2 .4 {points}")


@pytest.mark.parametrize(
    ("shape", "settings"),
    [(".5 .5 .2 .4", None), (".4 .3 .6 .3 .6 .7 .4 .7", ""), (".5 .5 .2 .4 .5 .5", "kpt_shape: [1, 2]")],
)
def test_a_last_column_is_the_probability(lines, shape, settings):
    (photo,) = lines(f"0 {shape} 0.9\n0 .1 .1 .1 .1 0.05", settings).photos
    assert [item.probability for item in photo.annotations] == [0.9, 0.05]
    assert photo.annotations[0].box == CUP[0][1:] and photo.model_labelled
