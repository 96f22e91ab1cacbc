"""AP and F on the test dishes, after training on the true boxes of the search photos."""

import argparse
from pathlib import PurePath

import numpy as np
from benchmarks.detector_tools import dishes, table, timed

import partloop
from partloop.data.labels import Labels

PHOTOS_A_KEYWORD, DRAWS = 20, 3
KINDS = ("fast", "deep", "hog")
SCORES = {"Precision": "precision", "Recall": "recall", "F": "f", "AP": "ap", "AP50": "ap50", "AP75": "ap75"}


def sample(search, seed):
    by_keyword = {}
    for photo in np.random.default_rng(seed).permutation(search.photos):
        by_keyword.setdefault(PurePath(photo.name).parent, []).append(photo)
    return Labels(
        search.categories, [photo for some in by_keyword.values() for photo in some[:PHOTOS_A_KEYWORD]]
    )


def rows(kinds, search, test):
    def cells(evaluations):
        # A dish that could not be trained scores 0.
        scores = [[each.categories.get(dish) for dish in search.categories] for each in evaluations]
        values = [[[getattr(dish, name, 0) for name in SCORES.values()] for dish in each] for each in scores]
        by_dish = np.mean(values, axis=0)
        paper = np.mean([[dish.paper.f if dish else 0 for dish in each] for each in scores])
        return [f"{value:.3f}" for value in (*by_dish.mean(axis=0), paper, *by_dish[:, 2])]

    for kind in kinds:
        seconds, model = timed(partloop.train, search, kind)
        yield kind, f"all, trained in {seconds:.0f} s", *cells([partloop.evaluate(model, test)])
        yield kind, "all, exact search", *cells([partloop.evaluate(model, test, exact=True)])
        models = (partloop.train(sample(search, seed), kind) for seed in range(DRAWS))
        few = cells([partloop.evaluate(each, test) for each in models])
        yield kind, f"{PHOTOS_A_KEYWORD} a keyword, mean of {DRAWS} draws", *few


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--features", nargs="+", choices=KINDS, default=KINDS)
    kinds = parser.parse_args().features
    search, test = dishes()
    table(
        "Means over the dishes, and each dish's F. Every box above the model's own threshold counts.",
        ["Features", "Training photos", *SCORES, "Paper's F", *search.categories],
        rows(kinds, search, test),
    )


if __name__ == "__main__":
    main()
