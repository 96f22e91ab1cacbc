"""What each person drew, as readers find it, and how that becomes answers or labels."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from partloop.data.boxes import Box
from partloop.data.labels import Answer
from partloop.errors import PartloopError
from partloop.formats.draft import Draft
from partloop.formats.parsing import MAX_BOXES, category_name, reading
from partloop.formats.repairs import Repair, Repairs


@dataclass(slots=True)
class Submission:
    """What one person drew on one photo."""

    image: str
    worker: str
    boxes: list[tuple[str, Box]] = field(default_factory=list)
    """Each with its category."""
    size: tuple[int, int] | None = None
    asked: str | None = None
    """The category that they were asked for. None: every category in the file."""
    fractions: bool = False
    """Whether the boxes are shares of a size that the file does not state."""
    trusted: bool = False
    """Marked as the ground truth."""
    unread: tuple[str, ...] = ()
    """The category of each shape that gives no box."""
    details: dict[int, tuple[float, bool]] | None = None
    """For boxes that state them, by position: the probability, and whether it is a region to ignore."""


def match_questions(submissions: list[Submission]) -> list[Submission]:
    """Where each task names a category, a form's one fixed label stands for it. Other labels overrule it."""
    for submission in submissions:
        submission.boxes = [(category_name(category), box) for category, box in submission.boxes]
        submission.asked = submission.asked and category_name(submission.asked)
    asked = {submission.asked for submission in submissions}
    drawn = {category for submission in submissions for category, _ in submission.boxes}
    if not drawn <= asked:
        for submission in submissions:
            if len(drawn) > 1:
                submission.asked = None
            elif submission.asked:
                submission.boxes = [(submission.asked, box) for _, box in submission.boxes]
    return submissions


def _latest(submissions: list[Submission], repairs: Repairs) -> list[Submission]:
    """A person has one vote on a question."""
    kept: dict[tuple[str, str, str | None], Submission] = {}
    for submission in submissions:
        if len(submission.boxes) > MAX_BOXES:
            raise PartloopError(f"{submission.image} has more than the limit of {MAX_BOXES:,} boxes")
        key = submission.image, submission.worker, submission.asked
        if kept.pop(key, None):
            repairs.add(Repair.REPLACED, submission.image)
        kept[key] = submission
    return list(kept.values())


def as_answers(submissions: list[Submission], repairs: Repairs) -> list[Answer]:
    submissions = _latest(submissions, repairs)
    offered = list(
        dict.fromkeys(category for submission in submissions for category, _ in submission.boxes)
    ) or [""]
    answers: list[Answer] = []
    for submission in submissions:
        drawn: dict[str, dict[Box, None]] = (
            {category: {} for category in offered} if submission.asked is None else {submission.asked: {}}
        )
        unusable = set(map(category_name, submission.unread))
        for _ in submission.unread:
            repairs.add(Repair.NOT_A_BOX, submission.image)
        if unusable and not submission.boxes:
            unusable = set(drawn)
        for category, raw in submission.boxes:
            box = repairs.tidy(raw, submission.size, submission.image)
            boxes = drawn.setdefault(category, {})
            if box is None:
                unusable.add(category)
            elif box in boxes:
                repairs.add(Repair.REPEATED, submission.image)
            else:
                boxes[box] = None
        # Someone whose only box is unusable did not say "no object".
        for category, boxes in drawn.items():
            if boxes or category not in unusable:
                answers.append(
                    Answer(submission.image, category, submission.worker, tuple(boxes), submission.size)
                )
    return answers


def add_to_draft(submissions: list[Submission], path: Path, draft: Draft) -> None:
    questions = defaultdict(list)
    for submission in _latest(submissions, draft.repairs):
        questions[submission.image, submission.asked].append(submission)
    home, shared, every_annotator = path.parent, {}, draft.every_annotator
    for (image, asked), opinions in questions.items():
        opinions = [submission for submission in opinions if submission.trusted] or opinions
        if len(opinions) > 1:
            shared[image] = Repair.POOLED if every_annotator else Repair.LATEST
        entry = draft.photo(image, home)
        if asked:
            entry.checked = (entry.checked or {}) | {asked: 1.0}
        for submission in opinions if every_annotator else opinions[-1:]:
            entry.size = entry.size or submission.size
            entry.fractions |= submission.fractions
            entry.unread += submission.unread
            details = submission.details or {}
            with reading(path):
                for position, (category, box) in enumerate(submission.boxes):
                    entry.add(category, box, *details.get(position, (1.0, False)))
    for image, repair in shared.items():
        draft.repairs.add(repair, image)
