"""What the duplicate check costs as a project grows, and which altered copies it finds."""

import argparse
import io
import time

import numpy as np
from benchmarks.datasets import DATA
from PIL import Image, ImageDraw, ImageEnhance

from partloop.duplicates import DuplicateIndex, differ_in_a_spot, fingerprint
from partloop.photos import find_photos, read_photo


def recompressed(image, quality):
    file = io.BytesIO()
    image.save(file, "JPEG", quality=quality)
    return Image.open(file)


def trimmed(image, share):
    width, height = image.size
    return image.crop((width * share, height * share, width * (1 - share), height * (1 - share)))


def captioned(image):
    image = image.copy()
    ImageDraw.Draw(image).text((10, image.height - 30), "(c) the author 2020", font_size=image.width // 25)
    return image


ALTERATIONS = {
    "JPEG quality 30": lambda image: recompressed(image, 30),
    "a third of the size": lambda image: recompressed(image.reduce(3), 70),
    "15% brighter": lambda image: ImageEnhance.Brightness(image).enhance(1.15),
    "a caption added": captioned,
    "1% cut from each edge": lambda image: trimmed(image, 0.01),
    "2% cut from each edge": lambda image: trimmed(image, 0.02),
    "5% cut from each edge": lambda image: trimmed(image, 0.05),
}


def fill(marks, spots_matter=True):
    """An index of the fingerprints, and how many were taken for copies of an earlier one."""
    index, copies = DuplicateIndex(spots_matter), 0
    for position, mark in enumerate(marks):
        copies += index.find(mark) is not None
        index.add(mark, position)
    return index, copies


def print_cost(sizes):
    print(
        "| Random pictures | Seconds to look up and add all | µs each | Taken for copies |\n|---|---|---|---|"
    )
    random = np.random.default_rng(0)
    for size in sizes:
        marks = [fingerprint(random.integers(0, 256, (12, 12, 3), np.uint8)) for _ in range(size)]
        start = time.perf_counter()
        _, copies = fill(marks)
        seconds = time.perf_counter() - start
        print(f"| {size:,} | {seconds:.2f} | {seconds / size * 1e6:.0f} | {copies} |")


def print_accuracy(folder):
    paths = find_photos([folder])
    marks = [fingerprint(read_photo(path)) for path in paths]
    indexes, copies = zip(*(fill(marks, spots_matter) for spots_matter in (False, True)), strict=True)
    sample = [position for position, path in enumerate(paths) if path.parent.name == "test"]
    found = {name: np.zeros(2, int) for name in ALTERATIONS}
    for position in sample:
        pixels = read_photo(paths[position])
        for name, alter in ALTERATIONS.items():
            altered = np.asarray(alter(Image.fromarray(pixels)))
            on_web, in_folder = (index.find(fingerprint(altered)) == position for index in indexes)
            found[name] += [on_web, in_folder and not differ_in_a_spot(pixels, altered)]
    print("\n| Photos | Count | Dropped from a service | Dropped from a folder |\n|---|---|---|---|")
    print(f"| distinct | {len(paths)} | {copies[0]} | {copies[1]} |")
    for name, (from_service, from_folder) in found.items():
        print(f"| {name} | {len(sample)} | {from_service} | {from_folder} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 100_000])
    print_cost(parser.parse_args().sizes)
    dishes = DATA / "dishes"
    if dishes.is_dir():
        print_accuracy(dishes)
