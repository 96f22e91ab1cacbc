"""HOG detection from decoded pixels to boxes, beside the NumPy reference and FFLD2."""

import subprocess
import sys
import tempfile
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np
from benchmarks import ffld2
from benchmarks.detector_tools import (
    THRESHOLD,
    best_time,
    cyclist,
    data,
    fresh_detection,
    in_new_process,
    instruction_set,
    ms,
    ratio,
    table,
    timed,
    voc_model,
)
from threadpoolctl import threadpool_limits

from partloop import Model, _core
from partloop.reference import detection, features

SEARCHES = {"Exact": True, "Default": False}


def paths(model, pixels):
    peer = ffld2.time_detection(pixels, 7)
    slow = min(timed(detection.detect, pixels, model.category("bicycle"), THRESHOLD)[0] for _ in range(2))
    cases = [
        ("Pyramid", partial(_core.pyramid, pixels), best_time(features.pyramid, pixels), peer.get("pyramid"))
    ]
    for name, exact in SEARCHES.items():
        detect = partial(model.detect, pixels, THRESHOLD, exact)
        cases.append((f"{name} detection", detect, slow, peer.get("detection")))
    for name, work, numpy, theirs in cases:
        with instruction_set("portable"):
            portable = best_time(work, threads=1)
        one, two = (best_time(work, threads=threads) for threads in (1, 2))
        times = map(ms, (numpy, theirs, portable, one, two))
        yield name, *times, ratio(numpy, one), ratio(theirs, one), f"{one / two:.2f}x"


def batches(model, pixels):
    photos = [pixels] * 16
    for name, exact in SEARCHES.items():
        many = partial(model.detect_many, photos, threshold=THRESHOLD, exact=exact)
        one, two = (best_time(lambda n, many=many: list(many(threads=n)), n) / len(photos) for n in (1, 2))
        yield name, ms(one), ms(two), f"{one / two:.2f}x"


def menu(count):
    """The three models in turn, each scaled a little so that no two categories are the same."""
    random = np.random.default_rng(0)

    def varied(component, factor):
        parts = [
            _core.Part(part.filter * factor, part.anchor_x, part.anchor_y, part.deformation)
            for part in component.parts
        ]
        return _core.Component(
            component.root * factor, parts, component.bias, component.prior, component.regression
        )

    originals = cycle([voc_model(name).category(name) for name in ("bicycle", "car", "person")])
    categories = []
    for index, old in zip(range(count), originals, strict=False):
        factor = random.uniform(0.999, 1.001)
        components = [varied(component, factor) for component in old.components]
        settings = old.threshold, old.interval, old.pad_x, old.pad_y, old.smallest
        categories.append(_core.Category(str(index), components, *settings))
    return Model(_core.Detector(categories))


def categories(pixels):
    for count in (1, 5, 20):
        detect = partial(menu(count).detect, pixels, THRESHOLD, threads=1)
        yield count, *(ms(best_time(detect, exact)) for exact in SEARCHES.values())


def first_calls(model):
    pixels = cyclist((640, 480))
    for name, exact in SEARCHES.items():
        first, later, before, after = in_new_process(fresh_detection, model, (640, 480), exact)
        detect = partial(model.detect, threshold=THRESHOLD, exact=exact, threads=1)
        detect(pixels)
        new_size = np.median([timed(detect, pixels[crop:, crop:])[0] for crop in range(1, 8)])
        yield name, ms(first), ms(new_size), ms(later), f"{after:.0f}", f"{after - before:.0f}"
    if peer := ffld2.time_detection(pixels, 3):
        yield "FFLD2", "", "", ms(peer["detection"]), f"{peer['memory']:.0f}", ""


def commands(model):
    photo, program = data("voc-release5/images/000084.png"), [sys.executable, "-m", "partloop"]
    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder, "bicycle.partloop")
        model.save(saved)
        for name, arguments in {
            "`partloop detect`, one photo": ["detect", saved, photo, "--threads", "1"],
            "the same with a `.mat` model": [
                "detect",
                data("voc-release5/models/bicycle_final.mat"),
                photo,
                "--threads",
                "1",
            ],
        }.items():
            yield name, ms(best_time(subprocess.check_output, [*program, *arguments]))


def main():
    model, pixels, fastest = voc_model(), cyclist(), _core.instruction_set()
    with threadpool_limits(1, "blas"):
        table(
            f"Milliseconds at 500x375: the bicycle model (54 filters), interval 10, threshold {THRESHOLD}.",
            [
                "Path",
                "NumPy",
                "FFLD2",
                "portable",
                fastest,
                "2 threads",
                "Against NumPy",
                "Against FFLD2",
                "2 against 1",
            ],
            paths(model, pixels),
        )
    table(
        "Milliseconds a photo in a batch of 16.",
        ["Search", "1 thread", "2 threads", "2 against 1"],
        batches(model, pixels),
    )
    table(
        "Milliseconds for several categories at once, on one thread.",
        ["Categories", *SEARCHES],
        categories(pixels),
    )
    table(
        "Milliseconds and megabytes at 640x480. The peak is the whole process's, Python included.",
        ["Search", "First call", "First at a new size", "Later calls", "Peak MB", "MB added by detecting"],
        first_calls(model),
    )
    table("The command line, from start to exit.", ["Command", "ms"], commands(model))


if __name__ == "__main__":
    main()
