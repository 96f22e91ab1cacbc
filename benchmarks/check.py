"""`partloop check` on planted faults, beside cleanlab's ObjectLab (`pip install cleanlab`) on the same
detections. It takes about a quarter of an hour."""

import argparse
import pickle
import time
from dataclasses import replace
from importlib.util import find_spec
from itertools import product
from pathlib import Path

import numpy as np
from benchmarks.datasets import DATA
from benchmarks.planted_faults import found, is_mended, plant

from partloop.backbone import DEFAULT_PATCHES, FeatureCache, open_backbone
from partloop.checking.beliefs import held_out_beliefs
from partloop.checking.evidence import objects_of
from partloop.checking.faults import find_faults, surest_first
from partloop.checking.run import DETECTORS, held_out_detections, patches_for, readable, trainer_for
from partloop.context.regions import mean_pooling, regions_of
from partloop.context.words import unit
from partloop.data.boxes import as_array
from partloop.data.findings import LIKELY, Fault, Finding
from partloop.formats import read_labels

SETS = {"dishes": "search.json", "kangaroos": "train.json", "scenes": "train.json"}
KINDS = Fault.MISSING, Fault.WRONG_CLASS, Fault.LOOSE, Fault.ON_NOTHING
ALPHA = 0.9  # ObjectLab's default.
# Its low and high probability thresholds. The first pair is its default.
THRESHOLDS = [(0.5, 0.95), *product((0.1, 0.3), (0.5, 0.7, 0.9))]


def lookalikes(labels, cache):
    """For each class, the other whose mean features are nearest."""
    names = sorted({item.category for photo in labels.photos for item in objects_of(photo)})
    index = {name: row for row, name in enumerate(names)}
    regions = regions_of(labels, index, cache, DEFAULT_PATCHES, [mean_pooling])[0]
    features = regions.features[:, : cache.backbone.channels]
    means = unit(np.array([features[regions.classes == row].mean(axis=0) for row in range(len(names))]))
    nearest = (means @ means.T - 3 * np.eye(len(names))).argmax(axis=1)
    return {name: names[row] for name, row in zip(names, nearest, strict=True)}


def objectlab_inputs(labels, detections):
    from cleanlab.object_detection import rank

    names = labels.categories
    given, predictions = [], []
    for photo in labels.photos:
        objects = objects_of(photo)
        classes = np.array([names.index(item.category) for item in objects], int)
        given.append({"bboxes": as_array([item.box for item in objects]), "labels": classes})
        predictions.append(by_class := np.empty(len(names), object))
        for row, name in enumerate(names):
            some = [
                (*one.box, one.probability) for one in detections.get(photo.name, ()) if one.category == name
            ]
            by_class[row] = np.array(some).reshape(-1, 5)
    return rank._get_valid_inputs_for_compute_scores(ALPHA, given, predictions)


def objectlab(labels, inputs, low, high):
    """Its per-box scores as findings. A label takes the worse of its two scores."""
    from cleanlab.object_detection import rank

    shared = {"alpha": ALPHA, "auxiliary_inputs": inputs}
    overlooked = rank.compute_overlooked_box_scores(high_probability_threshold=high, **shared)
    misplaced = rank.compute_badloc_box_scores(low_probability_threshold=low, **shared)
    swapped = rank.compute_swap_box_scores(
        high_probability_threshold=high, overlapping_label_check=False, **shared
    )
    findings = []
    for row, photo in enumerate(labels.photos):
        for box, score in zip(inputs[row]["pred_bboxes"], overlooked[row], strict=True):
            findings.append(Finding(photo.name, Fault.MISSING, tuple(box), 1 - score))
        for item, *scores in zip(objects_of(photo), misplaced[row], swapped[row], strict=True):
            kind = (Fault.LOOSE, Fault.WRONG_CLASS)[np.argmin(scores)]
            findings.append(Finding(photo.name, kind, item.box, 1 - min(scores)))
    return surest_first([one for one in findings if one.probability > 0])


