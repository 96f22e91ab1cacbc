"""The task page's latency with fifty workers on loopback, at rest and while a detector trains.

Training runs in the server's process, as in `partloop run`, and the workers in another. Each worker fetches
a photo, looks at it for about a second, and answers. An answer's time includes writing it to disk.
"""

import argparse
import multiprocessing
import random
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urljoin

import numpy as np
import requests

from partloop import Trainer
from partloop.crowd.gallery import shown_jpeg, shown_size
from partloop.crowd.settings import CrowdSettings
from partloop.data.tasks import Batch, Request, Task
from partloop.demo.photos import write_photos
from partloop.formats import read_labels
from partloop.project.store import Store
from partloop.sources import Photo
from partloop.web.crowd import WebCrowd


def work(link, name, answers, think):
    """Returns the seconds that each photo and each answer took."""
    session, rng, times = requests.Session(), random.Random(name), []
    link = urljoin(link, "../work/" + session.post(link, json={"name": name}).json()["secret"])
    reply = session.post(link, json={"idle": 0}).json()
    for _ in range(answers):
        task = reply["tasks"][0]
        time.sleep(rng.uniform(0, 2 * think))
        start = time.perf_counter()
        session.get(urljoin(link, "../photo/" + task["photo"])).raise_for_status()
        fetched = time.perf_counter()
        answer = {"task": task["id"], "loaded": shown_size(task["size"]), "boxes": [[1, 1, 9, 9]]}
        reply = session.post(link, json={"submission": answer, "idle": 0}).json()
        times.append((fetched - start, time.perf_counter() - fetched))
    return times


def work_together(link, workers, answers, think):
    with ThreadPoolExecutor(workers) as pool:
        return np.concatenate(
            [*pool.map(lambda n: work(link, f"worker {n}", answers, think), range(workers))]
        )


def measure(folder, labels, options, training):
    store = Store(folder / f"training-{training}.sqlite")
    for photo in labels.photos:
        store.add_photo(Photo(photo.name, photo.name, photo.width, photo.height, ""))
    crowd = WebCrowd(CrowdSettings(), folder, store, owner=False)
    tasks = [Task.boxes(photo.name, category) for category in labels.categories for photo in labels.photos]
    shown_jpeg.cache_clear()
    crowd.offer(Batch([Request(task, options.workers) for task in tasks]))
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        working = pool.submit(work_together, crowd.link, options.workers, options.answers, options.think)
        while training and not working.done():
            Trainer(features="hog").fit(labels, labels.categories[:1])
        times = working.result() * 1000
    crowd.close(finished=False)
    photo, answer = (" / ".join(f"{v:.0f}" for v in np.percentile(column, [50, 95])) for column in times.T)
    state = "training" if training else "at rest"
    print(f"| {state} | {len(times)} | {len(store.responses())} | {answer} | {photo} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=50)
    parser.add_argument("--answers", type=int, default=12, help="for each worker")
    parser.add_argument("--think", type=float, default=1.0, help="mean seconds between a worker's answers")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_photos(folder / "photos", 30, 0)
        labels = read_labels(folder / "photos" / "search.json")
        print("| Server | Answers sent | Answers stored | Answer, p50 / p95 ms | Photo, p50 / p95 ms |")
        print("|---|---|---|---|---|")
        for training in (False, True):
            measure(folder, labels, options, training)


if __name__ == "__main__":
    main()
