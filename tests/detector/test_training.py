from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from partloop import PartloopError, evaluate
from partloop.data.labels import Annotation, LabelledPhoto, Labels
from partloop.detector import TooFewBoxes, score_detections
from partloop.detector.evaluation import match


def content(training):
    return training.model.core.to_bytes()


def only(labels, positives, negatives, category="pizza"):
    having = [photo for photo in labels.photos if photo.objects(category)]
    lacking = [photo for photo in labels.photos if not photo.objects(category)]
    return Labels([category], having[:positives] + lacking[:negatives])


@pytest.fixture(scope="module")
def few(labels):
    return only(labels, 6, 6)


@pytest.fixture
def score(unseen, cache):
    return lambda model, **options: evaluate(model, unseen, threads=1, cache=cache, **options).mean


@pytest.fixture(scope="module")
def result(trainings, features, unseen, cache):
    return evaluate(trainings[features].model, unseen, threads=1, cache=cache)


def test_unseen_dishes_are_found_at_the_learnt_threshold(result):
    assert result.mean.ap50 > 0.8
    assert result.mean.f > 0.75


def test_the_default_search_loses_no_accuracy(model, result, score):
    assert result.mean.ap50 >= score(model, exact=True).ap50 - 0.005


def test_the_threshold_is_nearly_the_best_in_hindsight(result, unseen):
    """In the mean of the categories: each has under twenty test objects."""
    lost = []
    for name, scores in result.categories.items():
        tried = [score_detections(result.detections, unseen, {name: at}) for at in np.linspace(-1, 1, 21)]
        lost.append(max(each.mean.f for each in tried) - scores.f)
    assert np.mean(lost) <= 0.15


def test_probabilities_are_calibrated(model, unseen, cache):
    said, right = [], []
    for photo in unseen.photos:
        found = model.detect(photo.path, top=3, cache=cache)
        for name in model.categories:
            own = found.of(name)
            assert (np.diff(own.probabilities) <= 0).all()
            said += own.probabilities.tolist()
            right += match(own.boxes, photo.objects(name)).tolist()
    said, right = np.array(said), np.array(right)
    assert said.mean() == pytest.approx(right.mean(), abs=0.06)
    assert np.mean((said - right) ** 2) < right.var() / 2


def test_held_out_scores_expose_a_wrong_label(trainer, labels):
    """A model that had trained on the false box would score it as a pizza."""
    some = only(labels, 12, 10)
    false = replace(some.photos[-1], annotations=[Annotation("pizza", (60, 40, 130, 105))])
    training = trainer("hog").fit(Labels(["pizza"], [*some.photos[:-1], false]))
    assert set(training.held_out) == {photo.name for photo in some.photos}
    best = [training.held_out[photo.name].scores[0] for photo in some.photos[:12]]
    assert training.held_out[false.name].scores[0] < np.quantile(best, 0.25)


def test_held_out_scores_are_lower_than_those_of_photos_trained_on(trainings, features, labels, cache):
    training = trainings[features]
    gains = [
        training.model.detect(photo.path, top=1, cache=cache).of("pizza").scores[0]
        - training.held_out[photo.name].of("pizza").scores[0]
        for photo in only(labels, 99, 0).photos
    ]
    assert np.mean(gains) > 0.02


def test_a_seed_fixes_the_model_at_any_thread_count_and_whatever_is_cached(trainer, labels, few, features):
    expected = content(trainer(features).fit(few, ["pizza"]))
    used = trainer(features, threads=3)
    used.fit(only(labels, 4, 9, "burger"), ["burger"])
    assert content(used.fit(few, ["pizza"])) == expected
    assert content(trainer(features, seed=1).fit(few, ["pizza"])) != expected


def test_two_threads_may_call_one_trainer(trainer, few):
    shared = trainer("deep")
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(shared.fit, [few, few])
    assert content(first) == content(second) == content(trainer("deep").fit(few))


def test_a_warm_start_is_used_repeatably_and_is_as_good(trainer, labels, features, score, trainings):
    earlier = trainer(features).fit(replace(labels, photos=labels.photos[3:]), ["pizza"]).model
    warm = trainer(features).fit(labels, ["pizza"], earlier)
    assert content(trainer(features, threads=2).fit(labels, ["pizza"], earlier)) == content(warm)
    cold = trainings[features].model
    assert not np.array_equal(warm.model.root_filters("pizza")[0], cold.root_filters("pizza")[0])
    assert score(warm.model).ap50 > 0.8


