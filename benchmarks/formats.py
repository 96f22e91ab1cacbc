"""Time and memory to read the labels of 10,000 and 100,000 photos, three boxes each, in every format.

The photos are absent, so this is the cost of the labels alone. Each reading runs in a fresh process.
"""

import argparse
import json
import multiprocessing
import os
import random
import re
import shutil
import tempfile
import time
from pathlib import Path

from partloop.data.labels import Annotation, LabelledPhoto, Labels
from partloop.formats import read_labels, write_labels

CATEGORIES = [f"dish{index}" for index in range(20)]


def random_labels(count):
    rng = random.Random(0)

    def annotation():
        x, y = rng.randrange(400), rng.randrange(300)
        return Annotation(rng.choice(CATEGORIES), (x, y, x + rng.randint(9, 200), y + rng.randint(9, 150)))

    photos = [
        LabelledPhoto(f"{index:06}.jpg", None, 640, 480, [annotation() for _ in range(3)])
        for index in range(count)
    ]
    return Labels(CATEGORIES, photos)


def write_zip(labels, out):
    write_labels(labels, out.with_suffix("") / "labels.json")
    shutil.make_archive(out.with_suffix(""), "zip", out.with_suffix(""))


def write_metadata(labels, out):
    def row(photo):
        boxes = [[x1, y1, x2 - x1, y2 - y1] for x1, y1, x2, y2 in (item.box for item in photo.annotations)]
        objects = {"bbox": boxes, "category": [item.category for item in photo.annotations]}
        return json.dumps({"file_name": photo.name, "objects": objects})

    out.write_text("\n".join(map(row, labels.photos)))


WRITERS = {
    "COCO": ("coco.json", lambda labels, out: write_labels(labels, out, "coco")),
    "CSV": ("labels.csv", lambda labels, out: write_labels(labels, out, "csv")),
    "CVAT": ("cvat.xml", write_labels),
    "Label Studio": ("tasks.json", lambda labels, out: write_labels(labels, out, "label-studio")),
    "Hugging Face": ("metadata.jsonl", write_metadata),
    "COCO in a ZIP": ("coco.zip", write_zip),
    "Pascal VOC": ("voc", lambda labels, out: write_labels(labels, out, "voc")),
    "YOLO": ("yolo", lambda labels, out: write_labels(labels, out, "yolo")),
}


def measure(path):
    os.environ["PARTLOOP_CACHE"] = str(path.parent / "cache")
    start = time.perf_counter()
    count = len(read_labels(path).photos)
    seconds = time.perf_counter() - start
    # Unlike ru_maxrss, this does not start from the parent's size.
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return count, seconds, int(peak[1]) / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--formats", nargs="+", choices=WRITERS, default=list(WRITERS))
    arguments = parser.parse_args()
    sets = [random_labels(count) for count in arguments.photos]
    print("| Format |", *(f"{count:,} photos |" for count in arguments.photos))
    print("|---|" + "---|" * len(sets))
    for format in arguments.formats:
        name, write = WRITERS[format]
        cells = []
        for labels in sets:
            with (
                tempfile.TemporaryDirectory() as folder,
                multiprocessing.get_context("spawn").Pool(1) as pool,
            ):
                write(labels, Path(folder, name))
                count, seconds, megabytes = pool.apply(measure, [Path(folder, name)])
            assert count == len(labels.photos)
            cells.append(f"{seconds:.2f} s, {megabytes:.0f} MB |")
        print(f"| {format} |", *cells, flush=True)


if __name__ == "__main__":
    main()
