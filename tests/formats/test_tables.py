import pytest

from partloop.data.labels import Answer
from partloop.errors import PartloopError
from partloop.formats import read_answers, read_labels

CLEAN = "image,category,x1,y1,x2,y2\n007,crème,10.5,20,1200,60\nNA,,,,,\n"
EXPECTED = {"007": [("crème", 10.5, 20, 1200, 60)], "NA": []}


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", ";").replace("10.5", "10,5"),
        "sep=;\n" + CLEAN.replace(",", ";").replace("10.5", "10,5").replace("1200", "1.200"),
        CLEAN.replace("10.5", '"10,5"'),
        CLEAN.replace("1200", '"1,200"'),
        "My labels, May\n\n" + CLEAN.replace("\nNA", "\n,,,,,\n\nNA") + "Total,,,,,\n",
        CLEAN + CLEAN,
        CLEAN + "TOTAL,,10.5,20,1200,60\n",
        CLEAN + "007,Cre\u0300me ,10.5,20,1200,60\n",
        "image,label,x1,y1,x2,y2,width,height\n007,crème,10.5,20,1200,60,1189.5,40\nNA\n",
        CLEAN.replace("NA,,,,,", "NA,NA,NA,NA,NA,NA"),
        CLEAN.replace("NA,,,,,", "NA"),
        CLEAN.replace("10.5,20,1200,60", "1200,60,10.5,20"),
        "File Name,Class,X Min,Y Min,X Max,Y Max\n007,crème,10.5,20,1200,60\nNA,,,,,\n",
        "filename,width,height,class,xmin,ymin,xmax,ymax\n007,2000,99,crème,10.5,20,1200,60\nNA,9,9,,,,,\n",
        ",image,label,x,y,width,height\n0,007,crème,10.5,20,1189.5,40\n1,NA,,,,,\n",
        "image,label,cx,cy,w,h\n007,crème,605.25,40,1189.5,40\nNA,,,,,\n",
    ],
)
def test_a_table_as_people_save_it(put, boxes, content):
    labels = read_labels(put("labels.csv", content))
    assert boxes(labels) == EXPECTED
    assert labels.categories == ["crème"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a.jpg,1,2,3,4\n", "needs a header"),
        ("a.jpg,50,60,10,10,cat\n", "needs a header"),
        ("image,x1,y1,x2,y2,x3,y3,x4,y4\na,1,1,5,1,5,5,1,5\n", "needs a header"),
        ("image,path,x1,y1,x2,y2\n1.jpg,a/1.jpg,,,,\n1.jpg,b/1.jpg,,,,\n", "names both"),
        ("image,x1,y1,x2,y2\n", "no labelled photo"),
        ("image,x1,y1,x2,y2\na,1,2,3\n", "line 2: y2 has no value"),
        ("image,x1,y1,x2,y2\na,1,2,three,4\n", "line 2: 'three' is not a number"),
        ("image,x1,y1,x2,y2\na,1,2,inf,4\n", "not a number"),
        ("image,x1,y1,x2,y2\na,1,5,2,30,40\n", "6 cells under 5 columns"),
        ('image,x1,y1,x2,y2\na,1,2,"1,200",4\n', "thousands separator"),
        ("image;x1;y1;x2;y2\na;1;2;1.200;4\n", "thousands separator"),
        ("image,x1,y1,x2,y2\n,1,2,3,4\n", "image cell is empty"),
        ('image,x1,y1,x2,y2\n"a,1,2,3,4\nb,1,2,3,4\n', "line 2: .*never closed"),
        ('image,x1,y1,x2,y2,label\na,1,2,3,4,"cat\nb,1,2,3,4,dog\n', "never closed"),
        ("image,x1,y1,x2,y2,x1\na,1,2,3,4,5\n", "two columns"),
        (CLEAN.encode("cp1252"), "line 2: this is not UTF-8"),
    ],
)
def test_an_unclear_table_is_refused_with_the_cause(put, content, message):
    with pytest.raises(PartloopError, match=message):
        read_labels(put("labels.csv", content))


