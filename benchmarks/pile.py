"""Searching a pile: kangaroos planted among the dishes and scenes, and the cost of a ranking at scale.

Every candidate is answered, truly, in the order in which it is taken. See docs/benchmarks/pile.md.
"""

import argparse
import resource
import tempfile
import time
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from benchmarks.datasets import DATA

from partloop import Project
from partloop.data.labels import LabelledPhoto, Labels
from partloop.formats import read_labels, write_labels
from partloop.loop.networks import Networks
from partloop.loop.pile import PileSearch
from partloop.project.settings import checked_settings
from partloop.selection.pile import Labelled, Pile
from partloop.selection.short_list import likeliest
from partloop.sources import FolderSource

FIRST, LATER = 20, 15
PILES = {"1%": (50, 5000), "5%": (150, 3000)}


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


@contextmanager
def planted(share):
    """Gives a folder, its photos by name, the categories in every photo, and the random generator."""
    kangaroos = contents("kangaroos/train.json", "kangaroos/test.json")
    others = contents("dishes/search.json", "scenes/train.json")
    (count, size), random = PILES[share], np.random.default_rng(0)
    paths = [*random.permutation([*kangaroos])[:count], *random.permutation([*others])[: size - count]]
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder), link(paths, Path(folder)), kangaroos | others, random


def searching(work, share, categories, draws):
    print("| Category | Pile | Start | Positives in the first 20 | Answers for nine in ten | At random |")
    print("|---|---|---|---|---|---|")
    with planted(share) as (folder, photos, truth, random):
        settings = checked_settings({"categories": categories, "source": f"folder:{folder}"})
        search = PileSearch(settings, FolderSource(folder, categories), Networks(settings, work, None))
        for category in categories:
            positives = {path for path in truth if category in truth[path]}
            spare = sorted(positives.difference(photos.values()))
            examples = [random.choice(spare, 3, replace=False) for _ in range(draws)]
            for start, trials in (("three examples", examples), ("the name", [()])):
                results = zip(*(find(search, category, photos, truth, one) for one in trials), strict=True)
                cells = (", ".join(str("over a fifth" if n is None else n) for n in row) for row in results)
                pile = f"{len(positives) - len(spare)} of {len(photos)}"
                print(
                    f"| {category}", pile, start, *cells, f"{0.9 * len(photos):.0f} |", sep=" | ", flush=True
                )


def in_a_project(work, share, rounds):
    """From the name, with the defaults and a simulated owner who makes no mistake."""
    with planted(share) as (folder, photos, truth, _), tempfile.TemporaryDirectory() as temporary:
        files = (DATA / "kangaroos" / name for name in ("train.json", "test.json"))
        boxed = {photo.path: photo.annotations for file in files for photo in read_labels(file).photos}
        known = [
            LabelledPhoto(name, folder / name, annotations=boxed.get(path, []))
            for name, path in photos.items()
        ]
        write_labels(Labels(["kangaroo"], known), Path(temporary, "truth.json"))
        settings = {
            "categories": ["kangaroo"],
            "source": f"folder:{folder}",
            "crowd": f"simulated:{temporary}/truth.json",
            "simulation": {"workers": 1, "careless": 0, "mistakes": 0, "owner": True},
        }
        with Project.create(Path(temporary, "project"), **settings) as project:
            (work / "embeddings").mkdir(exist_ok=True)
            (project.folder / "embeddings").symlink_to((work / "embeddings").resolve())
            project.run(rounds)
            asked = dict.fromkeys(name for one in project.store.requests() for name, _ in one.task.keys)
        found = ["kangaroo" in truth[photos[name]] for name in asked]
        first = found[:FIRST]
        print(f"Positives: {sum(first)} of the first {len(first)}, and {sum(found)} of all {len(found)}.")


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
    parser.add_argument("part", nargs="?", choices=["search", "project", "scale"], default="scale")
    parser.add_argument("--share", choices=PILES, default="1%")
    parser.add_argument(
        "--categories", nargs="+", default=["kangaroo"], help="also any of the scenes' or dishes'"
    )
    parser.add_argument("--rounds", type=int, default=2, help="of the project")
    parser.add_argument("--draws", type=int, default=3, help="draws of three examples")
    parser.add_argument("--work", type=Path, help="keeps the embeddings between runs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        work = options.work or Path(temporary)
        if options.part == "search":
            return searching(work, options.share, options.categories, options.draws)
        if options.part == "project":
            return in_a_project(work, options.share, options.rounds)
    print("| Photos | CPU seconds, once a run | CPU seconds, each round and category | Peak MB |")
    print("|---|---|---|---|")
    with get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        print(*pool.map(ranking, [100_000, 1_000_000], chunksize=1), sep="\n")


if __name__ == "__main__":
    main()
