"""How HOG detection grows with pixels, and HOG training with photos, on one thread."""

import argparse

from benchmarks.detector_tools import (
    data,
    fresh_detection,
    in_new_process,
    megabytes,
    ms,
    table,
    timed,
    voc_model,
)

import partloop
from partloop.data.labels import Labels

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
        f'Training "{CATEGORY}" on the first photos of the scenes (256x256).',
        ["Photos", "Boxes", "Seconds", "ms a photo", "Peak MB"],
        trainings(options.photos),
    )


if __name__ == "__main__":
    main()
