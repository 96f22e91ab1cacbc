"""Scores on the test files, and the CPU time of training, with the default settings."""

import argparse
import time
from pathlib import Path

from benchmarks.detector_tools import SETS, data, table

import partloop

KINDS = ("fast", "deep", "hog")


def rows(kinds, sets, keep):
    for kind in kinds:
        for name in sets:
            taught = name == "taught"
            training, test = map(data, SETS["few" if taught else name])
            start = time.process_time()
            model = partloop.train(
                training, kind, unlabelled=data("dishes/search") if taught else None, threads=1
            )
            seconds = time.process_time() - start
            if keep:
                model.save(keep / f"{name}-{kind}.partloop")
            scores = partloop.evaluate(model, test).mean
            figures = (scores.ap, scores.ap50, scores.ap75, scores.precision, scores.recall, scores.f)
            yield kind, name, model.patches or "", f"{seconds:.0f}", *(f"{value:.3f}" for value in figures)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--features", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument(
        "--sets",
        nargs="+",
        choices=[*SETS, "taught"],
        default=list(SETS),
        help="taught: few, with the other search photos as unlabelled ones",
    )
    parser.add_argument("--keep", type=Path, help="a folder for the models")
    options = parser.parse_args()
    table(
        "Training on one thread. Deep features that are in the cache take no time.",
        ["Features", "Set", "Patches", "CPU seconds", "AP", "AP50", "AP75", "Precision", "Recall", "F"],
        rows(options.features, options.sets, options.keep),
    )


if __name__ == "__main__":
    main()
