import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

import partloop
from partloop import PartloopError, _core
from partloop.data.boxes import iou_matrix
from partloop.detector import Model


def assert_same(first, second):
    assert len(first) > 0
    assert first.labels == second.labels
    np.testing.assert_array_equal(first.scores, second.scores)
    np.testing.assert_array_equal(first.boxes, second.boxes)


def alone(model, name):
    return Model(
        _core.Detector(
            [model.category(name)], model.features, model.core.backbone, model.core.backbone_identity
        )
    )


def test_detections_come_best_first_inside_the_photo(model, pizza):
    found = model.detect(pizza, top=4)
    assert sorted(found.labels) == ["burger"] * 4 + ["pizza"] * 4
    assert (np.diff(found.scores) <= 0).all()
    assert (found.boxes >= 0).all() and (found.boxes <= (200, 150, 200, 150)).all()
    assert len(found.parts) == 8


def test_a_threshold_cuts_the_same_list_that_top_gives(model, pizza):
    best = model.detect(pizza, exact=True, top=5).of("pizza")
    cut = model.detect(pizza, threshold=(best.scores[2] + best.scores[3]) / 2, exact=True).of("pizza")
    assert_same(cut, best.select(range(3)))


def test_nothing_found_is_empty_arrays(model, pizza):
    found = model.detect(pizza, threshold=100)
    assert (found.boxes.shape, found.scores.shape, found.labels) == ((0, 4), (0,), [])


def test_the_default_finds_what_exact_does(model, unseen, cache):
    for photo in unseen.photos[::3]:
        exact, default = (model.detect(photo.path, exact=exact, cache=cache) for exact in (True, False))
        assert default.labels == exact.labels
        if model.features == "hog":
            assert default.scores == pytest.approx(exact.scores, abs=1e-4)
            assert default.boxes == pytest.approx(exact.boxes, abs=0.01)
        else:  # The exact search also refines a window's neighbours, whose edges may be more certain.
            assert (default.scores <= exact.scores + 1e-4).all()
            assert (iou_matrix(default.boxes, exact.boxes).diagonal() > 0.85).all()


@pytest.mark.parametrize("exact", [False, True])
def test_the_thread_count_does_not_change_detections(model, pizza, exact):
    expected = model.detect(pizza, exact=exact, top=5, threads=1)
    assert_same(model.detect(pizza, exact=exact, top=5, threads=3), expected)


def test_instruction_sets_agree(model, pizza):
    expected, before = model.detect(pizza), _core.instruction_set()
    _core.use_instruction_set("portable")
    try:
        assert model.detect(pizza).scores == pytest.approx(expected.scores, abs=0.05)
    finally:
        _core.use_instruction_set(before)


def test_threads_may_share_a_model(model, pizza):
    photos = [pizza[: 150 - 3 * crop, crop:] for crop in range(12)]
    expected = [model.detect(photo, top=2, threads=1) for photo in photos]
    with ThreadPoolExecutor(4) as pool:
        shared = list(pool.map(lambda photo: model.detect(photo, top=2, threads=2), photos))
    for found in (shared, model.detect_many(photos, top=2, threads=3)):
        for pair in zip(found, expected, strict=True):
            assert_same(*pair)


def test_a_model_survives_saving_pickling_and_copying(model, pizza, tmp_path):
    model.save(tmp_path / "モデル.partloop")
    for again in (
        partloop.load(tmp_path / "モデル.partloop"),
        pickle.loads(pickle.dumps(model)),
        copy.deepcopy(model),
    ):
        assert again.core.to_bytes() == model.core.to_bytes()
        assert_same(again.detect(pizza, top=2), model.detect(pizza, top=2))


LAYOUTS = {
    "column-major": np.asfortranarray,
    "cropped": lambda pixels: np.pad(pixels, ((3, 3), (5, 5), (0, 0)))[3:-3, 5:-5],
    "bottom-up": lambda pixels: pixels[::-1].copy()[::-1],
    "right to left": lambda pixels: pixels[:, ::-1].copy()[:, ::-1],
    "reversed BGR": lambda pixels: pixels[..., ::-1].copy()[..., ::-1],
    "RGB of RGBA": lambda pixels: np.dstack([pixels, pixels[..., 0]])[..., :3],
    "every other row": lambda pixels: pixels.repeat(2, axis=0)[::2],
    "read-only": lambda pixels: np.frombuffer(pixels.tobytes(), np.uint8).reshape(pixels.shape),
    "unpickled": lambda pixels: pickle.loads(pickle.dumps(pixels)),
    "Pillow": Image.fromarray,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_of_the_same_pixels(model, pizza, layout):
    assert_same(model.detect(LAYOUTS[layout](pizza), top=2), model.detect(pizza, top=2))


def test_bgr_arrays_and_files(model, pizza, tmp_path):
    expected = model.detect(pizza, top=2)
    assert_same(model.detect(pizza[..., ::-1].copy(), top=2, bgr=True), expected)
    Image.fromarray(pizza).save(tmp_path / "pizza.png")
    assert_same(model.detect(str(tmp_path / "pizza.png"), top=2), expected)


def test_a_large_copy_of_a_photo_gives_the_same_box(model, pizza, tmp_path):
    Image.fromarray(pizza).resize((2000, 1500), Image.Resampling.BICUBIC).save(tmp_path / "large.jpg")
    large, small = (model.detect(photo, top=1).of("pizza") for photo in (tmp_path / "large.jpg", pizza))
    assert iou_matrix(large.boxes / 10, small.boxes).item() > 0.7


@pytest.mark.parametrize("shape", [(1, 1), (1, 300), (300, 1), (7, 9), (39, 41), (23, 2001)])
@pytest.mark.parametrize("exact", [False, True])
def test_photos_of_any_shape(model, shape, exact):
    found = model.detect(
        np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8), exact=exact, top=2
    )
    assert np.isfinite(found.scores).all()
    assert (found.boxes >= 0).all() and (found.boxes <= shape[::-1] * 2).all()


@pytest.mark.parametrize(
    "photo",
    [
        np.zeros((50, 50, 3), np.float32),
        np.zeros((50, 50, 3), np.uint16),
        np.zeros((3, 50, 50), np.uint8),
        np.zeros((1, 50, 50, 3), np.uint8),
        np.zeros((0, 50, 3), np.uint8),
        None,
        7,
        "no such photo.jpg",
    ],
    ids=lambda photo: str(getattr(photo, "shape", photo)),
)
def test_what_is_not_a_photo_is_refused(model, photo):
    with pytest.raises(PartloopError, match="photo"):
        model.detect(photo)


@pytest.mark.parametrize(
    "option", [{"threshold": np.nan}, {"top": 0}, {"interval": 0}, {"interval": 999}, {"threads": 0}]
)
def test_a_bad_option_is_named(model, pizza, option):
    with pytest.raises(PartloopError, match=next(iter(option))):
        model.detect(pizza, **option)


def test_combined_models_detect_as_they_do_alone(model, pizza):
    singles = [alone(model, name) for name in model.categories]
    together = partloop.combine(singles).detect(pizza, top=2)
    for single in singles:
        assert_same(together.of(single.categories[0]), single.detect(pizza, top=2))


def test_models_that_do_not_fit_together_are_refused(trainings):
    hog, deep = trainings["hog"].model, trainings["deep"].model
    for models, reason in (([hog, hog], "two categories"), ([hog, deep], "same features"), ([], "no models")):
        with pytest.raises(PartloopError, match=reason):
            partloop.combine(models)
