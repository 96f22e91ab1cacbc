"""What rescoring by context does to AP, on the dishes and on ten classes of the scenes. It takes minutes."""

import argparse
import logging

from benchmarks.datasets import DATA

from partloop import Trainer, evaluate, read_labels
from partloop.data.labels import Labels

SCENE_CLASSES = ["person", "chair", "dining table", "couch", "tv", "laptop", "bowl", "cup", "pizza", "car"]
SETS = {"dishes": ("search.json", None), "scenes": ("train.json", SCENE_CLASSES)}


def print_row(name, photos, tests, threads):
    file, categories = SETS[name]
    labels = read_labels(DATA / name / file)
    labels = Labels(labels.categories, labels.photos[:photos])
    trainer = Trainer("deep", context=False, patches=256, threads=threads)
    plain = trainer.fit(labels, categories)
    model, test = trainer.add_context(plain, labels).model, read_labels(DATA / name / "test.json")
    test = Labels(test.categories, test.photos[:tests])
    before = after = evaluate(plain.model, test, threads=threads).mean
    if model.core.rescored:
        after = evaluate(model, test, threads=threads).mean
    cells = [f"{value:.3f}" for value in (before.ap50, after.ap50, before.f, after.f)]
    print(
        "|",
        " | ".join([name, str(len(labels.photos)), "yes" if model.core.rescored else "no", *cells]),
        "|",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--photos", type=int, default=1000, help="train on the first so many")
    parser.add_argument("--tests", type=int, help="score the first so many test photos")
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("partloop.training").setLevel(logging.INFO)
    print("| Set | Photos | Kept | AP50 without | AP50 with | F without | F with |\n" + "|---" * 7 + "|")
    for name in options.sets:
        print_row(name, options.photos, options.tests, options.threads)
