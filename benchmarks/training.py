"""HOG training of a dish on all its photos and 150 others, shrunk to 320 pixels: FFLD2's conditions."""

import argparse
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from benchmarks import ffld2
from benchmarks.detector_tools import cpu_time, dishes, instruction_set, table, timed
from PIL import Image

from partloop.data.labels import Labels
from partloop.detector import Trainer, evaluate, score_detections
from partloop.photos import read_photo

LONG_SIDE = 320


def shrunk(photos, dish, folder):
    small = []
    for photo in photos:
        image = Image.fromarray(read_photo(photo.path))
        image.thumbnail((LONG_SIDE, LONG_SIDE))
        path, scale = (
            Path(folder, photo.name.replace("/", "-")).with_suffix(".jpg"),
            image.width / photo.width,
        )
        image.save(path, quality=95)
        boxes = [replace(item, box=tuple(scale * edge for edge in item.box)) for item in photo.objects(dish)]
        small.append(replace(photo, path=path, width=image.width, height=image.height, annotations=boxes))
    return Labels([dish], small)


def chosen(labels, dish, options):
    random = np.random.default_rng(0)
    photos = random.permutation(labels.photos)
    positives = [photo for photo in photos if photo.objects(dish)][: options.positives]
    negatives = [photo for photo in photos if not photo.objects(dish)][: options.negatives]
    return random.permutation(positives + negatives)


def rows(training, test, dish, options):
    """Every fit has a new trainer, and so computes its photos' features itself."""

    def fit(labels=training, seed=0, **start):
        seconds, fitted = cpu_time(Trainer("hog", threads=1, seed=seed).fit, labels, **start)
        return seconds, fitted.model

    def ap(model):
        return evaluate(model, test, threads=1).mean.ap50

    times, models = zip(*(fit(seed=seed) for seed in range(options.seeds)), strict=True)
    cold, scores = np.mean(times), list(map(ap, models))

    def row(name, seconds, score):
        return dish, name, f"{seconds:.1f}", f"{seconds / cold:.2f}", "" if score is None else f"{score:.3f}"

    for seed, (seconds, score) in enumerate(zip(times, scores, strict=True)):
        yield row(f"Cold, seed {seed}", seconds, score)
    yield row("Cold, the mean", cold, np.mean(scores))
    with instruction_set("portable"):
        seconds, model = fit()
    yield row("Cold, seed 0, portable", seconds, ap(model))
    _, earlier = fit(Labels([dish], training.photos[: round(len(training.photos) / 1.1)]))
    seconds, model = fit(warm_start=earlier)
    yield row("Warm after 10% more labels", seconds, ap(model))
    one, two = (timed(Trainer("hog", threads=threads).fit, training)[0] for threads in (1, 2))
    yield row(f"Cold, by the clock on 2 threads ({one / two:.2f}x)", two, None)
    if not options.train_ffld2:
        return
    try:
        seconds, found = ffld2.train(training, test, dish, options.stop_after)
    except subprocess.TimeoutExpired:
        yield row("FFLD2, stopped unfinished", options.stop_after, None)
    else:
        yield row("FFLD2", seconds, score_detections(found, test, {dish: 0}).mean.ap50)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dishes", nargs="*", default=["hamburger"])
    parser.add_argument("--positives", type=int, help="default: all")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--negatives", type=int, default=150)
    parser.add_argument(
        "--train-ffld2", action="store_true", help=f"train ${ffld2.VARIABLE} too: some 20 minutes a dish"
    )
    parser.add_argument(
        "--stop-after", type=float, metavar="SECONDS", help="give up on FFLD2 after this long"
    )
    options = parser.parse_args()
    if options.train_ffld2 and not ffld2.PROGRAM:
        parser.error(f"set {ffld2.VARIABLE} to the program's path")
    search, test = dishes()
    for dish in options.dishes:
        with tempfile.TemporaryDirectory() as folder:
            training = shrunk(chosen(search, dish, options), dish, folder)
            table(
                f"From {len(training.photos)} files to a model, with cross-validation; test photos shrunk.",
                ["Dish", "Training", "CPU seconds", "Against cold", "Test AP50"],
                rows(training, shrunk(test.photos, dish, folder), dish, options),
            )


if __name__ == "__main__":
    main()