def test_an_overhanging_box_is_clipped_and_counted(put, boxes):
    put("a.jpg")
    labels = read_labels(put("labels.csv", "image,x1,y1,x2,y2\na.jpg,-2,10,40,50\na.jpg,60,60,90,90\n"))
    assert boxes(labels) == {"a.jpg": [("object", 0, 10, 40, 50), ("object", 60, 60, 90, 90)]}
    assert labels.notes == ["clipped 1 box to the photo's edge (a.jpg)"]


def test_retinanet_needs_no_header(put, boxes):
    path = put("_annotations.csv", "a.jpg,1,2,30,40,cat\nb.jpg,,,,,\n")
    assert boxes(read_labels(path)) == {"a.jpg": [("cat", 1, 2, 30, 40)], "b.jpg": []}


def test_fractions_are_scaled_to_the_photo(put, boxes):
    put("a.jpg", (200, 100))
    path = put("labels.csv", "ImageID,LabelName,XMin,XMax,YMin,YMax\na,cat,0.1,0.5,0.2,0.9\n")
    assert boxes(read_labels(path)) == {"a": [("cat", 20, 20, 100, 90)]}


def test_no_pizza_says_nothing_of_sushi(put):
    rows = "image,category,x1,y1,x2,y2\na,pizza,,,,\nb,sushi,1,1,5,5\nc,,,,,\nd,Pizza,1,1,5,5\n"
    labels = read_labels(put("labels.csv", rows))
    assert labels.categories == ["pizza", "sushi"]
    assert [photo.completeness("sushi") for photo in labels.photos] == [0, 1, 1, 1]


def test_answers_keep_their_order_and_their_disagreement(put):
    rows = "b,rice,2,1,1,5,5\nb,soup,1,1,1,5,5\na,rice,1,,,,\n"
    rows += "b,rice,2,6,6,9,9\nb,rice,2,6,6,9,9\nc,rice,1,4,4,4,4\n"
    assert read_answers(put("answers.csv", "image,category,worker,x1,y1,x2,y2\n" + rows)) == [
        Answer("b", "rice", "2", ((1, 1, 5, 5), (6, 6, 9, 9))),
        Answer("b", "soup", "1", ((1, 1, 5, 5),)),
        Answer("a", "rice", "1"),
    ]


def test_no_object_without_a_category_answers_for_all(put):
    path = put("answers.csv", "image,category,worker,x1,y1,x2,y2\na,rice,1,1,1,5,5\na,,2,,,,\n")
    assert read_answers(path) == [Answer("a", "rice", "1", ((1, 1, 5, 5),)), Answer("a", "rice", "2")]


def test_labels_are_not_answers(put):
    with pytest.raises(PartloopError, match="`worker` column"):
        read_answers(put("labels.csv", CLEAN))


def test_fractions_may_hang_over_the_edge(put, boxes):
    put("a.jpg", (200, 100))
    labels = read_labels(put("labels.csv", "image,cx,cy,w,h\na.jpg,0.9,0.5,0.4,0.2\n"))
    assert boxes(labels) == {"a.jpg": [("object", 140, 40, 200, 60)]}


def test_fractions_named_x_and_y_could_be_either_centre_or_corner(put):
    put("a.jpg")
    with pytest.raises(PartloopError, match="cx and cy, or left and top"):
        read_labels(put("labels.csv", "image,x,y,w,h\na.jpg,0.5,0.5,0.2,0.2\n"))


def test_spellings_of_one_photo_keep_its_boxes_together(put, boxes):
    put("in/a.jpg")
    rows = "in/a.jpg,1,1,9,9\n./in/a.jpg,2,2,9,9\nIn\\A.JPG,3,3,9,9\n"
    assert boxes(read_labels(put("labels.csv", f"image,x1,y1,x2,y2\n{rows}"))) == {
        "in/a.jpg": [("object", corner, corner, 9, 9) for corner in (1, 2, 3)]
    }


def test_a_row_of_zeros_adds_no_category(put):
    labels = read_labels(put("labels.csv", "image,x1,y1,x2,y2,class\na,0,0,0,0,\nb,1,1,9,9,soup\n"))
    assert labels.categories == ["soup"] and len(labels.photos) == 2
