import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from partloop.data.labels import Annotation, LabelledPhoto, Labels
from partloop.detector import Detections, score_detections
from partloop.detector.analysis import analyse
from partloop.formats import write_coco_results, write_labels

CATEGORIES = ["rice", "soup"]


def scene(rng, name):
    """A photo with overlapping objects, some ignored, and detections that hit, repeat, stray and miss."""

    def box():
        corner = rng.integers(0, 120, 2)
        return np.concatenate([corner, corner + rng.integers(20, 120, 2)]).astype(float)

    truth = [
        Annotation(str(rng.choice(CATEGORIES)), tuple(box()), ignore=rng.random() < 0.2)
        for _ in range(rng.integers(0, 6))
    ]
    found = [
        (item.category, item.box + rng.normal(0, 5, 4)) for item in truth for _ in range(rng.integers(3))
    ]
    found += [(str(rng.choice(CATEGORIES)), box() + rng.random(4)) for _ in range(2)]
    names, boxes = zip(*(found[index] for index in rng.permutation(len(found))), strict=True)
    scores = -np.sort(-rng.random(len(found), np.float32))
    return LabelledPhoto(name, None, 250, 250, truth), Detections(
        np.float32(boxes), scores, list(names), scores
    )


@pytest.mark.parametrize("seed", range(3))
def test_ap_is_that_of_pycocotools(tmp_path, seed):
    rng = np.random.default_rng(seed)
    scenes = [scene(rng, f"{index}.jpg") for index in range(80)]
    labels = Labels(CATEGORIES, [photo for photo, _ in scenes])
    detections = {photo.name: found for photo, found in scenes}
    ours = score_detections(detections, labels, dict.fromkeys(CATEGORIES, 0.5))

    write_labels(labels, tmp_path / "truth.json", "coco")
    results = [(name, found.boxes, found.scores, found.labels) for name, found in detections.items()]
    write_coco_results(results, tmp_path / "found.json", CATEGORIES, labels)
    truth = COCO(tmp_path / "truth.json")
    theirs = COCOeval(truth, truth.loadRes(str(tmp_path / "found.json")), "bbox")
    theirs.evaluate()
    theirs.accumulate()
    for index, name in enumerate(CATEGORIES):
        by_iou = theirs.eval["precision"][:, :, index, 0, -1].mean(axis=1)
        scores = ours.categories[name]
        assert by_iou[5] > 0.02
        assert (scores.ap, scores.ap50, scores.ap75) == pytest.approx(
            (by_iou.mean(), *by_iou[[0, 5]]), abs=1e-6
        )
        by_size = analyse(ours).categories[name].ap_by_size
        for area, size in enumerate(("small", "medium", "large"), start=1):
            expected = theirs.eval["precision"][:, :, index, area, -1].mean()  # -1 if there are none.
            assert by_size.get(size, [-1])[0] == pytest.approx(expected, abs=1e-6)
