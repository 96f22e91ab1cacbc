"""What the store and selection cost as a project grows: microseconds a photo, so flat means linear.

The photos are made-up rows with random 384-number features. A tenth of them have three answers each.
"""

import argparse
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from partloop.data.labels import Answer
from partloop.data.tasks import Capabilities, Request, Response, Task
from partloop.labelling.fusion import FusionOptions
from partloop.labelling.patch_classifier import tiles_of
from partloop.labelling.priors import Priors, newest
from partloop.loop import plan
from partloop.loop.merge import merge
from partloop.project.settings import checked_settings
from partloop.project.store import Store
from partloop.selection.strategies import Pool
from partloop.sources import Photo

CATEGORIES = ["rice", "soup"]
SINGLE_ANSWERS = 200


def measure(count, folder):
    costs = {}

    @contextmanager
    def timed(step, items=count):
        start = time.process_time()
        yield
        costs[step] = 1e6 * (time.process_time() - start) / items

    random = np.random.default_rng(0)
    keys = [(f"{index}.jpg", CATEGORIES[index // 10 % 2]) for index in range(count)]
    box = ((10.0, 10.0, 90.0, 90.0),)
    with closing(Store(folder / f"{count}.sqlite")) as store:
        with timed("Store the photos"), store.transaction():
            for name, _ in keys:
                store.add_photo(Photo(name, name, 100, 100, "x" * 200))
            store.add_candidates(keys, 1)
        store.save_requests([Request(Task.boxes(*key), 3) for key in keys[::10]], 1)
        store.add_responses(
            [
                Response.of(Answer(*key, f"w{worker}", box if random.random() < 0.6 else (), (100, 100)))
                for key in keys[::10]
                for worker in random.choice(50, 3, replace=False)
            ]
        )
        with timed("Record one answer on disk (for each answer)", SINGLE_ANSWERS):
            for key in keys[:SINGLE_ANSWERS]:
                store.add_responses([Response.of(Answer(*key, "late", box))])
    with closing(Store(folder / f"{count}.sqlite")) as store, timed("Read the whole store"):
        names, candidates, answers = list(store.photos()), store.candidates(), store.answers()
        responses = store.responses()
        tally = plan.Tally.of(responses, store.requests())

    settings = checked_settings({"categories": CATEGORIES, "candidates": 100})
    embeddings = random.standard_normal((count, 384), dtype=np.float32)
    tiled = [*newest(candidates), *newest(keys[::10])]
    tiles = {name: tiles_of(random.standard_normal((16, 16, 384), dtype=np.float32)) for name in tiled}
    with timed("Fit the priors and merge the answers"):
        priors = Priors(CATEGORIES, names, candidates, embeddings, tiles)
        merged = merge(responses, FusionOptions(tuple(CATEGORIES)), priors, {})
    with timed("Choose 50 photos a category from all of them"):
        presence, pools = priors.presence(answers, merged.consensus.presence(), {}), {}
        for category, askable in plan.askable(settings, 2, CATEGORIES, candidates, tally).items():
            rows = [priors.rows[name] for name in askable]
            pools[category] = askable, Pool(np.full(len(rows), np.nan), presence[category][rows])
        plan.plan_round(settings, Capabilities(), 2, pools, [], tally)
    return costs


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=[10_000, 100_000])
    sizes = parser.parse_args().sizes
    with tempfile.TemporaryDirectory() as folder:
        columns = [measure(count, Path(folder)) for count in sizes]
    print("| CPU µs a photo |", " | ".join(f"{count:,} photos" for count in sizes), "|")
    print("|---|" + "---:|" * len(sizes))
    for step in columns[0]:
        print(f"| {step} |", " | ".join(f"{column[step]:.1f}" for column in columns), "|")


if __name__ == "__main__":
    main()
