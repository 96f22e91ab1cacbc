"""What Dask costs and gains: the same work on local threads, and on as many worker processes.

python -m benchmarks.cluster [--photos N] [--workers 1,2]
"""

import argparse
import tempfile
import time
from collections import deque

from benchmarks.datasets import DATA
from distributed import LocalCluster

import partloop
from partloop.backbone import FeatureCache, open_backbone
from partloop.data.labels import Labels
from partloop.photos import find_photos
from partloop.runtime.parallel import spread

DISHES = DATA / "dishes"


def jobs(count):
    """By name: a function of the number of threads."""
    photos = find_photos([DISHES / "search"])[:count]
    labels = partloop.read_labels(DISHES / "search.json")
    labels = Labels(labels.categories[:2], labels.photos[:: max(1, len(labels.photos) * 3 // count)])
    model = partloop.train(labels, "hog", categories=labels.categories)

    def nothing(threads):
        deque(spread(abs, range(400), threads, batch=1), 0)

    def detect(threads):
        deque(model.detect_many(photos, threads=threads), 0)

    def features(threads):
        with tempfile.TemporaryDirectory() as folder:
            FeatureCache(open_backbone(threads=threads), folder).fill(photos[: count // 3])

    def train(threads):
        partloop.train(labels, "hog", categories=labels.categories, threads=threads)

    return {
        "400 empty tasks": nothing,
        f"Detect, HOG, {len(photos)} photos": detect,
        f"Features, {count // 3} photos": features,
        f"Train, HOG, 2 categories, {len(labels.photos)} photos": train,
    }


def seconds(job, threads):
    start = time.perf_counter()
    job(threads)
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=int, default=96)
    parser.add_argument("--workers", default="1,2")
    options = parser.parse_args()
    work, columns = jobs(options.photos), {}
    for count in map(int, options.workers.split(",")):
        columns[f"{count} threads"] = [seconds(job, count) for job in work.values()]
        with (
            LocalCluster(n_workers=count, threads_per_worker=1, dashboard_address="127.0.0.1:0") as cluster,
            partloop.use_cluster(cluster.scheduler_address),
        ):
            with cluster.get_client() as client:  # A worker pays for its imports once in its life.
                client.run(
                    exec, "import onnxruntime, partloop.backbone, partloop.runtime.cluster, partloop.detector"
                )
            columns[f"{count} workers"] = [seconds(job, 1) for job in work.values()]
    print("| Seconds | " + " | ".join(columns) + " |\n|---|" + "---:|" * len(columns))
    for name, *times in zip(work, *columns.values(), strict=True):
        print(f"| {name} | " + " | ".join(f"{taken:.2f}" for taken in times) + " |")


if __name__ == "__main__":
    main()
