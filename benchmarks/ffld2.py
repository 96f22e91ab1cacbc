"""Runs FFLD2 (Dubout and Fleuret) for comparison. It is AGPL, so it is a separate program that you supply.

Build it at -O3 with AVX2, FMA and single-precision FFTW, on one thread, with a `main` that answers two calls.
Photos are binary PPM files. Times are in CPU seconds, and leave out decoding, FFT planning and, for
detection, the transforms of the filters.

PROGRAM time PHOTO REPEATS
    Detects with a 54-filter model at interval 10, padding 6 and threshold -0.5, once to warm up and then
    REPEATS times. Prints the best times and the peak megabytes: `pyramid T`, `detection T` and `memory M`.

PROGRAM train TRAINING TEST
    Each line of TRAINING is a photo's path, then x1 y1 x2 y2 for each box. Trains with FFLD2's defaults,
    mining only the photos with no box, and prints `training T`. Then, for the photo on each line of TEST,
    prints `box PATH SCORE X1 Y1 X2 Y2` for each detection, best first.
"""

import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from partloop.detector import Detections
from partloop.photos import read_photo

VARIABLE = "PARTLOOP_FFLD2"
PROGRAM = os.environ.get(VARIABLE)


def _run(*arguments, timeout=None):
    output = subprocess.check_output([PROGRAM, *map(str, arguments)], text=True, timeout=timeout)
    return [line.split() for line in output.splitlines()]


def time_detection(pixels, repeats):
    """The figures of `PROGRAM time` by name; none if no program was given."""
    if not PROGRAM:
        return {}
    with tempfile.NamedTemporaryFile(suffix=".ppm") as file:
        Image.fromarray(pixels).save(file.name)
        return {name: float(value) for name, value in _run("time", file.name, repeats)}


def train(training, test, category, timeout=None):
    """The seconds that training took, and the detections in the test photos by name."""
    with tempfile.TemporaryDirectory() as folder:
        names, lists = {}, [Path(folder, "training"), Path(folder, "test")]
        for labels, listing in zip((training, test), lists, strict=True):
            with listing.open("w") as file:
                for photo in labels.photos:
                    path = f"{folder}/{len(names)}.ppm"
                    names[path] = photo.name
                    Image.fromarray(read_photo(photo.path)).save(path)
                    boxes = photo.objects(category) if labels is training else []
                    print(path, *(round(edge) for item in boxes for edge in item.box), file=file)
        (_, seconds), *lines = _run("train", *lists, timeout=timeout)
    rows = {}
    for _, path, *numbers in lines:
        rows.setdefault(names[path], []).append(numbers)
    tables = {name: np.array(numbers, np.float32) for name, numbers in rows.items()}
    return float(seconds), {
        name: Detections(table[:, 1:], table[:, 0], [category] * len(table), np.full(len(table), np.nan))
        for name, table in tables.items()
    }
