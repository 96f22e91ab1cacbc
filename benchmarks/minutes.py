"""The modelled minutes of labelling that it takes to reach an F of 0.75, by kind of question.

The people are simulated, and their times are those of partloop.data.effort. F counts every box of the test
photos, at the model's own threshold. A run stops at the first round that reaches the target.
"""

import argparse
import shutil
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
from benchmarks.datasets import DATA

from partloop import Project, read_labels, write_labels

TARGET = 0.75
SETS = {
    "dishes": ("pizza,hamburger,fries,sushi", "search.json"),
    "kangaroos": ("kangaroo", "train.json"),
}
PEOPLE = {
    "careful": {"owner": True, "mistakes": 0},
    "noisy": {},
}
QUESTIONS = {
    "auto": {},
    "one-category": {"questions": "one-category"},
    "one-category-small": {"questions": "one-category", "first": 10, "candidates": 10},
}


class Reached(Exception):
    pass


def shuffled_source(name, folder, seed, validate):
    """The settings for a folder of the set's training photos, in an order that the seed gives.

    With `validate`, a third of them are held out and scored on, in place of the test photos.
    """
    labels = read_labels(DATA / name / SETS[name][1])
    photos = [labels.photos[index] for index in np.random.default_rng(seed).permutation(len(labels.photos))]
    held = len(photos) // 3 if validate else 0
    for rank, photo in enumerate(photos):
        keyword = photo.path.parent.name if len(labels.categories) > 1 else labels.categories[0]
        photo.name = f"{'held' if rank < held else 'search'}/{keyword}/{rank:04}{photo.path.suffix}"
        (folder / photo.name).parent.mkdir(parents=True, exist_ok=True)
        photo.path = Path(shutil.copy(photo.path, folder / photo.name))
    write_labels(replace(labels, photos=photos[held:]), folder / "truth.json", "coco")
    if validate:
        write_labels(replace(labels, photos=photos[:held]), folder / "held.json", "coco")
    return {
        "source": f"folder:{folder / 'search'}",
        "crowd": f"simulated:{folder / 'truth.json'}",
        "test": folder / "held.json" if validate else DATA / name / "test.json",
    }


def play(name, people, questions, seed, options):
    """Each round's minutes so far and its F."""
    curve = []

    def note(done):
        curve.append((done.minutes, done.f))
        print(
            f"{name}, {people}, {questions}, seed {seed}, round {done.round}: {done.minutes:.1f} minutes,"
            f" F {done.f:.3f} (estimated {done.estimate:.3f}), AP50 {done.ap50:.3f},"
            f" {done.positives} positives",
            flush=True,
        )
        if done.f >= TARGET and not options.whole:
            raise Reached

    with tempfile.TemporaryDirectory() as temporary, patch("partloop.loop.run.rounds.refresh_report"):
        folder = Path(temporary)
        settings = shuffled_source(name, folder / "photos", seed, options.validate) | QUESTIONS[questions]
        settings |= {"categories": SETS[name][0], "seed": seed}
        settings |= {"simulation": PEOPLE[people], "features": options.features, "patience": 0}
        with Project.create(folder / "project", **settings) as project, suppress(Reached):
            project.run(options.rounds, threads=options.threads, on_round=note)
    return curve


def cell(curve):
    reached = [minutes for minutes, f in curve if f >= TARGET]
    return f"{reached[0]:.1f}" if reached else f"over {curve[-1][0]:.1f} (F {max(f for _, f in curve):.2f})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=["kangaroos"])
    parser.add_argument("--people", nargs="+", choices=PEOPLE, default=["careful"])
    parser.add_argument("--questions", nargs="+", choices=QUESTIONS, default=["auto", "one-category"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--features", default="deep")
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--whole", action="store_true", help="go on after the target is reached")
    parser.add_argument("--validate", action="store_true", help="score on held-out training photos")
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    rows = [
        (
            name,
            people,
            questions,
            [cell(play(name, people, questions, seed, options)) for seed in options.seeds],
        )
        for name in options.sets
        for people in options.people
        for questions in options.questions
    ]
    print(f"| Set | People | Questions | Minutes to F {TARGET}, for each seed |\n|---|---|---|---|")
    for *names, cells in rows:
        print("|", " | ".join([*names, ", ".join(cells)]), "|")


if __name__ == "__main__":
    main()
