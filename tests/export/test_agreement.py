"""The exported file against partloop itself, on the same pixels."""

import numpy as np
import pytest
from benchmarks.onnx_export import agreement, open_exported
from PIL import Image

import partloop
from partloop import _core
from partloop.context.pairwise import Pairwise
from partloop.detector import Model


def assert_agrees(model, photos, at_least=3):
    exported, counts = open_exported(model.to_onnx()), 0
    for pixels in photos:
        found = exported(pixels)
        assert (np.diff(found[1]) <= 0).all()
        counts += agreement(model.detect(pixels, threads=1), found, min_iou=0.999, tolerance=0.001)
    assert counts[1] >= at_least
    assert counts[0] >= 0.99 * counts[1]  # Rounding may turn a near tie.


def resized(pixels, size):
    return np.asarray(Image.fromarray(pixels).resize(size))


def rescored(model):
    classes = np.eye(len(model.categories) + 1, dtype=np.float32)
    own, *rest = Pairwise(classes, True, 16, np.random.default_rng(0)).weights()
    return Model(model.core.with_rescoring([40 * own, *rest]), model.backbone)


@pytest.mark.parametrize("threshold", [-0.7, -1.3])  # The lower one also keeps windows that are not refined.
@pytest.mark.parametrize("features", ["fast", "deep"])
def test_the_file_finds_what_partloop_finds(features, threshold, photos, request):
    assert_agrees(request.getfixturevalue(features).with_thresholds(threshold=threshold), photos)


def test_large_photos_are_tiled_and_small_ones_seen_twice(fast, photos):
    mosaic = np.vstack(
        [np.hstack([resized(one, (301, 233)) for one in photos[at : at + 4]]) for at in range(4)]
    )
    small = resized(photos[0], (90, 70))
    views = [len(fast.core.views(*one.shape[1::-1], _core.DetectOptions())) for one in (mosaic, small)]
    assert views[0] > 4
    assert views[1] == 2
    model = fast.with_thresholds(threshold=-1.5)
    assert_agrees(model, [mosaic], at_least=70)  # More than one block of suppression.
    assert_agrees(model, [small], at_least=1)


def test_any_shape_of_photo_runs(fast):
    random = np.random.default_rng(0)
    shapes = [(1, 1), (1, 300), (300, 1), (7, 5), (30, 900), *random.integers(1, 200, (2, 2))]
    noise = [random.integers(256, size=(*shape, 3), dtype=np.uint8) for shape in shapes]
    assert_agrees(fast.with_thresholds(threshold=-1.1), noise, at_least=0)


def test_nothing_found_gives_empty_outputs(fast, photos):
    boxes, probabilities, class_ids = open_exported(rescored(fast).with_thresholds(threshold=50).to_onnx())(
        photos[0]
    )
    assert (boxes.shape, probabilities.shape, class_ids.shape) == ((0, 4), (0,), (0,))
    assert (boxes.dtype, probabilities.dtype, class_ids.dtype) == (np.float32, np.float32, np.int64)


def test_context_rescoring_is_exported(fast, photos):
    plain = fast.with_thresholds(threshold=-1)
    model = rescored(plain)
    totals = [[some.detect(one).probabilities.sum() for one in photos] for some in (plain, model)]
    assert not np.allclose(*totals, atol=0.01)
    assert_agrees(model, photos)


def test_a_combined_model_keeps_each_neck_and_rescoring(fast, backbone, drawn, photos):
    labels = (drawn / "search.json").read_text().replace('"pizza"', '"pie"')
    (drawn / "pies.json").write_text(labels)
    pies = partloop.train(drawn / "pies.json", "fast", categories=["pie"], backbone=backbone, patches=144)
    assert_agrees(
        partloop.combine([pies, rescored(fast)]).with_thresholds(threshold=-0.9), photos, at_least=8
    )


def test_a_category_with_many_large_boxes_has_a_finer_root_than_the_other(backbone, drawn, photos):
    labels = partloop.read_labels(drawn / "search.json")
    common, other = labels.categories
    shown = [photo for photo in labels.photos if photo.objects(common)]
    for photo in shown:
        photo.annotations += photo.objects(common) * 9
    labels.photos = shown + [one for one in labels.photos if one.objects(other) and one not in shown][:3]
    model = partloop.train(labels, "fast", backbone=backbone, threads=1)
    assert [one.components[0].root.shape[:2] for one in model.core.categories] == [(8, 8), (6, 6)]
    assert_agrees(model.with_thresholds(threshold=-0.9), photos)


def test_parts_are_placed_beside_a_category_that_has_none(deep, photos):
    first, second = deep.core.categories
    (plain,), random = first.components, np.random.default_rng(0)
    fine = plain.root.repeat(2, axis=0).repeat(2, axis=1)
    parts = [
        _core.Part(
            fine[y : y + 3, x : x + 3] / 8 + random.normal(0, 0.002, 3)[:, None],
            x,
            y,
            [0.002, 0.001, 0.003, -0.001],
        )
        for x, y in [(0, 0), (4, 3), (9, 9)]
    ]
    categories = [
        _core.with_components(first, [_core.Component(plain.root, parts, plain.bias, plain.prior)]),
        _core.with_components(
            second, [_core.Component(one.root, [], one.bias, one.prior) for one in second.components]
        ),
    ]
    core = _core.Detector(categories, "deep", deep.core.backbone, deep.core.backbone_identity)
    model = Model(core, deep.backbone).with_thresholds(threshold=-0.8)
    assert any(len(boxes) for pixels in photos for boxes in model.detect(pixels).parts)
    assert_agrees(model, photos)


def test_the_default_network_gives_a_file_under_25_mb(mobilenet, drawn, photos):
    model = partloop.train(
        drawn / "search.json", categories=["pizza"], backbone=mobilenet, patches=64, threads=1
    )
    assert len(model.to_onnx()) < 25e6
    assert_agrees(model.with_thresholds(threshold=-1), photos)
