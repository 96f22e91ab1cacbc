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
from partloop.loop import planning
from partloop.loop.desk import StoreDesk
from partloop.loop.judging import Judge, newest
from partloop.loop.likeness import tiles_of
from partloop.loop.settings import checked_settings
from partloop.loop.store import Store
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
            for name, keyword in keys:
                store.add_candidate(store.add_photo(Photo(name, name, 100, 100, "x" * 200)), keyword, 1)
        with store.transaction():
            store.request(dict.fromkeys(keys[::10], 3), 1)
            for key in keys[::10]:
                for worker in random.choice(50, 3, replace=False):
                    store.add_answer(Answer(*key, f"w{worker}", box if random.random() < 0.6 else ()))
        with timed("Record one answer on disk (for each answer)", SINGLE_ANSWERS):
            for key in keys[:SINGLE_ANSWERS]:
                StoreDesk(store).record(Answer(*key, "late", box))
        with timed("Read the whole store"):
            names, candidates, answers = list(store.photos()), store.candidates(), store.answers()
            tally = planning.Tally.of(answers, store.requests(), store.answers_bought())

    settings = checked_settings({"categories": CATEGORIES, "candidates": 100})
    summaries = random.standard_normal((count, 384), dtype=np.float32)
    closely = [*newest(candidates), *newest(keys[::10])]
    tiles = {name: tiles_of(random.standard_normal((16, 16, 384), dtype=np.float32)) for name in closely}
    with timed("Fit the photos' looks and merge the answers"):
        judge = Judge(settings, names, candidates, summaries, tiles, {})
        consensus = judge.merge(answers)
    with timed("Choose 50 photos a category from all of them"):
        pools = {category: [] for category in CATEGORIES}
        for name, category in planning.askable(settings, 2, candidates, tally):
            pools[category].append(name)
        planning.plan_round(settings, 2, pools, [], judge, consensus, tally)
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
