"""Mean field's speed on one thread: the default against the paper's update and against NumPy."""

import argparse
import time
import timeit

import numpy as np
from benchmarks.datasets import DATA
from threadpoolctl import threadpool_limits

from partloop import _context, context
from partloop.backbone import FeatureCache, open_backbone
from partloop.context.pairwise import Pairwise, one_hot
from partloop.context.training import DEFAULT, PAPER
from partloop.formats import read_labels
from partloop.reference import mean_field

REGIONS = 30


def microseconds(work, seconds):
    once = timeit.timeit(work, number=1)
    return 1e6 * np.median(timeit.repeat(work, number=1, repeat=max(3, int(seconds / once))))


def arguments(recipe, classes):
    random = np.random.default_rng(0)
    corners = random.uniform(0, 0.6, (REGIONS, 2))
    boxes = np.hstack([corners, corners + random.uniform(0.05, 0.4, (REGIONS, 2))]).astype(np.float32)
    weights = Pairwise(one_hot(classes), recipe.factored, recipe.width, random).weights()
    return weights, boxes, random.standard_normal((REGIONS, classes), np.float32)


def kernel(recipe, classes, samples=0):
    """The Gumbel noise is drawn beforehand, which favours the paper's update."""
    weights, boxes, unary = arguments(recipe, classes)
    shape = (REGIONS, recipe.iterations, samples, classes)
    noise = np.random.default_rng(1).gumbel(size=shape).astype(np.float32) if samples else None
    starts = np.array([0, REGIONS], np.int32)
    return lambda: _context.Problem(
        recipe.factored, weights, recipe.iterations, starts, boxes, unary, noise
    ).infer()


def print_inference(seconds):
    given = arguments(DEFAULT, 100)
    rows = {
        "Default, 100 classes": kernel(DEFAULT, 100),
        "Default, 1,000 classes": kernel(DEFAULT, 1000),
        "Default in NumPy, 100 classes": lambda: mean_field.factored(*given, DEFAULT.iterations),
        "Paper, 10 samples, 100 classes": kernel(PAPER, 100, samples=10),
        "Paper, full sum, 100 classes": kernel(PAPER, 100),
    }
    times = [microseconds(work, seconds) for work in rows.values()]
    print(f"| Inference on {REGIONS} regions | µs | Times the default |\n|---|---|---|")
    for name, taken in zip(rows, times, strict=True):
        print(f"| {name} | {taken:,.0f} | {taken / times[0]:.1f} |")


def print_training(scenes):
    cache = FeatureCache(open_backbone(threads=1))
    for _ in cache.stream(photo.path for photo in read_labels(scenes).photos):
        pass
    start = time.perf_counter()
    context.train(read_labels(scenes), cache=cache)
    print("\n| Training on the scenes, features cached | Seconds |\n|---|---|")
    print(f"| Labels, pooling, validation, the baseline and the model | {time.perf_counter() - start:.0f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=1, help="for each row")
    parser.add_argument("--no-training", action="store_true", help="its first run fills the feature cache")
    options = parser.parse_args()
    scenes = DATA / "scenes/train.json"
    with threadpool_limits(1):
        print_inference(options.seconds)
        if scenes.exists() and not options.no_training:
            print_training(scenes)
