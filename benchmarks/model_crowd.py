"""`--crowd model` on the dishes with the defaults: the labels against search.json, the detector on test.json.

For the CPU time of a first run, set PARTLOOP_CACHE to an empty folder. See docs/benchmarks/pile.md.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
from benchmarks.datasets import DATA

import partloop
from partloop.detector.matching import match
from partloop.project.queries import merged_labels

DISHES = DATA / "dishes"
CATEGORIES = ["pizza", "hamburger", "fries", "sushi"]


def label_scores(project):
    """For each category, the F of the accepted boxes at IoU 0.5."""
    truth = {photo.path: photo for photo in partloop.read_labels(DISHES / "search.json").photos}
    counts = {category: np.zeros(2) for category in CATEGORIES}
    for (name, category), verdict in merged_labels(project).consensus.verdicts.items():
        objects = truth[DISHES / "search" / name].objects(category)
        hits = match([one.box for one in verdict.objects], objects)
        counts[category] += 2 * np.sum(hits == 1), len(hits) + len(objects)
    return {category: twice / max(total, 1) for category, (twice, total) in counts.items()}


def measure(folder):
    source = f"folder:{DISHES / 'search'}"
    with partloop.Project.create(folder, categories=CATEGORIES, source=source, crowd="model") as project:
        start = time.process_time()
        project.run(threads=1)
        minutes = (time.process_time() - start) / 60
        labels, model = label_scores(project), partloop.load(project.model_path)
        print(f"{len(project.store.photos())} photos, {minutes:.1f} CPU minutes.", flush=True)
    test = partloop.read_labels(DISHES / "test.json")
    start = time.process_time()
    result = partloop.evaluate(model, test, threads=1)
    print(f"{1000 * (time.process_time() - start) / len(test.photos):.0f} ms a photo, decoding included.\n")
    print("| | Labels' F | AP50 | AP | F |\n|---|---|---|---|---|")
    labels["mean"] = np.mean([*labels.values()])
    for name, scores in (*result.categories.items(), ("mean", result.mean)):
        print(f"| {name} | {labels[name]:.2f} | {scores.ap50:.3f} | {scores.ap:.3f} | {scores.f:.2f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="a new folder for the project")
    with tempfile.TemporaryDirectory() as temporary:
        measure(parser.parse_args().keep or Path(temporary, "project"))
