"""Searching a pile: kangaroos planted among the dishes and scenes, and the cost of a ranking at scale.

Every candidate is answered, truly, in the order in which it is taken. See docs/benchmarks/pile.md.
"""

import argparse
import resource
import tempfile
import time
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from benchmarks.datasets import DATA

from partloop.formats import read_labels
from partloop.loop.networks import Networks
from partloop.loop.pile import PileSearch
from partloop.project.settings import checked_settings
from partloop.selection.pile import Labelled, Pile
from partloop.selection.short_list import likeliest
from partloop.sources import FolderSource

FIRST, LATER = 20, 15
PILES = {"1%": (50, 5000), "5%": (150, 3000)}
OTHERS = ("giraffe", "zebra", "bus", "cat", "hamburger")
"""As common as they happen to be in the 1% pile. A photo with any box counts, however small."""


def contents(*files):
    """The categories in each photo."""
    photos = (photo for file in files for photo in read_labels(DATA / file).photos)
    return {photo.path: {one.category for one in photo.annotations} for photo in photos if photo.path}


def link(paths, folder):
    """Returns each photo by its name in the folder."""
    photos = {path.relative_to(DATA).as_posix(): path for path in paths}
    for name, path in photos.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).symlink_to(path.resolve())
    return photos


def find(search, category, photos, truth, examples):
    """The positives among the first 20, and the answers that find nine in ten, or None if over a fifth."""
    known, taken, found = dict.fromkeys(examples, 1.0), set(), []
    wanted = 0.9 * sum(category in truth[path] for path in photos.values())
    while sum(found) < wanted and len(found) < len(photos) / 5:
        number, count = (2 + (len(found) - FIRST) // LATER, LATER) if found else (1, FIRST)
        for hit in search.ranked(category, number, count, known, taken)[:count]:
            taken.add(hit.name)
            found.append(category in truth[photos[hit.name]])
            known[photos[hit.name]] = float(found[-1])
    return sum(found[:FIRST]), int(np.searchsorted(np.cumsum(found), wanted)) + 1 if sum(
        found
    ) >= wanted else None


def searching(work, draws):
    kangaroos = contents("kangaroos/train.json", "kangaroos/test.json")
    others = contents("dishes/search.json", "scenes/train.json")
    truth = kangaroos | others
    print("| Category | Pile | Start | Positives in the first 20 | Answers for nine in ten | At random |")
    print("|---|---|---|---|---|---|")
    for share, (planted, size) in PILES.items():
        random = np.random.default_rng(0)
        paths = [
            *random.permutation([*kangaroos])[:planted],
            *random.permutation([*others])[: size - planted],
        ]
        with tempfile.TemporaryDirectory() as folder:
            photos = link(paths, Path(folder))
            categories = ["kangaroo", *(OTHERS if share == "1%" else ())]
            settings = checked_settings({"categories": categories, "source": f"folder:{folder}"})
            search = PileSearch(
                settings, FolderSource(Path(folder), categories), Networks(settings, work, None)
            )
            for category in categories:
                spare = sorted({path for path in truth if category in truth[path]}.difference(paths))
                examples = [random.choice(spare, 3, replace=False) for _ in range(draws)]
                for start, trials in (("three examples", examples), ("the name", [()])):
                    firsts, answers = zip(
                        *(find(search, category, photos, truth, one) for one in trials), strict=True
                    )
                    positives = sum(category in truth[path] for path in paths)
                    cells = (
                        ", ".join(str("over a fifth" if n is None else n) for n in row)
                        for row in (firsts, answers)
                    )
                    row = category, f"{positives} of {size}", start, *cells, f"{0.9 * size:.0f}"
                    print(f"| {' | '.join(row)} |", flush=True)


def ranking(photos):
    """On random embeddings, since an exact scan costs the same on any. 300 photos are labelled."""
    random = np.random.default_rng(0)
    embeddings = random.standard_normal((10_000, 960), np.float32).astype(np.float16)
    start = time.process_time()
    pile = Pile(embeddings, np.arange(photos) % len(embeddings))
    setup, rounds = time.process_time() - start, []
    free = np.arange(photos) >= 300
    labelled = Labelled(pile.vectors[:300], random.integers(0, 2, 300).astype(float))
    for _ in range(5):
        start = time.process_time()
        likeliest(pile, pile.rank(labelled, free), free, 30, random)
        rounds.append(time.process_time() - start)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    return f"| {photos:,} | {setup:.1f} | {np.median(rounds):.3f} | {peak:.0f} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["search", "scale"], default="scale")
    parser.add_argument("--draws", type=int, default=5, help="draws of three examples")
    parser.add_argument("--work", type=Path, help="keeps the embeddings between runs")
    options = parser.parse_args()
    if options.part == "search":
        with tempfile.TemporaryDirectory() as work:
            return searching(options.work or Path(work), options.draws)
    print("| Photos | CPU seconds, once a run | CPU seconds, each round and category | Peak MB |")
    print("|---|---|---|---|")
    with get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        print(*pool.map(ranking, [100_000, 1_000_000], chunksize=1), sep="\n")


if __name__ == "__main__":
    main()
