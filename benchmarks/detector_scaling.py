"""How HOG detection grows with pixels, and HOG training with photos and with boxes, on one thread."""

import argparse
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
from benchmarks.detector_tools import (
    cpu_time,
    data,
    fresh_detection,
    in_new_process,
    megabytes,
    ms,
    table,
    timed,
    voc_model,
)
from PIL import Image, ImageDraw

import partloop
from partloop.data.labels import Annotation, LabelledPhoto, Labels

SIZES = [(160, 120), (320, 240), (640, 480), (1280, 960), (2000, 1500), (4000, 3000)]
CATEGORY = "dining table"


def sizes():
    model = voc_model()
    for width, height in SIZES:
        row = [f"{width}x{height}"]
        for exact in (True, False):
            _, seconds, before, after = in_new_process(fresh_detection, model, (width, height), exact)
            row += [ms(seconds), ms(seconds * 1e6 / (width * height)), f"{after - before:,.0f}"]
        yield row


def fresh_training(labels):
    return timed(partloop.train, labels, "hog", categories=[CATEGORY], threads=1)[0], megabytes()


def trainings(counts):
    labels = partloop.read_labels(data("scenes/train.json"))
    for count in counts:
        photos = labels.photos[:count]
        seconds, peak = in_new_process(fresh_training, Labels(labels.categories, photos))
        boxes = sum(len(photo.objects(CATEGORY)) for photo in photos)
        yield f"{count:,}", boxes, f"{seconds:.1f}", ms(seconds / count), f"{peak:,.0f}"


def crowd(folder, side, count):
    """`count` photos, each with a grid of side x side rings of 44 pixels."""
    photos = []
    for index in range(count):
        random = np.random.default_rng(index)
        image = Image.fromarray(random.integers(150, 170, (56 * side, 56 * side, 3), np.uint8))
        corners = 56 * np.array(list(product(range(side), repeat=2))) + random.integers(12, size=(side**2, 2))
        boxes = [(x, y, x + 44, y + 44) for x, y in corners.tolist()]
        for box in boxes:
            ImageDraw.Draw(image).ellipse(box, outline="darkred", width=4)
        image.save(path := Path(folder, f"{index}.png"), compress_level=1)
        photos.append(LabelledPhoto(path.name, path, *image.size, [Annotation("ring", box) for box in boxes]))
    return Labels(["ring"], photos)


def crowds(photos=2):
    for side in (8, 24):
        with tempfile.TemporaryDirectory() as folder:
            seconds, _ = cpu_time(partloop.train, crowd(folder, side, photos), "hog", threads=1)
        yield f"{side**2:,}", f"{seconds:.1f}", ms(seconds / photos / side**2)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=int, nargs="+", default=[300, 1000, 3000])
    options = parser.parse_args()
    columns = [
        f"{search}: {unit}" for search in ("Exact", "Default") for unit in ("ms", "ms a megapixel", "MB")
    ]
    table(
        "Detection with the bicycle model. MB is what detecting adds to the peak.",
        ["Photo", *columns],
        sizes(),
    )
    table(
        "Training on two drawn photos full of rings.", ["Boxes a photo", "CPU seconds", "ms a box"], crowds()
    )
    table(
        f'Training "{CATEGORY}" on the first photos of the scenes (256x256).',
        ["Photos", "Boxes", "Seconds", "ms a photo", "Peak MB"],
        trainings(options.photos),
    )


if __name__ == "__main__":
    main()
