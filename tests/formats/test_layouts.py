import pytest

from partloop.errors import PartloopError
from partloop.formats import read_labels
from partloop.formats.parsing import MAX_BOXES, MAX_FILE_BYTES, MAX_XML_DEPTH

LINE = "1 0.5 0.5 0.2 0.4\n"
SOUP = [("soup", 40, 30, 60, 70)]


def coco(name="a.jpg", size=(100, 100), bbox=(40, 30, 20, 40), category="soup"):
    return {
        "images": [{"id": 1, "file_name": name, "width": size[0], "height": size[1]}],
        "categories": [{"id": 5, "name": category}],
        "annotations": [{"id": 1, "image_id": 1, "category_id": 5, "bbox": list(bbox)}],
    }


def voc(corners, name="a.jpg", side=100):
    box = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>".format(*corners)
    part = "<part><name>hand</name><bndbox><xmin>2</xmin></bndbox></part>"
    return (
        f"<annotation><filename>{name}</filename><size><width>{side}</width><height>{side}</height></size>"
        f"<object>{part}<name>soup</name><bndbox>{box}</bndbox></object></annotation>"
    )


@pytest.mark.parametrize("corners", [(1, 1, 10, 10), (0, 1, 10, 10), (10, 10, 1, 1), ("1.0", 0, 10, "10.0")])
def test_voc_counts_from_one(put, boxes, corners):
    labels = read_labels(put("a.xml", voc(corners, side=10)))
    assert (boxes(labels), labels.notes) == ({"a.jpg": [("soup", 0, 0, 10, 10)]}, [])


@pytest.mark.parametrize("given", ["", "Annotations", "Annotations/a.xml", "ImageSets/Main/train.txt"])
def test_voc_devkit_with_a_stale_file_name_and_no_size(put, boxes, tmp_path, given):
    photo = put("JPEGImages/a.PNG")
    put("Annotations/a.xml", voc((41, 31, 60, 70), name="old.jpg", side=0))
    put("Annotations/._a.xml", b"\0\5")
    put("ImageSets/Main/train.txt", "a\r\n")
    labels = read_labels(tmp_path / given)
    assert (boxes(labels), labels.photos[0].path, labels.photos[0].width) == ({"a.PNG": SOUP}, photo, 100)


@pytest.mark.parametrize("layout", ["{kind}/{split}", "{split}/{kind}"])
@pytest.mark.parametrize("given", ["", "data.yaml"])
def test_yolo_splits_may_share_a_name(put, boxes, tmp_path, layout, given):
    for split, side in (("train", 100), ("val", 200)):
        put(layout.format(kind="images", split=split) + "/1.jpg", (side, side))
        put(layout.format(kind="labels", split=split) + "/1.txt", LINE)
    train, val = (layout.format(kind="images", split=split) for split in ("train", "val"))
    put("data.yaml", f"path: C:/elsewhere\ntrain: ../{train}\nval: {val}\nnames: [no, soup]\n")
    labels = read_labels(tmp_path / given)
    assert labels.categories == ["no", "soup"]
    assert list(boxes(labels).values()) == [SOUP, [("soup", 80, 60, 120, 140)]]
    for kind in ("labels", "images"):
        assert boxes(read_labels(tmp_path / layout.format(kind=kind, split="train"))) == {"1.jpg": SOUP}


def test_only_ultralytics_takes_a_missing_file_for_a_negative(put, boxes, tmp_path):
    for name in ("a", "test", "c"):
        put(f"images/{name}.jpg")
    put("labels/a.txt", LINE.encode("utf-8-sig"))
    put("labels/test.txt", "")
    put("labels/classes.txt", "rice\r\nsoup\r\n")
    assert boxes(read_labels(tmp_path)) == {"a.jpg": SOUP, "test.jpg": []}
    put("data.yaml", "names: {0: rice, 1: soup}")
    assert boxes(read_labels(tmp_path)) == {"a.jpg": SOUP, "test.jpg": [], "c.jpg": []}


@pytest.mark.parametrize("line", ["1 0,5 0,5 0,2 0,4", "1\t.5\t.5\t.2\t.4\t0.9", "1 .4 .3 .6 .3 .5 .7"])
def test_yolo_lines(put, boxes, tmp_path, line):
    put("a.v2.jpg"), put("a.v2.txt", line), put("classes.txt", "rice\nsoup")
    assert boxes(read_labels(tmp_path)) == {"a.v2.jpg": SOUP}


@pytest.mark.parametrize(
    ("line", "message"),
    [("2 .5 .5 .1 .1", "class 2 is not among"), ("0 50 50 9 9", "pixels"), ("0 .5", "expected")],
)
def test_a_bad_yolo_line_is_named(put, tmp_path, line, message):
    put("a.txt", LINE + line), put("classes.txt", "rice\nsoup")
    with pytest.raises(PartloopError, match=f"a.txt, line 2: .*{message}"):
        read_labels(tmp_path)


