"""What the learnt threshold loses against the best in hindsight, and how far probabilities can be trusted."""

import argparse
from collections import defaultdict
from pathlib import PurePath
from statistics import fmean

import numpy as np
from benchmarks.detector_accuracy import KINDS
from benchmarks.detector_tools import data, dishes, table

import partloop
from partloop.backbone import FeatureCache
from partloop.data import boxes
from partloop.data.labels import Labels
from partloop.detector.analysis import analyse
from partloop.detector.matching import IGNORED, RIGHT, box_tables, match

SETS = ("few-dishes", "all-dishes", "kangaroos", "cells")
WANTED_PRECISIONS = (0.8, 0.95)
CONFIDENT = (0.5, 0.8)
PHOTOS_A_KEYWORD, DRAWS = 20, 3


def sample(search, seed):
    by_keyword = {}
    for photo in np.random.default_rng(seed).permutation(search.photos):
        by_keyword.setdefault(PurePath(photo.name).parent, []).append(photo)
    return Labels(
        search.categories, [photo for some in by_keyword.values() for photo in some[:PHOTOS_A_KEYWORD]]
    )


def training_sets(name):
    """Its draws of training labels, and its test labels."""
    if name in ("kangaroos", "cells"):
        train, test = (partloop.read_labels(data(f"{name}/{part}.json")) for part in ("train", "test"))
        return [train], test
    search, test = dishes()
    return [search] if name == "all-dishes" else [sample(search, seed) for seed in range(DRAWS)], test


def best_f(evaluation):
    """The mean over the categories, each at its own best threshold."""
    best = []
    for one in box_tables(evaluation.detections, evaluation.labels.photos, evaluation.categories).values():
        verdicts = one.verdicts()[0][np.argsort(-one.scores, kind="stable")]
        right = np.cumsum(verdicts[verdicts != IGNORED] == RIGHT)
        best.append((2 * right / (np.arange(1, len(right) + 1) + one.objects)).max(initial=0))
    return fmean(best)


def at_precision(model, evaluation, wanted):
    """The precision of all the boxes together, and the mean recall."""
    thresholds = model.with_thresholds(precision=wanted).thresholds
    tables = box_tables(evaluation.detections, evaluation.labels.photos, evaluation.categories)
    shown = {name: one.verdicts()[0][one.scores >= thresholds[name]] for name, one in tables.items()}
    verdicts = np.concatenate(list(shown.values()))
    recall = fmean((shown[name] == RIGHT).sum() / one.objects for name, one in tables.items())
    return (verdicts == RIGHT).sum() / max((verdicts != IGNORED).sum(), 1), recall


def threshold_rows(names, options, calibrations):
    for name in names:
        draws, test = training_sets(name)
        results = []
        for labels in draws:
            model = partloop.train(labels, options.features, threads=options.threads)
            evaluation = partloop.evaluate(model, test, threads=options.threads)
            mean, best, analysis = evaluation.mean, best_f(evaluation), analyse(evaluation)
            calibrations[name] += analysis.calibration
            wanted = [value for p in WANTED_PRECISIONS for value in at_precision(model, evaluation, p)]
            lost, error = best - mean.f, analysis.calibration_error
            results.append([mean.precision, mean.recall, mean.f, best, lost, error, *wanted])
        yield name, *(f"{value:.3f}" for value in np.mean(results, axis=0))


def calibration_rows(calibrations):
    for name, bins in calibrations.items():
        counts = np.zeros((10, 2))
        for row in bins:
            counts[min(int(10 * row.probability), 9)] += row.share_right * row.count, row.count
        yield name, *(f"{right / count:.2f}" if count else "" for right, count in counts[1:])


def look_alike_rows(options):
    search, test = dishes()
    few = sample(search, 0)
    for dish in search.categories:
        others = [name for name in search.categories if name != dish]
        photos = [
            one for one in few.photos if PurePath(one.name).parent.name != dish and not one.objects(dish)
        ]
        model = partloop.train(Labels(others, photos), options.features, threads=options.threads)
        shown = [photo for photo in test.photos if photo.objects(dish)]
        cache = FeatureCache(model.backbone) if model.features == "deep" else None
        alarms = [one for photo in shown for one in false_alarms(model, photo, dish, cache)]
        yield (
            dish,
            len(shown),
            sum(one.score >= model.thresholds[one.label] for one in alarms),
            *(sum(one.probability >= level for one in alarms) for level in CONFIDENT),
        )


def false_alarms(model, photo, dish, cache):
    """The wrong boxes that lie at least half on the dish."""
    found = model.detect(photo.path, top=10, threads=1, cache=cache)
    regions = boxes.as_array([one.box for one in photo.objects(dish)])
    for name in model.categories:
        own = found.of(name)
        drawn = boxes.as_array(own.boxes)
        on_dish = boxes.intersection(drawn[:, None], regions).max(axis=1) >= boxes.area(drawn) / 2
        yield from own.select(np.flatnonzero(on_dish & (match(drawn, photo.objects(name)) != RIGHT)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", choices=[*SETS, "look-alikes"], default=[*SETS, "look-alikes"])
    parser.add_argument("--features", choices=KINDS, default="deep")
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    if names := [name for name in options.sets if name in SETS]:
        calibrations = defaultdict(list)
        wanted = [f"{score} for {p:.0%}" for p in WANTED_PRECISIONS for score in ("Precision", "Recall")]
        table(
            f"On the test photos. few-dishes: {DRAWS} draws of {PHOTOS_A_KEYWORD} photos a keyword.",
            ["Set", "Precision", "Recall", "F", "Best F", "Lost", "Calibration error", *wanted],
            threshold_rows(names, options, calibrations),
        )
        tenths = [f"{10 * tenth}-{10 * tenth + 10}%" for tenth in range(1, 10)]
        table(
            "The share of boxes that are right, by probability.",
            ["Set", *tenths],
            calibration_rows(calibrations),
        )
    if "look-alikes" in options.sets:
        levels = [f"At least {level:.0%} likely" for level in CONFIDENT]
        table(
            "False alarms on a dish that training never saw.",
            ["Left out", "Test photos", "Drawn", *levels],
            look_alike_rows(options),
        )


if __name__ == "__main__":
    main()
