"""Each tool's files: every photo, frame and region is read, or named with the reason."""

import base64
import json
import random

import pytest
import yaml

from partloop.errors import PartloopError
from partloop.formats import as_labels, csv_bytes, read_answers, read_labels

SOUP = [("soup", 40, 30, 60, 70)]
BOX = 'xtl="40" ytl="30" xbr="60" ybr="70"'


def coco(names, *annotations):
    return {
        "images": [
            {"id": key, "file_name": name, "width": 200, "height": 200} for key, name in enumerate(names)
        ],
        "categories": [{"id": 1, "name": "soup"}, {"id": 2, "name": "rice"}],
        "annotations": [{"image_id": 0, "category_id": 1} | item for item in annotations],
    }


def jsonl(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def test_cvats_rotation_is_the_same_in_each_of_its_formats(put, boxes):
    turned = {"bbox": [60, 40, 80, 20], "attributes": {"rotation": 90.0, "occluded": False}}
    xml = """<annotations><image name="a.jpg" width="200" height="200">
        <box label="soup" xtl="60" ytl="40" xbr="140" ybr="60" rotation="90"/></image></annotations>"""
    voc = """<annotation><filename>a.jpg</filename><object><name>soup</name>
        <bndbox><xmin>61</xmin><ymin>41</ymin><xmax>140</xmax><ymax>60</ymax></bndbox>
        <attributes><attribute><name>rotation</name><value>90</value></attribute></attributes>
        </object></annotation>"""
    for path in (put("a.json", coco(["a.jpg"], turned)), put("cvat.xml", xml), put("a.xml", voc)):
        assert boxes(read_labels(path)) == {"a.jpg": [("soup", 90, 10, 110, 90)]}


def test_a_shape_with_no_box_is_never_background(put, boxes):
    mask = {"bbox": [], "segmentation": {"counts": "abc", "size": [200, 200]}}
    drawn = {"bbox": [40, 30, 20, 40]}
    outside = {"image_id": 2, "bbox": [300, 300, 9, 9]}
    labels = read_labels(put("a.json", coco("abcd", drawn, mask, mask | {"image_id": 1}, outside)))
    assert boxes(labels) == {"a": SOUP, "d": []}
    assert labels.photos[0].checked == {"rice": 1}
    assert any("whose shapes gave no box" in note and "(b, c)" in note for note in labels.notes)


def test_lvis_speaks_only_for_the_categories_that_it_checked(put):
    document = coco("ab", {"bbox": [40, 30, 20, 40]}, {"image_id": 1, "bbox": [1, 1, 9, 9]})
    document["images"][0] |= {"neg_category_ids": [], "not_exhaustive_category_ids": []}
    document["images"][1] |= {"neg_category_ids": [2], "not_exhaustive_category_ids": [1]}
    assert [photo.checked for photo in read_labels(put("a.json", document)).photos] == [
        {"soup": 1},
        {"rice": 1},
    ]


def task(image, *values, **more):
    result = [{"original_width": 100, "original_height": 100, "value": value} | more for value in values]
    return {"data": {"image": image}, "annotations": [{"completed_by": 1, "result": result}]}


@pytest.mark.parametrize(
    "value",
    [
        {"imageDataURL": "data:image/png;base64,AAAA", "bitmasklabels": ["soup"]},
        {"format": "rle", "rle": [0, 1], "brushlabels": ["soup"]},
        {"x": 5, "y": 5, "width": 1, "keypointlabels": ["soup"]},
        {"sequence": [{"frame": 1}], "labels": ["soup"]},
        {"a kind from the future": 1},
    ],
)
def test_label_studio_regions_give_a_box_or_are_named(put, boxes, value):
    vertices = [{"x": 40, "y": 30}, {"x": 60, "y": 50}, {"x": 50, "y": 70}]
    tasks = [
        task("a.jpg", {"vertices": vertices, "closed": True, "vectorlabels": ["soup"]}),
        task("b.jpg", value),
        task("c.jpg", {"choices": ["nothing here"]}),
    ]
    labels = read_labels(put("export.json", tasks))
    assert boxes(labels) == {"a.jpg": SOUP, "c.jpg": []}
    assert any("gives no box" in note and "b.jpg" in note for note in labels.notes)
    assert [answer.image for answer in read_answers(put("export.json", tasks))] == ["a.jpg", "c.jpg"]


def test_a_label_studio_task_may_hold_several_photos(put, boxes):
    value = {"x": 40, "y": 30, "width": 20, "height": 40, "rectanglelabels": ["soup"]}
    several = task("", value, item_index=1) | {"data": {"images": ["a.jpg", "b.jpg"]}}
    assert boxes(read_labels(put("export.json", [several]))) == {"a.jpg": [], "b.jpg": SOUP}


def test_every_frame_of_a_cvat_video_is_read(put, boxes):
    xml = f"""<annotations><meta><task><size>5</size><start_frame>0</start_frame><stop_frame>8</stop_frame>
        <frame_filter>step=2</frame_filter><original_size><width>99</width><height>99</height></original_size>
        </task></meta><track id="0" label="soup"><box frame="2" {BOX} outside="0"/>
        <box frame="6" xtl="60" ytl="30" xbr="80" ybr="70" outside="1"/></track></annotations>"""
    assert list(boxes(read_labels(put("a.xml", xml))).values()) == [
        [],
        SOUP,
        [("soup", 50, 30, 70, 70)],
        [],
        [],
    ]


def test_a_cvat_project_numbers_frames_within_each_subset(put, tmp_path):
    tasks = "".join(
        f"<task><id>{key}</id><size>1</size><subset>{subset}</subset></task>"
        for key, subset in enumerate(("Test", "Train", "Train"))
    )
    track = f'<track label="soup" task_id="2"><box frame="1" {BOX}/></track>'
    put(
        "annotations.xml",
        f"<annotations><meta><project><tasks>{tasks}</tasks></project></meta>{track}</annotations>",
    )
    paths = [
        put(f"images/{name}.PNG")
        for name in ("Test/frame_000000", "Train/frame_000000", "Train/frame_000001")
    ]
    found = [(photo.path, photo.split, len(photo.annotations)) for photo in read_labels(tmp_path).photos]
    assert found == list(zip(paths, ("test", "train", "train"), (0, 0, 1), strict=True))


def test_each_format_keeps_its_test_split_out_of_training(put, tmp_path):
    for split, name in (("train2017", "a"), ("test2017", "b")):
        put(f"coco/annotations/instances_{split}.json", coco([name]))
        put(f"roboflow/{split[:-4]}/_annotations.coco.json", coco([name]))
        put(f"voc/Annotations/{name}.xml", "<annotation/>"), put(f"voc/ImageSets/Main/{split[:-4]}.txt", name)
    images = '<image name="a" subset="Train"/><image name="b" subset="Test"/>'
    put("cvat.xml", f"<annotations>{images}</annotations>")
    put("table.csv", "image,x1,y1,x2,y2,Split\na,,,,,training\nb,,,,,TEST\n")
    for name in ("coco", "roboflow", "voc", "cvat.xml", "table.csv"):
        for purpose, expected in (("train", "a"), ("test", "b")):
            assert [photo.name[0] for photo in as_labels(tmp_path / name, purpose=purpose).photos] == [
                expected
            ]


def test_voc_names_what_it_lists_but_lacks(put, tmp_path):
    put("Annotations/a.xml", "<annotation/>"), put("ImageSets/Main/train.txt", "a\ngone\n")
    put("JPEGImages/a.jpg"), put("JPEGImages/unseen.jpg")
    assert "(gone, unseen.jpg)" in read_labels(tmp_path).notes[0]
    assert "(gone)" in read_labels(tmp_path / "ImageSets/Main/train.txt").notes[0]


@pytest.mark.parametrize("images", [None, "", "burger"])
@pytest.mark.parametrize(
    "names", [["pizza/003.jpg"], ["pizza/003.jpg", "burger/003.jpg"], ["/old/pizza/003.jpg"]]
)
def test_a_namesake_never_stands_in_for_a_missing_photo(put, tmp_path, names, images):
    burger = put("burger/003.jpg")
    rows = "".join(f"{name},{index},1,9,9\n" for index, name in enumerate([*names, "burger/004.jpg"]))
    path = put("labels.csv", "image,x1,y1,x2,y2\n" + rows)
    photos = read_labels(path, images=None if images is None else tmp_path / images).photos
    assert [photo.path for photo in photos[:-1]] == [None, burger][: len(names)]
    assert all(len(photo.annotations) == 1 for photo in photos)


def test_nor_does_one_of_another_split_or_suffix(put, tmp_path):
    put("photos/val/1.jpg"), put("photos/train/2.jpg"), put("photos/train/3.png")
    path = put("labels/train.json", coco(["1.jpg", "2.jpg", "3.jpg"]))
    assert [bool(photo.path) for photo in read_labels(path, images=tmp_path / "photos").photos] == [0, 1, 0]
    converted = read_labels(put("photos/train/labels.json", coco(["3.jpg"])))
    assert converted.photos[0].path.name == "3.png" and "another suffix" in converted.notes[0]


def labelme(name, *shapes):
    return {"shapes": shapes, "imagePath": name, "imageData": None, "imageWidth": 100, "imageHeight": 100}


@pytest.mark.parametrize(
    "shapes",
    [
        [{"shape_type": "rectangle", "points": [[60, 70], [40, 30]]}],
        [{"shape_type": "rectangle", "points": [[40, 30], [60, 30], [60, 70], [40, 70]], "score": None}],
        [{"shape_type": "rotation", "points": [[50, 30], [60, 50], [50, 70], [40, 50]], "direction": 1}],
        [
            {"points": [[40, 30], [45, 30], [45, 35]], "group_id": 1},
            {"points": [[60, 70], [55, 60]], "group_id": 1},
        ],
    ],
)
def test_labelme_and_x_anylabeling(put, boxes, tmp_path, shapes):
    for name in "abc":
        put(f"images/{name}.jpg")
    put("json/a.json", labelme("..\\images\\a.jpg", *(shape | {"label": "soup"} for shape in shapes)))
    put("json/b.json", labelme("../images/b.jpg"))
    labels = read_labels(tmp_path)
    assert boxes(labels) == {"a.jpg": SOUP, "b.jpg": []} and all(photo.path for photo in labels.photos)
    assert "no label file" in labels.notes[-1] and "c.jpg" in labels.notes[-1]


def test_labelme_may_embed_its_photo(put, cli, tmp_path):
    content = put("elsewhere/x/a.png").read_bytes()
    circle = {
        "label": "soup",
        "shape_type": "circle",
        "points": [[50, 50], [53, 54]],
        "score": 0.5,
        "difficult": True,
    }
    path = put("in/a.json", labelme("a.png", circle) | {"imageData": base64.b64encode(content).decode()})
    (photo,) = read_labels(path).photos
    (item,) = photo.annotations
    assert (photo.path.read_bytes(), item.box, item.probability, item.ignore) == (
        content,
        (45, 45, 55, 55),
        0.5,
        True,
    )
    assert list(path.parent.iterdir()) == [path]


RECT = {"name": "rect", "x": 40, "y": 30, "width": 20, "height": 40}
VIA = {
    "a.jpg1": {
        "filename": "a.jpg",
        "regions": [{"shape_attributes": RECT, "region_attributes": {"dish": "soup"}}],
    },
    "b.jpg1": {"filename": "b.jpg", "regions": []},
}
ELLIPSE = {"name": "ellipse", "cx": 50, "cy": 50, "rx": 20, "ry": 10, "theta": 1.5707963268}
CHECKED = {"note": "hot", "Type": {"soup": True, "rice": False}}
CENTRE = {"label": "soup", "coordinates": {"x": 50, "y": 50, "width": 20, "height": 40}}
TWO_PHOTOS = {
    "createml.json": [
        {"image": "a.jpg", "annotations": [CENTRE]},
        {"imagefilename": "b.jpg", "annotation": []},
    ],
    "via.json": VIA,
    "via-project.json": {"_via_settings": {"core": {"default_filepath": ""}}, "_via_img_metadata": VIA},
    "via-1.json": VIA
    | {
        "a.jpg1": {
            "filename": "a.jpg",
            "regions": {"0": {"shape_attributes": ELLIPSE, "region_attributes": CHECKED}},
        }
    },
    "via-3.json": {
        "project": {},
        "attribute": {"1": {"aname": "dish", "options": {"0": "soup"}}},
        "file": {"1": {"fname": "a.jpg"}, "2": {"fname": "b.jpg"}},
        "view": {"1": {"fid_list": ["1"]}},
        "metadata": {"1_x": {"vid": "1", "z": [], "xy": [2, 40, 30, 20, 40], "av": {"1": "0"}}},
    },
    "via.csv": csv_bytes(
        [
            ["#filename", "region_count", "region_shape_attributes", "region_attributes"],
            ["a.jpg", "1", json.dumps(RECT), '{"dish":"soup"}'],
            ["b.jpg", "0", "{}", "{}"],
        ]
    ),
    "metadata.jsonl": jsonl(
        {"file_name": "a.jpg", "objects": {"bbox": [[40, 30, 20, 40]], "categories": ["soup"]}},
        {"file_name": "b.jpg", "objects": {"bbox": [], "categories": []}},
    ),
    "corners.jsonl": jsonl(
        {"file_name": "a.jpg", "objects": [{"bbox": [40, 30, 60, 70], "area": 800, "category": "soup"}]},
        {"file_name": "b.jpg", "objects": None},
    ),
    "detections.jsonl": jsonl(
        {"image": "a.jpg", "detections": [{"label": "soup", "probability": 0.5, "box": [40, 30, 60, 70]}]},
        {"image": "b.jpg", "detections": []},
    ),
}


@pytest.mark.parametrize("name", TWO_PHOTOS)
def test_a_box_and_a_negative(put, boxes, tmp_path, name):
    put("a.jpg"), put("b.jpg")
    for given in (put(name, TWO_PHOTOS[name]), tmp_path):
        labels = read_labels(given)
        assert boxes(labels) == {"a.jpg": SOUP, "b.jpg": []} and all(photo.path for photo in labels.photos)


@pytest.mark.parametrize("name", [name for name in TWO_PHOTOS if "json" in name])
def test_a_file_that_is_cut_short_is_refused(put, name):
    with pytest.raises(PartloopError, match="not valid JSON"):
        read_labels(put(name, put(name, TWO_PHOTOS[name]).read_bytes()[:-9]))


def test_hugging_face_takes_its_names_from_the_card(put, boxes, tmp_path):
    category = {"name": "category", "dtype": {"class_label": {"names": {"0": "rice", "1": "soup"}}}}
    header = yaml.safe_dump({"dataset_info": {"features": [{"name": "objects", "sequence": [category]}]}})
    card = f"---\n{header}---\n# Dishes"
    put("README.md", card), put("train/a.jpg")
    put(
        "train/metadata.jsonl",
        jsonl({"file_name": "a.jpg", "objects": {"bbox": [[40, 30, 20, 40]], "category": [1]}}),
    )
    labels = read_labels(tmp_path)
    assert (boxes(labels), labels.categories) == ({"a.jpg": SOUP}, ["rice", "soup"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (jsonl({"file_name": "a.jpg", "objects": {"bbox": [[50, 50, 90, 90]]}}), "fit as corners"),
        (jsonl({"file_name": "a.jpg", "objects": {"bbox": [[0.5, 0.5, 0.2, 0.2]]}}), "at its centre"),
        (
            jsonl({"file_name": "a.jpg", "objects": {"bbox": [[1, 1, 2, 2]], "category": []}}),
            "differ in length",
        ),
        (json.dumps(VIA).replace('"dish"', '"heat": "hot", "dish"'), "heat, dish could be the category"),
        ([{"image_id": 7, "category_id": 1, "bbox": [1, 1, 9, 9], "score": 0.5}], "--ids"),
    ],
)
def test_what_is_ambiguous_is_refused(put, content, message):
    put("a.jpg")
    with pytest.raises(PartloopError, match=message):
        read_labels(put("labels.json", content))


def test_coco_results_take_their_names_from_the_labels(put, boxes):
    results = put("found.json", [{"image_id": 1, "category_id": 1, "bbox": [40, 30, 20, 40], "score": 0.25}])
    labels = read_labels(results, ids=put("truth.json", coco(["a.jpg", "b.jpg"])))
    assert boxes(labels) == {"a.jpg": [], "b.jpg": SOUP}
    assert labels.photos[1].annotations[0].probability == 0.25 and labels.photos[0].model_labelled


def test_detections_beside_labels_are_passed_over(put, boxes, tmp_path):
    put("truth.json", coco(["a.jpg"])), put("found.jsonl", TWO_PHOTOS["detections.jsonl"])
    labels = read_labels(tmp_path)
    assert boxes(labels) == {"a.jpg": []} and "(found.jsonl)" in labels.notes[0]


def test_a_margin_is_not_taken_for_a_probability(put):
    result = {
        "image_id": 1,
        "category_id": 0,
        "bbox": [1, 1, 9, 9],
        "file_name": "a.jpg",
        "category_name": "soup",
    }
    labels = read_labels(put("found.json", [result | {"score": -0.2}]))
    assert labels.categories == ["soup"] and "not a probability" in labels.notes[0]


TURNED = {"x": 1, "y": 2, "width": 3, "height": 4, "rotation": 5, "rectanglelabels": ["a"]}
DOCUMENTS = {
    "coco": coco(["a.jpg"], {"bbox": [1, 1, 9, 9], "attributes": {"rotation": 5}}),
    "tasks": [task("a.jpg", TURNED, id="r")],
    "predictions": [
        {
            "data": {"image": "/data/local-files/?d=a.jpg", "photo": "a.jpg"},
            "meta": {
                "size": [9, 9],
                "categories": ["a"],
                "checked": {"a": 1},
                "path": "a.jpg",
                "split": "val",
            },
            "predictions": task("", TURNED, score=0.5)["annotations"],
        }
    ],
    "labelme": labelme("labels.jpg", {"label": "a", "shape_type": "circle", "points": [[5, 5], [6, 6]]}),
    "results": [{"image_id": 1, "category_id": 1, "bbox": [1, 1, 9, 9], "score": 0.5, "file_name": "a.jpg"}],
    **{name: content for name, content in TWO_PHOTOS.items() if name.endswith(".json")},
    **{
        name: list(map(json.loads, text.splitlines())) for name, text in TWO_PHOTOS.items() if "jsonl" in name
    },
}
ODD = [None, True, -1, 1e308, 10**400, float("nan"), "", "x\0", "\ud800", "a" * 5000, [], [[]], {}, {"a": 1}]


@pytest.mark.parametrize("name", DOCUMENTS)
def test_any_wrong_value_gives_labels_or_a_clear_error(put, name):
    rng = random.Random(0)
    for _ in range(60):
        document = node = json.loads(json.dumps(DOCUMENTS[name]))
        while True:
            key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
            if not (node[key] and isinstance(node[key], dict | list)) or rng.random() < 0.15:
                break
            node = node[key]
        node[key] = rng.choice(ODD)
        try:
            labels = read_labels(put("labels.json", json.dumps(document)))
        except PartloopError as error:
            assert "labels.json" in str(error)
        else:
            for x1, y1, x2, y2 in (item.box for photo in labels.photos for item in photo.annotations):
                assert 0 <= x1 < x2 < float("inf") and 0 <= y1 < y2 < float("inf")
