"""The loop on the dishes: F on test.json after each round, and its training labels against search.json.

Every run takes 20 photos a category in each round. With no arguments it is a short trial;
docs/benchmarks/loop.md gives the full commands. The recorded answers come from a simulated crowd.
"""

import argparse
import logging
import tempfile
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
from benchmarks.datasets import DATA

from partloop import Project
from partloop.data.boxes import iou_matrix
from partloop.formats import read_labels
from partloop.loop.run import training

DISHES = DATA / "dishes"
SETTINGS = {
    "categories": ["pizza", "hamburger", "fries", "sushi"],
    "source": f"folder:{DISHES / 'search'}",
    "crowd": f"replay:{DISHES / 'answers.csv'}",
    "test": DISHES / "test.json",
    "first": 20,
    "candidates": 20,
    "max_answers": 200,
}
PAPER = {"preset": "paper", "max_answers": None}
SIMULATED = {"crowd": f"simulated:{DISHES / 'search.json'}", "questions": "one-category"}
SETUPS = {
    "default": {},
    "paper-deep": PAPER | {"features": "deep"},
    "paper-deep-experts": PAPER | {"features": "deep", "min_tasks": 10},
    "paper": PAPER,
    "no-teaching": {},
    "deep": {"features": "deep"},
    "hog": {"features": "hog"},
    "careless-40": SIMULATED | {"simulation": {"careless": 0.4}},
    "one-perfect": SIMULATED | {"simulation": {"workers": 1, "careless": 0, "mistakes": 0}},
}


@contextmanager
def watching_training(done):
    """Gives a list that gets the labels of each training. One that is in `done` is not repeated."""
    trained_on, train = [], training.train

    def watched(trainer, labels, categories, earlier, test, unscored, taught):
        trained_on.append(labels)
        key = (
            repr([replace(photo, path=None) for photo in labels.photos]),
            earlier and earlier.core.to_bytes(),
            len(taught),
        )
        if key not in done:
            done[key] = train(trainer, labels, categories, earlier, test, unscored, taught)
        return done[key]

    with patch.object(training, "train", watched), patch("partloop.loop.run.rounds.refresh_report"):
        yield trained_on


def without_teaching():
    return patch.object(training.Retrainer, "_taught", lambda *_: ())


def label_errors(labels, truth):
    """Right boxes, wrong boxes, true boxes missed in positives, and positives taken for negatives."""
    counts = np.zeros(4)
    for photo in labels.photos:
        for category in photo.checked:
            ours = [found.box for found in photo.objects(category) if not found.ignore]
            true = [found.box for found in truth[f"search/{photo.name}"].objects(category)]
            hits = iou_matrix(ours, true) >= 0.5
            right = hits.any(axis=1).sum()
            counts += (
                (right, len(ours) - right, len(true) - hits.any(axis=0).sum(), 0)
                if ours
                else (0, 0, 0, bool(true))
            )
    return counts


def play(name, seed, options, truth):
    """F after each round (the last stands for those that did not run), the answers and the labels' errors."""
    settings = SETTINGS | SETUPS[name] | {"seed": seed}
    with (
        tempfile.TemporaryDirectory() as folder,
        watching_training({}) as trained_on,
        without_teaching() if name == "no-teaching" else nullcontext(),
        Project.create(Path(folder) / "project", **settings) as project,
    ):
        project.run(
            options.rounds,
            threads=options.threads,
            on_round=lambda done: logging.warning(
                "Round %d: F %.3f, AP50 %.3f", done.round, done.f, done.ap50
            ),
        )
        rounds = project.status().rounds
    scores = [done.f for done in rounds] + [rounds[-1].f] * (options.rounds - len(rounds))
    last = [round(row.f, 3) for row in rounds[-1].categories.values()]
    logging.warning("%s, seed %d, %d rounds: %s, last %s", name, seed, len(rounds), np.round(scores, 3), last)
    return [*scores, rounds[-1].answers / 4, rounds[-1].positives, *label_errors(trained_on[-1], truth)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("setups", nargs="*", metavar="SETUP", help=", ".join(SETUPS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    if unknown := set(options.setups) - set(SETUPS):
        parser.error(f"no set-up {', '.join(sorted(unknown))}")
    truth = {photo.name: photo for photo in read_labels(DISHES / "search.json").photos}
    counts = [
        "Answers a category",
        "Positives",
        "Right boxes",
        "Wrong boxes",
        "Missed boxes",
        "False negatives",
    ]
    columns = [*(f"F {number + 1}" for number in range(options.rounds)), *counts]
    print("| Set-up |", " | ".join(columns), "|\n|---|" + "---:|" * len(columns))
    for name in options.setups or ["default", "paper-deep"]:
        mean = np.mean([play(name, seed, options, truth) for seed in options.seeds], axis=0)
        cells = [
            *(f"{f:.3f}" for f in mean[: options.rounds]),
            *(f"{count:.0f}" for count in mean[options.rounds :]),
        ]
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
