"""The paper's table on the scenes, with the default beside it. All of it takes about half an hour."""

import argparse
from functools import cache

import numpy as np
from benchmarks.datasets import DATA

from partloop.backbone import DEFAULT_PATCHES, FeatureCache, open_backbone
from partloop.context.model import pooling_of
from partloop.context.regions import regions_of
from partloop.context.training import DEFAULT, PAPER, class_vectors, fit
from partloop.formats import read_labels

ROWS = {
    "none": ("none", None),
    "one-hot": ("one-hot", None),
    "word2vec": ("words", DATA / "words/coco80_word2vec.txt"),
    "encoder": ("words", None),
}


@cache
def labels(split):
    return read_labels(DATA / f"scenes/{split}.json")


@cache
def regions(split, form):
    """As f sees them without context, and with it."""
    class_of = {name: index for index, name in enumerate(labels("train").categories)}
    features = FeatureCache(open_backbone(threads=1))
    poolings = [pooling_of(form == "paper", in_context) for in_context in (False, True)]
    return regions_of(labels(split), class_of, features, DEFAULT_PATCHES, poolings)


def by_photo(some):
    return np.split(some.classes, some.starts[1:-1])


def with_unseen_company(training, test, classes):
    """Which test regions share their photo with a class that theirs never met in training."""
    met = np.eye(classes, dtype=bool)
    for present in by_photo(training):
        met[np.ix_(present, present)] = True
    return np.concatenate([~met[np.ix_(present, present)].all(axis=1) for present in by_photo(test)])


def print_row(form, photos, row, seeds):
    names = labels("train").categories
    everything, test = (regions(split, form)[row != "none"] for split in ("train", "test"))
    vectors, results = class_vectors(names, *ROWS[row]), []
    for seed in range(seeds):
        training = everything.take(np.random.default_rng(seed).permutation(everything.photos)[:photos])
        network = fit(training, len(names), vectors, PAPER if form == "paper" else DEFAULT, seed)
        right = network.scores(test).argmax(axis=1) == test.classes
        unseen = with_unseen_company(training, test, len(names))
        results.append((right.mean(), right[unseen].mean(), unseen.sum()))
    accuracy, on_unseen, count = np.mean(results, axis=0)
    each = ", ".join(f"{result[0]:.4f}" for result in results)
    print(
        f"| {form} | {training.photos} | {row} | {accuracy:.4f} | {each} | {on_unseen:.4f} | {count:.0f} |",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--forms", nargs="+", choices=["default", "paper"], default=["default", "paper"])
    parser.add_argument("--photos", nargs="+", type=int, default=[5000, 500])
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    print("| Form | Photos | Pairwise | Accuracy | By seed | In unseen pairs | Such regions |")
    print("|---|---|---|---|---|---|---|")
    for form in options.forms:
        for photos in options.photos:
            for row in options.rows:
                print_row(form, photos, row, options.seeds)
