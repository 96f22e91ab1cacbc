"""The rules that hold under every method: one vote each, trusted answers first, and models last."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import numpy as np

from partloop.consensus import voting
from partloop.consensus.estimate import apply_truth, verdicts, worker_records
from partloop.consensus.model import SETTLED, worker_model
from partloop.consensus.overlaps import MAX_PAIRS, TooCrowded
from partloop.consensus.results import Consensus, Evidence
from partloop.consensus.scored import scored_verdict, sure_part
from partloop.consensus.table import tabulate
from partloop.data.labels import Answer, Key
from partloop.errors import PartloopError

_VOTES = {"paper": voting.paper, "majority": voting.majority, "mean-shift": voting.mean_shift}
METHODS = ("auto", *_VOTES)
MIN_DETECTION = 0.3
"""The probability from which a detector's box takes part."""


def merge_answers(
    answers: Iterable[Answer], method: str = "auto", evidence: Evidence | None = None, *, min_tasks: int = 0
) -> Consensus:
    """Merges answers into one verdict for each photo and category.

    Args:
        answers: In order of arrival. A worker's later answer replaces their earlier one, but "present, not
            boxed" never replaces boxes.
        method: One of METHODS. Only `auto` uses the classifier's and the detector's evidence.
        evidence: Whom to trust, and what else is known.
        min_tasks: People with fewer answers are left out; 10 gives the paper's experts.

    Returns:
        The verdicts, and each worker's record. The arguments are left unchanged.

    Raises:
        PartloopError: The method is unknown, a box or a log-odds is not valid, or a photo is too crowded.
    """
    if method not in METHODS:
        raise PartloopError(f"method must be one of {', '.join(METHODS)}, not {method!r}")
    evidence = evidence or Evidence()
    trusted, models = set(evidence.trusted_workers), set(evidence.model_workers)
    answers = list(answers)
    votes = _latest(((answer.image, answer.category, answer.worker), answer) for answer in answers)
    people = [answer for answer in votes if answer.worker not in models]
    if min_tasks:
        tasks = Counter(answer.worker for answer in people)
        people = [one for one in people if tasks[one.worker] >= min_tasks or one.worker in trusted]
    sure = [*(answer for answer in answers if answer.worker in trusted), *evidence.known]
    consensus = _merge(people, _latest((_question(answer), answer) for answer in sure), method, evidence)
    if by_models := [answer for answer in votes if answer.worker in models]:
        return _add_models(consensus, by_models, method, evidence)
    return consensus


def _question(answer: Answer) -> Key:
    return answer.image, answer.category


def _latest(keyed: Iterable[tuple[tuple[str, ...], Answer]]) -> list[Answer]:
    latest: dict[tuple[str, ...], Answer] = {}
    for key, answer in keyed:
        if not (answer.unboxed and not answer.boxes and key in latest and latest[key].boxes):
            latest[key] = answer
    return list(latest.values())


def _add_models(people: Consensus, answers: list[Answer], method: str, evidence: Evidence) -> Consensus:
    """Merges the models' answers apart, with people's labels as the truth, and fills in what people left."""
    truth = {}
    for question in map(_question, answers):
        verdict = people.verdicts.get(question)
        if verdict and (verdict.needs_boxes or verdict.doubt < SETTLED):
            boxes = tuple(found.box for found in verdict.objects)
            truth[question] = Answer(*question, "", boxes, unboxed=verdict.needs_boxes)
    usable = [one for one in answers if _question(one) in truth or _question(one) not in people.verdicts]
    models = _merge([sure_part(answer) for answer in usable], list(truth.values()), method, evidence)
    scoring = {answer.worker for answer in answers if answer.probabilities}
    for answer in usable:
        voted = models.verdicts[_question(answer)]
        if answer.worker in scoring and voted.answers == 1:
            models.verdicts[_question(answer)] = scored_verdict(answer, voted)
    merged = dict(people.verdicts)
    for question, verdict in models.verdicts.items():
        if question not in merged:
            merged[question] = replace(verdict, by_model=True)
        elif merged[question].needs_boxes and verdict.objects:
            count = merged[question].answers + verdict.answers
            merged[question] = replace(verdict, by_model=True, answers=count)
    return Consensus(merged, people.workers | models.workers)


def _merge(crowd: list[Answer], truth: list[Answer], method: str, evidence: Evidence) -> Consensus:
    if not crowd and not truth:
        return Consensus({}, {})
    detections = {}
    if method == "auto" and evidence.detections:
        for question in dict.fromkeys(map(_question, crowd)):
            found = evidence.detections.get(question, ())
            detections[question] = [(box, p) for box, p in found if p >= MIN_DETECTION and _has_area(box)]
    detected = [Answer(*key, "", tuple(box for box, _ in found)) for key, found in detections.items()]
    table = tabulate(crowd, truth, detected)
    try:
        if method == "auto":
            box_probability = np.ones(len(table.boxes))
            box_probability[table.is_detector[table.box_worker]] = [
                p for found in detections.values() for _, p in found
            ]
            estimate = worker_model(table, evidence, box_probability)
        else:
            estimate = _VOTES[method](table)
        estimate = apply_truth(table, estimate)
        return Consensus(verdicts(table, estimate), worker_records(table, estimate))
    except TooCrowded as error:
        raise PartloopError(
            f"on {table.questions[error.question][0]}, more than {MAX_PAIRS:,} pairs of boxes would be "
            "compared; cut the photo into tiles, or give fewer of its answers"
        ) from None


def merge_table(
    answers: Sequence[Answer], method: str, trusted: Collection[str], min_tasks: int
) -> Consensus:
    """As `merge_answers`, for a finished table, in which a choice that matches no worker is a mistake."""
    if trusted and (strangers := set(trusted) - {answer.worker for answer in answers}):
        raise PartloopError(f"cannot trust {', '.join(sorted(strangers))}, who gave no answer")
    consensus = merge_answers(answers, method, Evidence(trusted), min_tasks=min_tasks)
    if answers and not consensus.verdicts:
        raise PartloopError(f"no worker has {min_tasks} answers; ask for fewer tasks")
    return consensus


def _has_area(box: tuple[float, ...]) -> bool:
    return box[2] > box[0] and box[3] > box[1]
