import csv
import json
import os
import tempfile
from dataclasses import replace
from pathlib import Path

import globox
import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from partloop.cli import main
from partloop.data.labels import Annotation, Credit, LabelledPhoto, Labels
from partloop.errors import PartloopError
from partloop.formats import FORMATS, read_labels, unique_stems, write_coco_results, write_labels
from partloop.runtime.outputs import LIST_NAME

CREDIT = Credit("A <b>cook</b>", "CC BY 4.0", "https://example.org/by", "https://example.org/a")
SOUP = Annotation("soup", (20, 20, 60, 60))


@pytest.fixture
def labels(put):
    hard = Annotation("egg", (1, 2, 30, 40), ignore=True)
    return Labels(
        ["rice", "soup", "egg"],
        [
            LabelledPhoto("a.jpg", put("in/a.jpg", (300, 300)), 300, 300, [SOUP, hard], credit=CREDIT),
            LabelledPhoto("b.jpg", put("in/b.jpg"), 100, 100),
            LabelledPhoto("c.jpg", put("in/c.jpg"), 100, 100, checked={"soup": 1.0}),
        ],
    )


def convert(*arguments):
    return CliRunner().invoke(main, ["convert", *map(str, arguments)])


@pytest.mark.parametrize(
    ("format", "name"), [*((format, "out") for format in FORMATS), ("coco", "x/out.json")]
)
def test_everything_comes_back(labels, tmp_path, caplog, format, name):
    unseen = LabelledPhoto("d.jpg", None, 9, 9, checked={})
    assert write_labels(replace(labels, photos=[*labels.photos, unseen]), tmp_path / name, format) == []
    back = read_labels(tmp_path / name)
    assert (back.categories, back.notes) == (labels.categories, [])
    for before, after in zip(labels.photos, back.photos, strict=True):
        assert replace(after, path=before.path) == before
        assert after.path.read_bytes() == before.path.read_bytes()
    assert format == "csv" or "checked for only some categories (c.jpg)" in caplog.text


def test_other_readers_agree(labels, tmp_path):
    for format in ("coco", "voc", "yolo"):
        write_labels(labels, tmp_path / format, format)
    coco = COCO(tmp_path / "coco/annotations.json")
    assert {key: item["name"] for key, item in coco.cats.items()} == {1: "rice", 2: "soup", 3: "egg"}
    assert [(item["bbox"], item["iscrowd"]) for item in coco.anns.values()] == [
        ([20, 20, 40, 40], 0),
        ([1, 2, 29, 38], 1),
    ]
    assert len(coco.imgs) == 3 and coco.imgs[1]["author"] == CREDIT.author
    yolo = globox.AnnotationSet.from_yolo_v5(tmp_path / "yolo/labels", image_folder=tmp_path / "yolo/images")
    voc = globox.AnnotationSet.from_pascal_voc(tmp_path / "voc/Annotations")
    other = globox.AnnotationSet.from_coco(tmp_path / "coco/annotations.json")
    for found, label, box in (
        (yolo, "1", SOUP.box),
        (voc, "soup", (21, 21, 60, 60)),
        (other, "soup", SOUP.box),
    ):
        assert len(found) == 3 and not found["b.jpg"].boxes
        first = found["a.jpg"].boxes[0]
        assert (first.label, first.ltrb) == (label, pytest.approx(box, abs=1e-3))


def test_ten_trips_through_yolo(labels, tmp_path):
    for trip in range(10):
        write_labels(labels, tmp_path / str(trip), "yolo")
        labels = read_labels(tmp_path / str(trip))
        assert labels.photos[0].annotations[0] == SOUP


@pytest.mark.parametrize("format", ["coco", "voc", "yolo"])
def test_an_exported_photo_is_upright_for_any_reader(put, tmp_path, format):
    put("in/a.jpg", (40, 20), orientation=6)
    source = put("in/labels.csv", "image,x1,y1,x2,y2\na.jpg,15,0,20,10\n")
    assert convert(source, tmp_path / "out", "--format", format).exit_code == 0
    (photo,) = read_labels(tmp_path / "out").photos
    with Image.open(photo.path) as image:
        assert image.size == (photo.width, photo.height) == (20, 40)
        patch = Image.fromarray(np.asarray(image)[..., 0] > 128).getbbox()
    assert patch == photo.annotations[0].box == (15, 0, 20, 10)


