"""How right each method's labels are, on real workers' boxes and on the dishes' simulated crowd.

F1 is over all the boxes of the photos that have truth, matched one to one, at IoU 0.5 / 0.75.
"""

import os
from collections import defaultdict
from pathlib import Path

import numpy as np

from partloop.boxes import iou_matrix
from partloop.consensus import METHODS, merge_answers
from partloop.formats import read_answers, read_labels

DATA = Path(os.environ.get("PARTLOOP_DATA", Path(__file__).parents[2] / "shared" / "data"))


def hits(found, true, least):
    overlaps, count = iou_matrix(found, true), 0
    while overlaps.size and overlaps.max() >= least:
        row, column = np.unravel_index(overlaps.argmax(), overlaps.shape)
        overlaps[row] = overlaps[:, column] = 0
        count += 1
    return count


def f1(labels, truth):
    """Both map a question to its boxes. A question with no label counts as one with no box."""
    pairs = [(labels.get(question, []), true) for question, true in truth.items()]
    boxes = sum(len(found) + len(true) for found, true in pairs)
    return [2 * sum(hits(*pair, least) for pair in pairs) / max(boxes, 1) for least in (0.5, 0.75)]


def boxes_of(consensus):
    return {key: [item.box for item in verdict.objects] for key, verdict in consensus.verdicts.items()}


def by_question(answers):
    queues = defaultdict(list)
    for answer in answers:
        queues[answer.image, answer.category].append(answer)
    return queues


def real_crowd(name, data=DATA):
    answers = read_answers(data / "crowd" / name / "answers.csv")
    photos = read_labels(data / "crowd" / name / "truth.csv").photos
    return answers, {(photo.name, ""): [item.box for item in photo.annotations] for photo in photos}


def dishes(data=DATA):
    """The answers about each photo's own keyword."""
    answers = [a for a in read_answers(data / "dishes" / "answers.csv") if f"/{a.category}/" in a.image]
    photos = {photo.name: photo for photo in read_labels(data / "dishes" / "search.json").photos}
    return answers, {
        key: [item.box for item in photos[key[0]].objects(key[1])] for key in by_question(answers)
    }


def buy_until_settled(answers, budget):
    """One more answer for each unsettled question, the most doubtful first, while the budget lasts."""
    queues = by_question(answers)
    bought = [queue.pop(0) for queue in queues.values()]
    while True:
        consensus = merge_answers(bought)
        wanted = [key for key, verdict in consensus.verdicts.items() if queues[key] and not verdict.settled]
        wanted.sort(key=lambda key: -consensus.verdicts[key].doubt)
        if not wanted or len(bought) >= budget:
            return consensus, len(bought)
        bought += [queues[key].pop(0) for key in wanted[: budget - len(bought)]]


def best_worker(answers, truth):
    queues = by_question(answers)
    return {
        key: max((answer.boxes for answer in queues[key]), key=lambda boxes: _merit(boxes, true), default=())
        for key, true in truth.items()
    }


def _merit(boxes, true):
    return 2 * hits(boxes, true, 0.5) / (len(boxes) + len(true)) if boxes or true else 1


def cell(labels, truth):
    return "{:.3f} / {:.3f}".format(*f1(labels, truth))


def print_real(name):
    answers, truth = real_crowd(name)
    keys = list(truth)
    parts = [
        {key: truth[key] for key in part} for part in (keys, keys[: len(keys) // 2], keys[len(keys) // 2 :])
    ]
    rows = {f"`{method}`": boxes_of(merge_answers(answers, method)) for method in reversed(METHODS)}
    rows["`majority`, experts only"] = boxes_of(merge_answers(answers, "majority", min_tasks=10))
    consensus, bought = buy_until_settled(answers, len(answers) // 2)
    rows[f"`auto`, buying {bought / len(answers):.0%} of the answers"] = boxes_of(consensus)
    rows["The best worker on each photo (needs the truth)"] = best_worker(answers, truth)
    print(f"| {name} | All {len(keys)} photos with truth | First half | Second half |\n|---|---|---|---|")
    for title, labels in rows.items():
        print(f"| {title} | {' | '.join(cell(labels, part) for part in parts)} |")
    print()


def print_dishes():
    answers, truth = dishes()
    print("| dishes, answers a photo | `paper` | `majority` | `auto` |\n|---|---|---|---|")
    for count in (1, 2, 3, 5, 9):
        some = [answer for queue in by_question(answers).values() for answer in queue[:count]]
        cells = []
        for method in ("paper", "majority", "auto"):
            labels = boxes_of(merge_answers(some, method))
            present = np.mean([bool(labels.get(key)) == bool(true) for key, true in truth.items()])
            cells.append(f"{cell(labels, truth)} ({present:.0%})")
        print(f"| {count} | {' | '.join(cells)} |")
    print("\nIn brackets: the photos rightly said to hold the dish or not.")


if __name__ == "__main__":
    print_real("braylan")
    print_real("pedestrians")
    print_dishes()
