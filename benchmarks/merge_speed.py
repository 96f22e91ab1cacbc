"""Time and memory of `partloop merge`, from CSV to CSV, on answers drawn at random.

Each photo has five answers and up to --objects objects. A fifth of the 5,000 workers are careless.
With --crowded, it times one photo with ever more objects instead, in Python and in CPU seconds.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from partloop.consensus import merge_answers
from partloop.data.labels import Answer

WORKERS, ANSWERS_A_PHOTO = 5000, 5


def write_answers(path, count, most_objects):
    rng = np.random.default_rng(0)

    def random_boxes(*shape):
        corner = rng.uniform(0, 700, (*shape, 2))
        return np.concatenate([corner, corner + rng.uniform(60, 300, (*shape, 2))], axis=-1)

    photos = count // ANSWERS_A_PHOTO
    photo = np.repeat(np.arange(photos), ANSWERS_A_PHOTO)
    worker = (rng.integers(WORKERS, size=photos)[photo] + 997 * np.arange(len(photo))) % WORKERS
    boxes = random_boxes(photos, most_objects)[photo] + rng.normal(0, 5, (len(photo), most_objects, 4))
    careless = worker % 5 == 0
    boxes[careless] = random_boxes(careless.sum(), most_objects)
    drawn = np.arange(most_objects) < rng.integers(most_objects + 1, size=photos)[photo, None]
    drawn &= rng.random(drawn.shape) < 0.85
    with path.open("w") as file:
        file.write("image,worker,x1,y1,x2,y2\n")
        for image, who, row, shown in zip(photo, worker, boxes.clip(0).astype(int), drawn, strict=True):
            corners = [",".join(map(str, box)) for box in row[shown].tolist()] or [",,,"]
            file.writelines(f"{image}.jpg,w{who},{cells}\n" for cells in corners)
    return len(photo), int(drawn.sum())


def time_crowded_photos(method):
    rng = np.random.default_rng(0)
    print("| Objects in the photo | CPU seconds | Microseconds a box |\n|---|---|---|")
    for count in (100, 1000, 10_000, 20_000):
        corner = rng.uniform(0, 60 * count**0.5, (count, 2))
        true = np.hstack([corner, corner + rng.uniform(20, 50, (count, 2))])
        drawn = (true + rng.normal(0, 1.5, (ANSWERS_A_PHOTO, count, 4))).tolist()
        answers = [Answer("a.jpg", "", str(who), tuple(map(tuple, boxes))) for who, boxes in enumerate(drawn)]
        if count == 100:
            merge_answers(answers, method)  # Loads the libraries.
        start = time.process_time()
        merge_answers(answers, method)
        seconds = time.process_time() - start
        print(f"| {count:,} | {seconds:.3f} | {1e6 * seconds / count / ANSWERS_A_PHOTO:.0f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--answers", type=int, default=1_000_000)
    parser.add_argument("--objects", type=int, default=4)
    parser.add_argument("--method", default="auto")
    parser.add_argument("--crowded", action="store_true")
    options = parser.parse_args()
    if options.crowded:
        return time_crowded_photos(options.method)
    with tempfile.TemporaryDirectory() as folder:
        source, out = Path(folder, "answers.csv"), Path(folder, "labels.csv")
        answers, boxes = write_answers(source, options.answers, options.objects)
        command = [sys.executable, "-m", "partloop", "merge", source, "-o", out, "--method", options.method]
        start = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        seconds = time.perf_counter() - start
    megabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    print("| Method | Answers | Boxes | Seconds | Peak MB |\n|---|---|---|---|---|")
    print(f"| `{options.method}` | {answers:,} | {boxes:,} | {seconds:.1f} | {megabytes:,.0f} |")


if __name__ == "__main__":
    main()