def test_a_warm_start_of_other_features_is_passed_over(trainer, few, hog_model):
    deep = trainer("deep")
    assert content(deep.fit(few, warm_start=hog_model)) == content(deep.fit(few))


def test_new_labels_outweigh_the_warm_start_and_the_cache(trainer, labels, unseen, features, cache):
    """The same photos, with "pizza" now meaning burger."""

    def renamed(source):
        photos = [
            replace(photo, annotations=[replace(item, category="pizza") for item in photo.objects("burger")])
            for photo in source.photos
        ]
        return Labels(["pizza"], photos)

    same = trainer(features)
    earlier = same.fit(labels, ["pizza"]).model
    later = same.fit(renamed(labels), warm_start=earlier).model
    assert evaluate(later, renamed(unseen), threads=1, cache=cache).mean.ap50 > 0.7


def test_deformation_costs_stay_positive_and_mirrors_match(hog_model):
    components = hog_model.category("pizza").components
    costs = np.array([part.deformation for component in components for part in component.parts])
    assert (costs[:, ::2] > 0).all()
    left, right = hog_model.root_filters("pizza")[:2]
    assert np.array_equal(np.sort(left[:, ::-1]), np.sort(right))


@pytest.mark.parametrize(("positives", "negatives"), [(5, 5), (12, 0), (5, 0)])
def test_training_from_five_boxes_or_with_no_negative_photo(
    trainer, labels, unseen, cache, features, positives, negatives
):
    model = trainer(features).fit(only(labels, positives, negatives)).model
    assert evaluate(model, unseen, threads=1, cache=cache).mean.ap50 > 0.5


def test_photos_that_were_not_checked_are_not_background(trainer, labels, few, features):
    unchecked = [replace(photo, annotations=[], checked={}) for photo in only(labels, 99, 0).photos[6:]]
    with_them = trainer(features).fit(Labels(["pizza"], few.photos + unchecked))
    assert content(with_them) == content(trainer(features).fit(few))


def test_ignored_objects_are_not_background(trainer, labels, features, cache):
    some = only(labels, 99, 4)
    hidden = [
        replace(photo, annotations=[replace(item, ignore=True) for item in photo.annotations])
        for photo in some.photos[5:]
    ]
    model = trainer(features).fit(Labels(["pizza"], some.photos[:5] + hidden), ["pizza"]).model
    assert evaluate(model, Labels(["pizza"], some.photos[5:]), threads=1, cache=cache).mean.ap50 > 0.7


def test_too_few_boxes_are_reported(trainer, labels):
    with pytest.raises(TooFewBoxes, match="2 boxes"):
        trainer("deep").fit(only(labels, 2, 5), ["pizza"])
    some = only(labels, 5, 5)
    rare = replace(some.photos[-1], annotations=[Annotation("egg", (5, 5, 60, 60))])
    training = trainer("deep").fit(Labels(["pizza", "egg"], [*some.photos[:-1], rare]))
    assert training.model.categories == ["pizza"]
    assert list(training.skipped) == ["egg"]


def test_broken_and_missing_photos_are_named_and_skipped(trainer, few, tmp_path):
    (tmp_path / "cut.jpg").write_bytes(few.photos[0].path.read_bytes()[:2000])
    bad = [LabelledPhoto(name, tmp_path / name, 200, 150) for name in ("cut.jpg", "gone.jpg")]
    training = trainer("deep").fit(Labels(["pizza"], few.photos + bad))
    assert training.unreadable == ["cut.jpg", "gone.jpg"]
    assert content(training) == content(trainer("deep").fit(few))


@pytest.mark.parametrize(
    "annotation",
    [Annotation("pizza", (0, 0, np.nan, 50)), Annotation("pizza", (0, 0, 50, 50), probability=2)],
)
def test_senseless_labels_are_refused(trainer, few, features, annotation):
    with pytest.raises(PartloopError, match=r"not finite|between 0 and 1"):
        trainer(features).fit(
            Labels(["pizza"], [*few.photos[:-1], replace(few.photos[-1], annotations=[annotation])])
        )


def test_unknown_names_are_refused(trainer, labels):
    with pytest.raises(PartloopError, match="'sift'"):
        trainer("sift")
    with pytest.raises(PartloopError, match=r"'piza'.*pizza"):
        trainer("hog").fit(labels, ["piza"])
