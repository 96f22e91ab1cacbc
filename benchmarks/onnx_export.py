"""The exported ONNX file beside partloop itself: agreement, size and time, on the same pixels."""

import argparse
import time
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
from benchmarks.detector_tools import SETS, data, ms, table
from benchmarks.fast import model_of
from PIL import Image

import partloop
from partloop import _core
from partloop.photos import read_photo

SIZES = [(160, 120), (1920, 1080), (4000, 3000)]
HEADER = ["Photos", "Detections", "Agree", "partloop, ms", "ONNX, ms", "Ratio"]


def open_exported(content):
    """Runs the file as a user would: with ONNX Runtime's defaults, but on one thread."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    return lambda pixels: session.run(["boxes", "probabilities", "class_ids"], {"pixels": pixels})


def agreement(found, exported, min_iou=0.95, tolerance=0.02):
    """The number of matched pairs, and that number plus the unmatched detections of both sides."""
    boxes, probabilities, class_ids = exported
    free = np.ones(len(boxes), bool)
    for box, probability, class_id in zip(found.boxes, found.probabilities, found.class_ids, strict=True):
        shared = (np.minimum(boxes[:, 2:], box[2:]) - np.maximum(boxes[:, :2], box[:2])).clip(0).prod(axis=1)
        ious = shared / ((boxes[:, 2:] - boxes[:, :2]).prod(axis=1) + (box[2:] - box[:2]).prod() - shared)
        close = (ious >= min_iou) & (class_ids == class_id) & (abs(probabilities - probability) <= tolerance)
        free[np.flatnonzero(free & close)[:1]] = False
    return np.array([(~free).sum(), len(found) + free.sum()])


def compare(model, exported, photos):
    """The two take turns on each photo, after one call to warm up. Times are CPU times."""
    functions = [partial(model.detect, threads=1), exported]
    counts, times = np.zeros(2, int), []
    for pixels in photos:
        results = []
        for function in functions:
            if len(times) < len(functions):
                function(pixels)
            start = time.thread_time()
            results.append(function(pixels))
            times.append(time.thread_time() - start)
        counts += agreement(*results)
    own, other = np.reshape(times, (-1, 2)).mean(axis=0)
    share = f"{counts[0] / counts[1]:.1%}" if counts[1] else ""
    return len(times) // 2, counts[1], share, ms(own), ms(other), f"{other / own:.2f}"


def pixels_of(name, most):
    photos = partloop.read_labels(data(SETS[name][1])).photos
    return (read_photo(photo.path) for photo in photos[:: -(-len(photos) // (most or len(photos)))])


def by_set(models, most):
    for (name, features), model in models.items():
        content = model.to_onnx()
        row = compare(model, open_exported(content), pixels_of(name, most))
        yield features, name, f"{len(content) / 1e6:.1f}", *row


def by_size(name, model):
    exported = open_exported(model.to_onnx())
    for size in SIZES:
        photos = (np.asarray(Image.fromarray(pixels).resize(size)) for pixels in pixels_of(name, 4))
        views = len(model.core.views(*size, _core.DetectOptions()))
        yield f"{size[0]}x{size[1]}", views, *compare(model, exported, photos)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--features", nargs="+", choices=["fast", "deep"], default=["fast", "deep"])
    parser.add_argument("--models", type=Path, help="the folder of detector_accuracy --keep")
    parser.add_argument("--photos", type=int, help="at most so many of each test set, evenly spaced")
    options = parser.parse_args()
    pairs = [(name, features) for features in options.features for name in options.sets]
    models = {pair: model_of(*pair, options.models) for pair in pairs}
    table("The test sets, on one thread.", ["Features", "Set", "MB", *HEADER], by_set(models, options.photos))
    if (first := (options.sets[0], "fast")) in models:
        title = f"Test photos at other sizes, with the fast model of {first[0]}."
        table(title, ["Size", "Views", *HEADER], by_size(first[0], models[first]))


if __name__ == "__main__":
    main()
