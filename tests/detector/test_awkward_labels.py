"""Training sets on which other tools drop boxes silently, or never finish."""

import numpy as np
import pytest
from PIL import Image, ImageDraw

from partloop import evaluate
from partloop.data.boxes import iou_matrix
from partloop.data.labels import Annotation, LabelledPhoto, Labels


def crosses(folder, sizes, seed=0, photo_size=(200, 130)):
    """One photo for each size: a framed cross among strokes."""
    random, photos = np.random.default_rng(seed), []
    for index, size in enumerate(sizes):
        image = Image.fromarray(random.integers(150, 170, (*photo_size[::-1], 3), np.uint8))
        pen = ImageDraw.Draw(image)
        for ends in random.uniform(0, 2 * photo_size, (4, 4)).tolist():
            pen.line(ends, "navy", 2)
        x1, y1 = random.integers(np.subtract(photo_size, size)).tolist()
        x2, y2 = x1 + size[0], y1 + size[1]
        pen.rectangle((x1, y1, x2 - 1, y2 - 1), "gold", "darkred", 2)
        pen.line([(x1, y1), (x2, y2), (x2, y1), (x1, y2)], "darkred", 3)
        path = folder / f"{seed}-{index}.png"
        image.save(path, compress_level=1)
        photos.append(LabelledPhoto(path.name, path, *photo_size, [Annotation("cross", (x1, y1, x2, y2))]))
    return Labels(["cross"], photos)


def test_two_shapes_are_learnt_and_an_odd_box_is_named_and_left_out(tmp_path, trainer, cache, features):
    labels = crosses(tmp_path, [(80, 80)] * 20 + [(160, 40)] * 20 + [(5, 50)])
    training = trainer(features).fit(labels)
    (note,) = training.notes
    assert "0-40.png" in note
    assert "5x50" in note
    for seed, size in enumerate([(80, 80), (160, 40)], 1):
        unseen = crosses(tmp_path, [size] * 6, seed)
        assert evaluate(training.model, unseen, threads=1, cache=cache).mean.ap50 > 0.9


def test_a_box_that_is_left_out_is_treated_as_an_ignored_region(tmp_path, trainer):
    labels = crosses(tmp_path, [(80, 80)] * 8 + [(5, 50)])
    left_out = trainer("hog").fit(labels).model
    labels.photos[-1].annotations = [Annotation("cross", labels.photos[-1].annotations[0].box, ignore=True)]
    ignored = trainer("hog").fit(labels).model
    assert np.array_equal(left_out.root_filters("cross")[0], ignored.root_filters("cross")[0])


@pytest.mark.parametrize("sides", [range(37, 46), range(18, 27)], ids=["small", "tiny"])
def test_small_boxes_are_all_used(tmp_path, trainer, cache, features, sides):
    sizes = [(side, side) for side in sides]
    training = trainer(features).fit(crosses(tmp_path, sizes, photo_size=(130, 100)))
    assert training.notes == []
    unseen = crosses(tmp_path, sizes, 1, photo_size=(130, 100))
    assert evaluate(training.model, unseen, threads=1, cache=cache).mean.ap50 > 0.85


def test_five_identical_positives_and_a_flat_negative(tmp_path, trainer, features):
    (positive,) = crosses(tmp_path, [(70, 70)]).photos
    Image.new("RGB", (200, 130), "grey").save(tmp_path / "grey.png")
    copies = [LabelledPhoto(str(copy), positive.path, annotations=positive.annotations) for copy in range(5)]
    model = (
        trainer(features)
        .fit(Labels(["cross"], [*copies, LabelledPhoto("grey", tmp_path / "grey.png")]))
        .model
    )
    assert all(np.isfinite(root).all() for root in model.root_filters("cross"))
    assert iou_matrix(model.detect(positive.path, top=1).boxes, positive.annotations[0].box).item() > 0.5
    assert len(model.detect(tmp_path / "grey.png")) == 0


def test_boxes_that_fill_their_photos(tmp_path, trainer, features):
    labels = crosses(tmp_path, [(89, 69)] * 6, photo_size=(90, 70))
    (other,) = crosses(tmp_path, [(89, 69)], 1, photo_size=(90, 70)).photos
    found = trainer(features).fit(labels).model.detect(other.path)
    assert iou_matrix(found.boxes[:1], other.annotations[0].box).max(initial=0) > 0.7