def measure(findings, faults, with_fixes=True):
    """Counts, as (part, whole), among as many findings as there are faults."""
    pairs = found(findings[: len(faults)], faults)
    counts = {"Planted": (len(pairs), len(faults))}
    groups = {
        kind.replace("_", " ").capitalize(): [one for one in faults if one.kind is kind] for kind in KINDS
    }
    groups["Look-alikes"] = [one for one in faults if one.lookalike]
    counts |= {name: (sum(one in pairs for one in some), len(some)) for name, some in groups.items()}
    wrong = groups["Wrong class"]
    alone = [one for one in findings if one.kind is Fault.WRONG_CLASS][: len(wrong)]
    counts["Wrong class, its own list"] = len(found(alone, wrong)), len(wrong)
    mended = [is_mended(finding, fault) for fault, finding in pairs.items() if with_fixes]
    counts["Right fix"] = sum(mended), len(mended)
    likely = [one for one in findings if with_fixes and one.probability >= LIKELY]
    counts["Planted, of the likely"] = len(found(likely, faults)), len(likely)
    return counts


def kept(folder, name, compute):
    path = folder and folder / f"{name}.pickle"
    if path and path.exists():
        return pickle.loads(path.read_bytes())
    result = compute()
    if path:
        path.write_bytes(pickle.dumps(result))
    return result


def run(name, truth, seed, cache, options):
    labels, faults = plant(truth, lookalikes(truth, cache), seed)
    start, key = time.process_time(), f"{name}-{len(labels.photos)}-{seed}-{options.detectors}"
    detections = kept(
        options.keep, key, lambda: held_out_detections(labels, trainer_for(labels), options.detectors)
    )
    beliefs = held_out_beliefs(labels.photos, cache, patches_for(labels))
    rows = {"partloop check": measure(find_faults(labels, detections, beliefs), faults)}
    seconds = time.process_time() - start
    if "context" in options.ablate and len(beliefs.classes) > 1:
        alone = held_out_beliefs(labels.photos, cache, patches_for(labels), context=False)
        rows["without context"] = measure(find_faults(labels, detections, alone), faults)
    if "beliefs" in options.ablate and detections:
        rows["detections alone"] = measure(find_faults(labels, detections), faults)
    if detections and find_spec("cleanlab"):
        inputs = objectlab_inputs(labels, detections)
        for low, high in THRESHOLDS:
            rows[f"ObjectLab {low}, {high}"] = measure(objectlab(labels, inputs, low, high), faults, False)
    return rows, seconds


def print_table(runs):
    """Of ObjectLab's rows, its default and the best in hindsight."""
    columns = list(runs[0]["partloop check"])
    totals = {row: np.sum([list(rows[row].values()) for rows in runs], axis=0) for row in runs[0]}
    rivals = [row for row in totals if row.startswith("ObjectLab")]
    best = max(rivals, key=lambda row: totals[row][0, 0], default=None)
    print(f"| | {' | '.join(columns)} |\n{'|---' * (len(columns) + 1)}|")
    for row, counts in totals.items():
        if row not in rivals[1:] or row == best:
            print(f"| {row} |", " | ".join(f"{a / b:.2f}" if b else "" for a, b in counts), "|", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--photos", type=int, default=1000, help="use the first so many")
    parser.add_argument(
        "--seeds", nargs="+", type=int, default=[3], help="the settings were chosen on 1, and 100 and up"
    )
    parser.add_argument("--file", help="another of the sets' label files, such as test.json")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the detections between runs")
    parser.add_argument("--detectors", type=int, default=DETECTORS)
    parser.add_argument("--ablate", nargs="*", choices=["context", "beliefs"], default=["context", "beliefs"])
    options = parser.parse_args()
    features = FeatureCache(open_backbone(threads=1))
    for name in options.sets:
        truth = read_labels(DATA / name / (options.file or SETS[name]))
        truth, _ = readable(replace(truth, photos=truth.photos[: options.photos]), threads=1)
        runs, seconds = zip(
            *(run(name, truth, seed, features, options) for seed in options.seeds), strict=True
        )
        faults = sum(rows["partloop check"]["Planted"][1] for rows in runs)
        print(f"\n{name}: {len(truth.photos)} photos, {faults} faults; {np.mean(seconds):.0f} CPU s each,")
        print("without DINOv2's features and whatever --keep held\n")
        print_table(runs)
        shares = (np.divide(*rows["partloop check"]["Planted"]) for rows in runs)
        print("\nPlanted, for each seed:", ", ".join(f"{share:.2f}" for share in shares))