@pytest.mark.parametrize(
    ("labels", "photo", "name"),
    [
        ("annotations/instances_val2017.json", "val2017/a.jpg", "a.jpg"),
        ("annotations/instances_val2017.json", "images/val2017/a.jpg", "a.jpg"),
        ("annotations/instances_default.json", "images/a.jpg", "a.jpg"),
        ("result.json", "images/A.JPG", "C:\\Users\\me\\images\\a.jpg"),
        ("result.json", "cafe\u0301.jpg", "https://example.org/caf%C3%A9.jpg?size=2"),
    ],
)
def test_photos_are_found(put, labels, photo, name):
    expected = put(photo)
    assert read_labels(put(labels, coco(name))).photos[0].path == expected


def test_one_file_is_not_taken_for_two_photos(put, tmp_path):
    photo = put("photos/deep/x/1.jpg")
    path = put("labels.csv", "image,x1,y1,x2,y2\nx/1.jpg,,,,\ny/1.jpg,,,,\n")
    assert [item.path for item in read_labels(path, images=tmp_path / "photos").photos] == [photo, None]


def test_files_read_together_speak_for_their_own_categories(put, tmp_path):
    put("a.jpg"), put("b.jpg")
    put("1.json", coco(category="rice")), put("2.json", coco()), put("3.json", coco("b.jpg"))
    both, soup = read_labels(tmp_path).photos
    assert (len(both.annotations), both.completeness("rice"), soup.completeness("rice")) == (2, 1, 0)


@pytest.mark.parametrize(
    ("size", "bbox"), [((20, 40), (15, 0, 5, 10)), ((40, 20), (0, 0, 10, 5)), ((40, 80), (30, 0, 10, 20))]
)
def test_boxes_end_on_the_upright_photo(put, boxes, size, bbox):
    put("a.jpg", (40, 20), orientation=6)
    assert boxes(read_labels(put("a.json", coco(size=size, bbox=bbox)))) == {
        "a.jpg": [("soup", 15, 0, 20, 10)]
    }


@pytest.mark.parametrize(
    ("name", "classes"), [("CLASSES.TXT", "rice\rsoup"), ("DATA.YAML", "names: [rice, soup]")]
)
def test_upper_case_file_names(put, boxes, tmp_path, name, classes):
    put("A.JPG"), put("A.TXT", LINE), put(name, classes)
    assert boxes(read_labels(tmp_path)) == {"A.JPG": SOUP}


def test_cvat_shapes(put, boxes):
    shapes = """<box label="soup" xtl="30" ytl="40" xbr="70" ybr="60" rotation="90"/><tag label="day"/>
        <polygon label="rice" points="1,2;9,3;5,8"/><points label="eye" points="1,1"/>"""
    path = put(
        "a.xml", f'<annotations><image name="a.jpg" width="99" height="99">{shapes}</image></annotations>'
    )
    assert boxes(read_labels(path)) == {"a.jpg": [*SOUP, ("rice", 1, 2, 9, 8)]}


def test_two_formats_in_a_folder_are_not_mixed(put, tmp_path):
    put("a.json", coco()), put("a.xml", voc((1, 1, 9, 9)))
    with pytest.raises(PartloopError, match="holds both COCO"):
        read_labels(tmp_path)


ENTITIES = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
PAST_LIMITS = {
    "deep.json": ("[" * 100_000, "nested too deeply"),
    "deep.yaml": ("names: " + "[" * 100_000, "nested too deeply"),
    "deep.xml": ("<annotation>" + "<a>" * 100_000, "deep.xml: .* limit of 1,000 levels"),
    "cut.xml": ("<annotation><object>", "not valid XML"),
    "laughs.xml": (
        f'<!DOCTYPE a [<!ENTITY e0 "ha">{ENTITIES}]><annotation>&e12;</annotation>',
        "not valid XML",
    ),
    "many.csv": ("image,x1,y1,x2,y2\n" + "a,1,1,5,5\n" * (MAX_BOXES + 1), "limit of 20,000 boxes"),
}


@pytest.mark.parametrize("name", PAST_LIMITS)
def test_limits(put, name):
    content, message = PAST_LIMITS[name]
    with pytest.raises(PartloopError, match=message):
        read_labels(put(name, content))


def test_xml_may_nest_up_to_the_limit(put, boxes):
    def nested(levels):
        filler = "<b/>" * 50_000 + "<a>" * (levels - 1) + "</a>" * (levels - 1)
        return put("a.xml", voc((41, 31, 60, 70)).replace("<object>", f"{filler}<object>"))

    assert boxes(read_labels(nested(MAX_XML_DEPTH))) == {"a.jpg": SOUP}
    with pytest.raises(PartloopError, match="nested more deeply"):
        read_labels(nested(MAX_XML_DEPTH + 1))


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "huge.json").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(PartloopError, match="limit of 2 GB"):
        read_labels(tmp_path / "huge.json")


def test_coco_boxes_may_be_fractions(put, boxes):
    document = {
        "images": [{"id": 1, "file_name": "a.jpg", "width": 200, "height": 100}],
        "categories": [{"id": 1, "name": "soup"}],
        "annotations": [{"image_id": 1, "category_id": 1, "bbox": [0.1, 0.2, 0.5, 0.5]}],
    }
    assert boxes(read_labels(put("labels.json", document))) == {"a.jpg": [("soup", 20, 20, 120, 70)]}