def test_the_label_csv_has_accepted_boxes_only(tmp_path):
    disputed = Annotation("", (5, 5, 9, 9), 0.4, ignore=True)
    photos = [
        LabelledPhoto("007", annotations=[Annotation("", (1, 2, 30.5, 40), 0.9)], checked={"": 0.99}),
        LabelledPhoto("b", annotations=[disputed], checked={"": 0.8}),
    ]
    write_labels(Labels([""], photos), tmp_path / "out.csv", "csv")
    rows = [row[:6] for row in csv.reader((tmp_path / "out.csv").read_text().splitlines())]
    assert rows == [
        ["image", "x1", "y1", "x2", "y2", "probability"],
        ["007", "1", "2", "30.5", "40", "0.9"],
        ["b", "", "", "", "", "0.8"],
    ]
    assert read_labels(tmp_path / "out.csv").photos[1].annotations == [replace(disputed, category="object")]


HOSTILE = [
    "../../x",
    "/etc/x",
    "..",
    "=1+1",
    "'=1",
    "@a",
    "-b",
    "+c",
    "a;=b",
    "<i>&",
    "CON",
    "no",
    "é" * 300,
    'a"\nb',
]


@settings(max_examples=40)
@given(st.lists(st.sampled_from(HOSTILE), min_size=1, max_size=4, unique=True), st.sampled_from(FORMATS))
def test_names_stay_text(names, format):
    photos = [
        LabelledPhoto(name, None, 99, 99, [replace(SOUP, category=name)], credit=Credit(name))
        for name in names
    ]
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "a/b/out")
        write_labels(Labels(names, photos), out, format)
        written = [path for path in Path(scratch).rglob("*") if path.is_file()]
        written = [path for path in written if not path.name.startswith(LIST_NAME)]
        assert all(path.is_relative_to(out) for path in written)
        for table in (path for path in written if path == out or path.suffix == ".csv"):
            with table.open(newline="") as file:
                assert not any(cell.startswith(tuple("=+-@")) for row in csv.reader(file) for cell in row)
        back = read_labels(out).photos
    assert sorted((photo.annotations[0].category, photo.credit.author) for photo in back) == [
        (name, name) for name in sorted(names)
    ]


@given(st.lists(st.text() | st.sampled_from(["a/1.jpg", "b/1.jpg", "1.PNG", "A", "a"])))
def test_stems_are_distinct_file_names(names):
    stems = unique_stems(names)
    assert len({stem.casefold() for stem in stems}) == len(names)
    assert all(Path(stem).name == stem and stem[0] != "." and len(stem.encode()) < 240 for stem in stems)


def test_an_export_replaces_only_its_own_files(labels, put, tmp_path):
    mine = put("out/notes.md", "mine")
    write_labels(labels, tmp_path / "out", "yolo")
    write_labels(replace(labels, photos=labels.photos[:1]), tmp_path / "out", "yolo")
    assert [photo.name for photo in read_labels(tmp_path / "out").photos] == ["a.jpg"]
    assert mine.read_text() == "mine"
    theirs = put("other/labels/a.txt", "precious")
    with pytest.raises(PartloopError, match=r"already holds labels/a\.txt"):
        write_labels(labels, tmp_path / "other", "yolo")
    assert theirs.read_text() == "precious"


@pytest.mark.parametrize(
    ("format", "name"), [("yolo", "labels/b.txt"), ("voc", "Annotations/b.xml"), ("coco", "annotations.json")]
)
def test_edits_to_an_export_are_not_overwritten(labels, put, tmp_path, format, name):
    write_labels(labels, tmp_path / "out", format)
    edited = put(f"out/{name}", "an afternoon's corrections")
    for again in (labels, replace(labels, photos=labels.photos[:1])):
        with pytest.raises(PartloopError, match=f"has been edited.*{name}"):
            write_labels(again, tmp_path / "out", format)
    assert edited.read_text() == "an afternoon's corrections"


