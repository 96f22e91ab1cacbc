"""How right each method's labels are, on real workers' boxes and on the dishes' simulated crowd.

F1 is over all the boxes of the photos that have truth, matched one to one, at IoU 0.5 / 0.75.
"""

from collections import defaultdict

import numpy as np
from benchmarks.datasets import DATA

from partloop.consensus import METHODS, merge_answers
from partloop.data.boxes import iou_matrix
from partloop.formats import read_answers, read_labels


def hits(found, true, least):
    overlaps, count = iou_matrix(found, true), 0
    while overlaps.size and overlaps.max() >= least:
        row, column = np.unravel_index(overlaps.argmax(), overlaps.shape)
        overlaps[row] = overlaps[:, column] = 0
        count += 1
    return count


def tallies(labels, truth):
    """For each question: the hits at both overlaps, and the boxes. One with no label has no box."""
    pairs = [(labels.get(question, []), true) for question, true in truth.items()]
    return np.array([(hits(*pair, 0.5), hits(*pair, 0.75), sum(map(len, pair))) for pair in pairs])


def _f1(totals):
    return 2 * totals[..., :2] / np.maximum(totals[..., 2:], 1)


def f1(labels, truth):
    """Both map a question to its boxes."""
    return _f1(tallies(labels, truth).sum(axis=0))


def gain(labels, baseline, truth):
    """The difference in F1, with its 95% interval from a paired bootstrap over the photos."""
    ours, theirs = tallies(labels, truth), tallies(baseline, truth)
    draws = np.random.default_rng(0).multinomial(len(truth), np.full(len(truth), 1 / len(truth)), 2000)
    low, high = np.percentile(_f1(draws @ ours) - _f1(draws @ theirs), [2.5, 97.5], axis=0)
    middle = _f1(ours.sum(axis=0)) - _f1(theirs.sum(axis=0))
    return [f"{m:+.4f} ({a:+.3f} to {b:+.3f})" for m, a, b in zip(middle, low, high, strict=True)]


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


def shuffled(answers, seed):
    return [answers[index] for index in np.random.default_rng(seed).permutation(len(answers))]


def hold_out(answers, truth):
    """On each photo with no truth, one answer drawn at random is set aside to stand for it."""
    queues = by_question(shuffled(answers, 0))
    held = {key: queue.pop().boxes for key, queue in queues.items() if key not in truth}
    return [answer for queue in queues.values() for answer in queue], held


def print_real(name):
    answers, truth = real_crowd(name)
    labels = {method: boxes_of(merge_answers(answers, method)) for method in reversed(METHODS)}
    rows = {f"`{method}`": found for method, found in labels.items()}
    rows["`majority`, experts only"] = boxes_of(merge_answers(answers, "majority", min_tasks=10))
    for order, queue in {"recorded": answers, "shuffled": shuffled(answers, 0)}.items():
        consensus, bought = buy_until_settled(queue, len(answers) // 2)
        rows[f"`auto`, buying {bought / len(answers):.0%} in {order} order"] = boxes_of(consensus)
    rows["The best worker on each photo (needs the truth)"] = best_worker(answers, truth)
    print(f"| {name}, {len(truth)} photos | F1 | Gain at 0.5 | Gain at 0.75 |\n|---|---|---|---|")
    for title, found in rows.items():
        gains = gain(found, labels["majority"], truth) if "auto" in title else ["", ""]
        print(f"| {title} | {cell(found, truth)} | {' | '.join(gains)} |")
    rest, held = hold_out(answers, truth)
    auto, vote = (boxes_of(merge_answers(rest, method)) for method in ("auto", "majority"))
    gains = " | ".join(gain(auto, vote, held))
    print(f"| `auto` against a held-out worker, {len(held)} other photos | {cell(auto, held)} | {gains} |\n")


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
