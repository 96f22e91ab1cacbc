"""The paper's table on the scenes, with the default beside it. All of it takes about an hour."""

import argparse
from dataclasses import replace
from functools import cache

import numpy as np
from benchmarks.datasets import DATA

from partloop.backbone import DEFAULT_PATCHES, FeatureCache, open_backbone
from partloop.context.model import blend, pooling_of
from partloop.context.regions import regions_of
from partloop.context.training import DEFAULT, PAPER, class_vectors, context_weight, fit
from partloop.formats import read_labels

ROWS = {
    "one-hot": ("one-hot", None),
    "word2vec": ("words", DATA / "words/coco80_word2vec.txt"),
    "encoder": ("words", None),
}


@cache
def labels(split):
    return read_labels(DATA / f"scenes/{split}.json")


@cache
def regions(split, form, first=None):
    """As f sees them without context, and with it."""
    class_of = {name: index for index, name in enumerate(labels("train").categories)}
    features = FeatureCache(open_backbone(threads=1))
    poolings = [pooling_of(form == "paper", in_context) for in_context in (False, True)]
    some = replace(labels(split), photos=labels(split).photos[:first])
    return regions_of(some, class_of, features, DEFAULT_PATCHES, poolings)


def by_photo(some):
    return np.split(some.classes, some.starts[1:-1])


def with_unseen_company(training, test, classes):
    """Which test regions share their photo with a class that theirs never met in training."""
    met = np.eye(classes, dtype=bool)
    for present in by_photo(training):
        met[np.ix_(present, present)] = True
    return np.concatenate([~met[np.ix_(present, present)].all(axis=1) for present in by_photo(test)])


def run(form, photos, vectors, seed, within):
    """The weight; then the accuracy without context, with all of it and as validated, and on unseen pairs."""
    everything, classes = regions("train", form, within), len(vectors)
    order = np.random.default_rng(seed).permutation(everything[0].photos)
    apart, training = (some.take(order[:photos]) for some in everything)
    tests = [some.take(order[photos:]) for some in everything] if within else regions("test", form)
    recipe = PAPER if form == "paper" else DEFAULT
    without = fit(apart, classes, None, recipe, seed).scores(tests[0])
    in_context = fit(training, classes, vectors, recipe, seed).scores(tests[1])
    weight = 1 if form == "paper" else context_weight(training, apart, vectors, seed)
    right = [blend(without, in_context, one).argmax(axis=1) == tests[0].classes for one in (0, 1, weight)]
    unseen = with_unseen_company(training, tests[0], classes)
    return weight, *(one.mean() for one in right), right[0][unseen].mean(), right[2][unseen].mean()


def print_row(form, photos, row, seeds, within):
    vectors = class_vectors(labels("train").categories, *ROWS[row])
    results = np.array([run(form, photos, vectors, seed, within) for seed in range(seeds)])
    weights = ", ".join(f"{weight:g}" for weight in results[:, 0])
    gains = ", ".join(f"{gain:+.3f}" for gain in results[:, 3] - results[:, 1])
    means = " | ".join(f"{mean:.4f}" for mean in results.mean(axis=0)[1:])
    print(f"| {form} | {photos} | {row} | {means} | {weights} | {gains} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--forms", nargs="+", choices=["default", "paper"], default=["default", "paper"])
    parser.add_argument("--photos", nargs="+", type=int, default=[4948, 500, 70])
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument(
        "--within",
        type=int,
        metavar="N",
        help="score on the rest of the first N training photos, not on test",
    )
    options = parser.parse_args()
    print(
        "| Form | Photos | Pairwise | No context | Full context | Validated | Unseen pairs, no context "
        "| Unseen pairs, validated | Weights | Gains |"
    )
    print("|---" * 10 + "|")
    for form in options.forms:
        for photos in options.photos:
            for row in options.rows:
                print_row(form, photos, row, options.seeds, options.within)
