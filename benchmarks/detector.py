"""HOG detection from decoded pixels to boxes, beside the NumPy reference and FFLD2."""

import subprocess
import sys
import tempfile
from functools import partial
from itertools import cycle, product
from pathlib import Path

import numpy as np
from benchmarks import ffld2
from benchmarks.detector_tools import (
    THRESHOLD,
    best_time,
    cpu_time,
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
    """NumPy and FFLD2 both score every window, so only the exact search is compared like for like."""

    def least(work, repeats=20):
        return min(cpu_time(work)[0] for _ in range(repeats))

    peer = ffld2.time_detection(pixels, 7)
    exact, default = (partial(model.detect, pixels, THRESHOLD, each, threads=1) for each in SEARCHES.values())
    reference = partial(detection.detect, pixels, model.category("bicycle"), THRESHOLD)
    pyramid = partial(_core.pyramid, pixels, threads=1)
    for name, work, numpy, theirs in [
        ("Pyramid", pyramid, least(partial(features.pyramid, pixels), 2), peer.get("pyramid")),
        ("Exact detection", exact, least(reference, 2), peer.get("detection")),
        ("Default detection, which skips windows", default, None, peer.get("detection")),
    ]:
        with instruction_set("portable"):
            portable = least(work, 5)
        ours = least(work)
        yield name, *map(ms, (numpy, theirs, portable, ours)), ratio(numpy, ours), ratio(theirs, ours)


def two_threads(model, pixels):
    def one_photo(exact, threads):
        return best_time(model.detect, pixels, THRESHOLD, exact, threads=threads)

    def batch(exact, threads):
        many = partial(model.detect_many, [pixels] * 16, threshold=THRESHOLD, exact=exact, threads=threads)
        return best_time(lambda: list(many())) / 16

    for (name, exact), (work, seconds) in product(SEARCHES.items(), [("one", one_photo), ("16", batch)]):
        one, two = seconds(exact, 1), seconds(exact, 2)
        yield name, work, ms(one), ms(two), f"{one / two:.2f}x"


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
            f"CPU ms at 500x375: the bicycle model (54 filters), interval 10, threshold {THRESHOLD}.",
            ["Path", "NumPy", "FFLD2", "portable", fastest, "Against NumPy", "Against FFLD2"],
            paths(model, pixels),
        )
    table(
        "Milliseconds a photo.",
        ["Search", "Photos", "1 thread", "2 threads", "2 against 1"],
        two_threads(model, pixels),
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