@pytest.mark.parametrize("name", ["out.json", "out.csv"])
def test_a_single_file_is_replaced_only_while_it_is_partloops_own(labels, put, tmp_path, name):
    out = tmp_path / name
    write_labels(labels, out)
    write_labels(replace(labels, photos=labels.photos[:1]), out)
    assert len(read_labels(out).photos) == 1
    for path, reason in ((put(name, "corrections"), "edited"), (put(f"my-{name}", "corrections"), "exists")):
        with pytest.raises(PartloopError, match=reason):
            write_labels(labels, path)
        assert path.read_text() == "corrections"


@pytest.mark.parametrize(
    ("name", "format"), [("x.json", "yolo"), ("x.CSV", "coco"), ("x.json", "csv"), ("x.xml", "voc")]
)
def test_a_suffix_that_belies_the_format_is_refused(labels, tmp_path, name, format):
    with pytest.raises(PartloopError, match="ends in"):
        write_labels(labels, tmp_path / name, format)
    assert not (tmp_path / name).exists()


def test_labels_may_be_given_by_their_path(labels, boxes, tmp_path):
    write_labels(labels, tmp_path / "a.json")
    write_labels(str(tmp_path / "a.json"), tmp_path / "b.csv")
    assert boxes(read_labels(tmp_path / "b.csv")) == boxes(labels)
    with pytest.raises(PartloopError, match="is an input"):
        write_labels(tmp_path / "a.json", tmp_path / "a.json")


def test_naming_a_folder_does_not_overwrite_the_table_in_it(put):
    table = "image,x1,y1,x2,y2,remark\na.jpg,1,1,9,9,mine\n"
    source = put("in/labels.csv", table)
    assert convert(source, source.parent, "--format", "csv").exit_code == 1
    assert source.read_text() == table


def test_a_broken_photo_is_named_and_skipped(put, tmp_path):
    put("in/cut.jpg", put("in/a.jpg", (400, 400)).read_bytes()[:-900])
    source = put("in/labels.csv", "image,x1,y1,x2,y2\na.jpg,1,1,9,9\ncut.jpg,1,1,9,9\n")
    result = convert(source, tmp_path / "out", "--format", "voc")
    assert result.exit_code == 1 and "cut.jpg" in result.stderr
    assert [photo.name for photo in read_labels(tmp_path / "out").photos] == ["a.jpg"]


def test_photos_are_needed_only_for_a_size(put, tmp_path):
    source = put("in/labels.csv", "image,x1,y1,x2,y2\na.jpg,1,1,9,9\n")
    assert convert(source, tmp_path / "out.csv", "--format", "csv").exit_code == 0
    assert "--images" in convert(source, tmp_path / "out.json", "--format", "coco").stderr
    photos = put("elsewhere/a.jpg").parent
    assert convert(source, tmp_path / "out.json", "--format", "coco", "--images", photos).exit_code == 0
    assert "is an input" in convert(source, source, "--format", "csv").stderr


def test_coco_ids_survive_and_results_use_them(put, tmp_path):
    photo = put("a.jpg")
    truth = {
        "info": {},
        "images": [{"id": 42, "file_name": "a.jpg", "width": 100, "height": 100}],
        "categories": [{"id": 7, "name": "soup"}],
        "annotations": [{"id": 1, "image_id": 42, "category_id": 7, "bbox": [20, 20, 40, 40]}],
    }
    labels = read_labels(put("truth.json", truth))
    write_labels(labels, tmp_path / "again.json", "coco")
    found = [(photo, np.array([SOUP.box], np.float32), np.float32([0.5]), ["soup"])]
    write_coco_results(found, tmp_path / "results.json", ["soup"], labels)
    (result,) = json.loads((tmp_path / "results.json").read_text())
    assert (result["image_id"], result["category_id"]) == (42, 7)
    coco = COCO(tmp_path / "again.json")
    scoring = COCOeval(coco, coco.loadRes(str(tmp_path / "results.json")), "bbox")
    scoring.evaluate(), scoring.accumulate(), scoring.summarize()
    assert scoring.stats[0] == pytest.approx(1)


def test_results_go_through_a_pipe_and_do_not_replace_it(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_coco_results([("7.jpg", [SOUP.box], [0.5], ["soup"])], pipe, ["soup"])
        assert pipe.is_fifo()
        assert json.loads(reader.read())[0]["image_id"] == 7
