"""What each part of the loop adds, on the dishes' search results alone.

Each seed draws other photos for its project, and scores the last model on some of the rest. The differences
from the first set-up are paired by seed, and given with their standard errors.
"""

import argparse
import logging
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import numpy as np
from benchmarks.loop import DISHES, SETTINGS, label_errors, watching_training, without_teaching

import partloop
from partloop.backbone import DEFAULT_PATCHES
from partloop.data.labels import Labels
from partloop.labelling.patch_classifier import PatchClassifier
from partloop.labelling.priors import Priors
from partloop.loop.run.labels import LabelMerger

SCORED = 240
COLUMNS = ("F", "AP50", "AP", "Right boxes", "Wrong boxes", "Missed boxes", "False negatives")
CHANGES = {
    "default": {},
    "majority": {"consensus": "majority"},
    "three-answers": {"answers_per_photo": 3},
    "all-negatives": {"negatives": "all"},
    "random": {"strategy": "random"},
}
# What no setting turns off.
REMOVALS = {
    "no-priors": lambda: patch.object(Priors, "of_questions", lambda *_: {}),
    "no-patches": lambda: patch.object(PatchClassifier, "scores", lambda *_: {}),
    "no-votes": lambda: patch.object(LabelMerger, "votes", lambda *_: {}),
    "no-teaching": without_teaching,
}


def draw_photos(folder, truth, count, seed):
    """Copies `count` of each keyword's results to `folder`, and returns the labels of some others."""
    random, others = np.random.default_rng(seed), []
    for results in sorted((DISHES / "search").iterdir()):
        (folder / results.name).mkdir(parents=True)
        photos = random.permutation(sorted(results.iterdir()))
        for photo in photos[:count]:
            shutil.copy(photo, folder / results.name)
        others += [truth[f"search/{results.name}/{photo.name}"] for photo in photos[count:][: SCORED // 4]]
    return Labels(SETTINGS["categories"], others)


def measure(names, seed, options, truth, folder):
    """A row of `COLUMNS` for each set-up."""
    scored = draw_photos(folder / "search", truth, 20 * options.rounds, seed)
    settings = SETTINGS | {"source": f"folder:{folder / 'search'}", "test": None, "seed": seed}
    settings["features"] = options.features
    rows, trainings = [], {}
    for name in names:
        with ExitStack() as stack:
            trained_on = stack.enter_context(watching_training(trainings))
            # The lowest resolution, at which many seeds are affordable.
            stack.enter_context(patch("partloop.loop.train.choose_patches", return_value=DEFAULT_PATCHES))
            if name in REMOVALS:
                stack.enter_context(REMOVALS[name]())
            project = partloop.Project.create(folder / name, **settings | CHANGES.get(name, {}))
            stack.enter_context(project).run(options.rounds, threads=options.threads)
        mean = partloop.evaluate(project.model_path, scored, threads=options.threads).mean
        rows.append([mean.f, mean.ap50, mean.ap, *label_errors(trained_on[-1], truth)])
        logging.warning("%s, seed %d: %s", name, seed, " ".join(f"{value:.3f}" for value in rows[-1]))
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("setups", nargs="*", metavar="SETUP", help=", ".join([*CHANGES, *REMOVALS]))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1])
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--features", default="fast")
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    names = options.setups or ["default", "majority"]
    if unknown := set(names) - {*CHANGES, *REMOVALS}:
        parser.error(f"no set-up {', '.join(sorted(unknown))}")
    truth = {photo.name: photo for photo in partloop.read_labels(DISHES / "search.json").photos}
    results = []
    for seed in options.seeds:
        with tempfile.TemporaryDirectory() as folder:
            results.append(measure(names, seed, options, truth, Path(folder)))
    results = np.array(results)
    print("| Set-up |", " | ".join(COLUMNS), "| F, less the first row's |\n|---|" + "---:|" * 8)
    for name, rows in zip(names, results.swapaxes(0, 1), strict=True):
        mean, gains = rows.mean(axis=0), rows[:, 0] - results[:, 0, 0]
        cells = [*(f"{score:.3f}" for score in mean[:3]), *(f"{count:.1f}" for count in mean[3:])]
        error = gains.std() / max(len(gains) - 1, 1) ** 0.5
        print(f"| {name} |", " | ".join(cells), f"| {gains.mean():+.3f} ± {error:.3f} |")


if __name__ == "__main__":
    main()
