"""HOG training of a dish on all its photos and 150 others, shrunk to 320 pixels: FFLD2's conditions."""

import argparse
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from benchmarks import ffld2
from benchmarks.detector_tools import dishes, instruction_set, table, timed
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
    def ap(fitted):
        return f"{evaluate(fitted.model, test).mean.ap50:.3f}"

    cold, fitted = timed(Trainer("hog", threads=1).fit, training)

    def row(name, seconds, accuracy):
        return dish, name, f"{seconds:.1f}", f"{seconds / cold:.2f}", accuracy

    yield row("Cold, 1 thread", cold, ap(fitted))
    seconds, fitted = timed(Trainer("hog", threads=2).fit, training)
    yield row(f"Cold, 2 threads ({cold / seconds:.2f}x)", seconds, ap(fitted))
    with instruction_set("portable"):
        seconds, fitted = timed(Trainer("hog", threads=1).fit, training)
    yield row("Cold, 1 thread, portable", seconds, ap(fitted))

    trainer = Trainer("hog", threads=1)
    earlier = trainer.fit(Labels([dish], training.photos[: round(len(training.photos) / 1.1)])).model
    seconds, fitted = timed(trainer.fit, training, warm_start=earlier)
    yield row("Warm after 10% more labels, 1 thread", seconds, ap(fitted))
    if not options.train_ffld2:
        return
    try:
        seconds, found = ffld2.train(training, test, dish, options.stop_after)
    except subprocess.TimeoutExpired:
        yield row("FFLD2, 1 thread, stopped unfinished", options.stop_after, "")
    else:
        yield row("FFLD2, 1 thread", seconds, f"{score_detections(found, test, {dish: 0}).mean.ap50:.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dishes", nargs="*", default=["hamburger"])
    parser.add_argument("--positives", type=int, help="default: all")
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
                ["Dish", "Training", "Seconds", "Against cold", "Test AP"],
                rows(training, shrunk(test.photos, dish, folder), dish, options),
            )


if __name__ == "__main__":
    main()
