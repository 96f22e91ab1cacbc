"""What the detector's topics share: their data, clocks and tables."""

import multiprocessing
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from benchmarks.datasets import DATA
from PIL import Image

import partloop
from partloop import _core

THRESHOLD = -0.5
# The training and the test labels.
SETS = {
    "few": ("dishes/few.json", "dishes/test.json"),
    "dishes": ("dishes/search.json", "dishes/test.json"),
    "kangaroos": ("kangaroos/train.json", "kangaroos/test.json"),
    "cells": ("cells/train.json", "cells/test.json"),
}


def data(name):
    if not (DATA / name).exists():
        sys.exit(f"{DATA / name} is absent; set PARTLOOP_DATA to the folder of the data sets")
    return DATA / name


def voc_model(name="bicycle"):
    return partloop.load(data(f"voc-release5/models/{name}_final.mat"))


def cyclist(size=(500, 375)):
    return np.asarray(Image.open(data("voc-release5/images/000084.png")).convert("RGB").resize(size))


def dishes():
    """The training labels and the test labels."""
    return (partloop.read_labels(data(f"dishes/{part}.json")) for part in ("search", "test"))


def timed(function, *arguments, **options):
    """The seconds that one call takes, and its result."""
    start = time.perf_counter()
    result = function(*arguments, **options)
    return time.perf_counter() - start, result


def best_time(function, *arguments, **options):
    """The shortest of at least three calls, repeated for half a second."""
    times = []
    while len(times) < 3 or sum(times) < 0.5:
        times.append(timed(function, *arguments, **options)[0])
    return min(times)


def cpu_time(function, *arguments, **options):
    """The CPU seconds that one call takes, and its result. Other processes hardly change them."""
    start = time.process_time()
    result = function(*arguments, **options)
    return time.process_time() - start, result


@contextmanager
def instruction_set(name):
    before = _core.instruction_set()
    _core.use_instruction_set(name)
    yield
    _core.use_instruction_set(before)


def megabytes(kind="VmHWM"):
    """This process's peak memory or, with "VmRSS", its present memory."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(kind)) / 1024


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def fresh_detection(model, size, exact):
    """For a new process: the seconds of a first and of a later call, the MB before, and the peak MB."""
    pixels = cyclist(size)
    before = megabytes("VmRSS")
    first, *later = (timed(model.detect, pixels, THRESHOLD, exact, threads=1)[0] for _ in range(3))
    return first, min(later), before, megabytes()


def ms(seconds):
    return (
        "" if seconds is None else f"{1000 * seconds:,.{2 if seconds < 0.01 else 1 if seconds < 1 else 0}f}"
    )


def ratio(slower, faster):
    return "" if slower is None else f"{slower / faster:.1f}x"


def table(title, header, rows):
    """Prints each row as soon as it is ready."""
    print(f"{title}\n\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print()
