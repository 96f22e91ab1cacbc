"""Drawn search results and test photos, with their true boxes."""

from pathlib import Path

import numpy as np

from partloop.data.labels import LabelledPhoto, Labels
from partloop.demo.drawing import DISHES, SIZE, draw_photo
from partloop.formats import write_labels

_RIGHT_HITS = 0.6
_SIDE_DISH = 0.08


def write_photos(folder: Path, results: int, tests: int) -> None:
    """Fills search/DISH/ and test/DISH/ with so many photos each, and writes search.json and test.json."""
    random = np.random.default_rng(0)
    for part, count in (("search", results), ("test", tests)):
        photos = []
        for keyword in DISHES:
            (folder / part / keyword).mkdir(parents=True, exist_ok=True)
            for index in range(count):
                shown = [
                    dish
                    for dish in DISHES
                    if random.random() < (_RIGHT_HITS if dish == keyword else _SIDE_DISH)
                ]
                image, annotations = draw_photo(shown, random)
                name = f"{part}/{keyword}/{index:03}.jpg"
                image.save(folder / name, quality=90)
                photos.append(LabelledPhoto(name, folder / name, *SIZE, annotations))
        write_labels(Labels(list(DISHES), photos), folder / f"{part}.json", "coco")
