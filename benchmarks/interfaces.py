"""Each command from start to exit, beside its Python call, on few and on many of the demo's drawn photos.

It uses one thread. `shipping` times detection on real photos and video, and `context` context training.
"""

import argparse
import csv
import importlib
import os
import shlex
import subprocess
import sys
import tempfile
from contextlib import chdir, contextmanager
from pathlib import Path
from unittest.mock import patch

from benchmarks.detector_tools import table, timed
from threadpoolctl import threadpool_limits

import partloop
from partloop import context
from partloop.demo.drawing import DISHES
from partloop.demo.photos import write_photos
from partloop.formats import csv_bytes


def on_project(use):
    def step():
        with partloop.Project("p") as project:
            use(project)

    return step


def steps(results, features):
    """A command's words and its Python equivalent. The drawn photos are in the folder above."""
    settings = {
        "categories": ",".join(DISHES),
        "source": "folder:../search",
        "crowd": "simulated:../search.json",
        "features": features,
        "first": results,
    }
    options = " ".join(f"--{name} {value}" for name, value in settings.items())
    photos = sorted(Path("test").resolve().rglob("*.jpg"))

    def merge():
        with Path("../answers.csv").open() as file:
            partloop.merge(list(csv.DictReader(file)))

    def train():
        partloop.train("../search.json", features=features, threads=1).save("m.partloop")

    def compare(project):
        partloop.compare(project, {"far": {"strategy": "far"}}, "plots", seeds=1, rounds=1, threads=1)

    return {
        "init": (f"init p {options}", lambda: partloop.Project.create("p", **settings).close()),
        "run, one round": ("run p --rounds 1 --threads 1", on_project(lambda p: p.run(1, threads=1))),
        "compare, one round": (
            "compare p --strategies far --seeds 1 --rounds 1 --threads 1",
            on_project(compare),
        ),
        "status": ("status p", on_project(lambda p: p.status())),
        "report": ("report p", on_project(lambda p: p.write_report())),
        "import": ("import p ../test.json", on_project(lambda p: p.import_labels("../test.json"))),
        "export, with the photos": ("export p out", on_project(lambda p: p.export("out"))),
        "convert to YOLO": (
            "convert ../search.json yolo --format yolo",
            lambda: partloop.write_labels(partloop.read_labels("../search.json"), Path("yolo"), "yolo"),
        ),
        "merge, five answers a photo": ("merge ../answers.csv -o merged.csv", merge),
        "train": (f"train ../search.json -o m.partloop --features {features} --threads 1", train),
        "detect": (
            "detect m.partloop ../test --json --threads 1",
            lambda: list(partloop.load("m.partloop").detect_many(photos, threads=1)),
        ),
        "evaluate": (
            "evaluate m.partloop ../test.json --threads 1",
            lambda: partloop.evaluate("m.partloop", "../test.json", threads=1),
        ),
        "context aliases": (
            "context aliases ../search.json",
            lambda: context.suggest_aliases(partloop.read_labels("../search.json")),
        ),
    }


def write_answers():
    rows = [
        [photo.name, item.category, f"w{(number + turn) % 20}", *(str(edge + turn) for edge in item.box)]
        for number, photo in enumerate(partloop.read_labels("search.json").photos)
        for turn in range(5)
        for item in photo.annotations
    ]
    Path("answers.csv").write_bytes(
        csv_bytes([["image", "category", "worker", "x1", "y1", "x2", "y2"], *rows])
    )


def launch(*words):
    return timed(subprocess.run, [sys.executable, *words], check=True, capture_output=True)[0]


@contextmanager
def own_folder(name):
    """With a feature cache of its own, so that neither interface reuses the other's work."""
    with chdir(name), patch.dict(os.environ, PARTLOOP_CACHE=str(Path("cache").resolve())):
        yield


def measure(results, features):
    seconds = {}
    with tempfile.TemporaryDirectory() as folder, chdir(folder), threadpool_limits(1):
        write_photos(Path(), results, results)
        write_answers()
        for interface in ("command", "python"):
            Path(interface).mkdir()
        for name, (words, call) in steps(results, features).items():
            with own_folder("command"):
                command = launch("-m", "partloop", *shlex.split(words))
            with own_folder("python"):
                seconds[name] = command, timed(call)[0]
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=[10, 100], help="photos of each dish")
    parser.add_argument("--features", default="hog", help="as for `partloop train`")
    options = parser.parse_args()
    sizes = options.sizes
    starts = {
        "python": ["-c", "pass"],
        "import partloop": ["-c", "import partloop"],
        "partloop --help": ["-m", "partloop", "--help"],
    }
    rows = [(f"`{name}`", f"{min(launch(*words) for _ in range(5)):.3f}") for name, words in starts.items()]
    table("From start to exit.", ["Start-up", "Seconds"], rows)

    for module in ("loop.run", "loop.compare", "project.importing"):  # Python's column leaves imports out.
        importlib.import_module(f"partloop.{module}")
    columns = [measure(size, options.features) for size in sizes]
    header = [f"{size * len(DISHES)} photos: {way}" for size in sizes for way in ("command", "Python")]
    rows = [(name, *(f"{taken:.2f}" for column in columns for taken in column[name])) for name in columns[0]]
    table(f"Seconds, with {options.features} features.", ["Step", *header], rows)


if __name__ == "__main__":
    main()
