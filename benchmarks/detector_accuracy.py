"""AP and F on the test dishes, after training on the true boxes of the search photos."""

import argparse
from pathlib import PurePath

import numpy as np
from benchmarks.detector_tools import dishes, table, timed

import partloop
from partloop.data.labels import Labels

PHOTOS_A_KEYWORD, DRAWS = 20, 3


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
        means = np.mean(
            [[(dish.ap50, dish.f) if dish else (0, 0) for dish in each] for each in scores], axis=0
        )
        return [f"{ap:.3f} / {f:.3f}" for ap, f in [*means, means.mean(axis=0)]]

    for kind in kinds:
        seconds, model = timed(partloop.train, search, kind)
        yield kind, f"all, trained in {seconds:.0f} s", *cells([partloop.evaluate(model, test)])
        yield kind, "all, exact search", *cells([partloop.evaluate(model, test, exact=True)])
        models = (partloop.train(sample(search, seed), kind) for seed in range(DRAWS))
        few = cells([partloop.evaluate(each, test) for each in models])
        yield kind, f"{PHOTOS_A_KEYWORD} a keyword, mean of {DRAWS} draws", *few


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--features", nargs="+", choices=["deep", "hog"], default=["deep", "hog"])
    kinds = parser.parse_args().features
    search, test = dishes()
    table(
        "AP at IoU 0.5 / F at the model's own threshold, on all threads.",
        ["Features", "Training photos", *search.categories, "Mean"],
        rows(kinds, search, test),
    )


if __name__ == "__main__":
    main()
