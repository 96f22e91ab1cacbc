"""What each person drew, as readers find it, and how that becomes answers or labels."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from partloop.data.boxes import Box
from partloop.data.labels import Answer
from partloop.errors import PartloopError
from partloop.formats.draft import Draft
from partloop.formats.parsing import MAX_BOXES, category_name
from partloop.formats.repairs import Repair, Repairs


@dataclass(slots=True)
class Verdict:
    """One person's look at one photo."""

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


def match_questions(verdicts: list[Verdict]) -> list[Verdict]:
    """Where each task names a category, a form's one fixed label stands for it. Other labels overrule it."""
    for verdict in verdicts:
        verdict.boxes = [(category_name(category), box) for category, box in verdict.boxes]
        verdict.asked = verdict.asked and category_name(verdict.asked)
    asked = {verdict.asked for verdict in verdicts}
    drawn = {category for verdict in verdicts for category, _ in verdict.boxes}
    if not drawn <= asked:
        for verdict in verdicts:
            if len(drawn) > 1:
                verdict.asked = None
            elif verdict.asked:
                verdict.boxes = [(verdict.asked, box) for _, box in verdict.boxes]
    return verdicts


def _latest(verdicts: list[Verdict], repairs: Repairs) -> list[Verdict]:
    """A person has one vote on a question."""
    kept: dict[tuple[str, str, str | None], Verdict] = {}
    for verdict in verdicts:
        if len(verdict.boxes) > MAX_BOXES:
            raise PartloopError(f"{verdict.image} has more than the limit of {MAX_BOXES:,} boxes")
        key = verdict.image, verdict.worker, verdict.asked
        if kept.pop(key, None):
            repairs.add(Repair.REPLACED, verdict.image)
        kept[key] = verdict
    return list(kept.values())


def as_answers(verdicts: list[Verdict], repairs: Repairs) -> list[Answer]:
    verdicts = _latest(verdicts, repairs)
    offered = list(dict.fromkeys(category for verdict in verdicts for category, _ in verdict.boxes)) or [""]
    answers: list[Answer] = []
    for verdict in verdicts:
        drawn: dict[str, dict[Box, None]] = (
            {category: {} for category in offered} if verdict.asked is None else {verdict.asked: {}}
        )
        spoilt = set()
        for category, raw in verdict.boxes:
            box = repairs.tidy(raw, verdict.size, verdict.image)
            boxes = drawn.setdefault(category, {})
            if box is None:
                spoilt.add(category)
            elif box in boxes:
                repairs.add(Repair.REPEATED, verdict.image)
            else:
                boxes[box] = None
        # Someone whose only box is unusable did not say "no object".
        for category, boxes in drawn.items():
            if boxes or category not in spoilt:
                answers.append(Answer(verdict.image, category, verdict.worker, tuple(boxes), verdict.size))
    return answers


def add_to_draft(verdicts: list[Verdict], path: Path, draft: Draft) -> None:
    questions = defaultdict(list)
    for verdict in _latest(verdicts, draft.repairs):
        questions[verdict.image, verdict.asked].append(verdict)
    home, shared, every_annotator = path.parent, {}, draft.every_annotator
    for (image, asked), opinions in questions.items():
        opinions = [verdict for verdict in opinions if verdict.trusted] or opinions
        if len(opinions) > 1:
            shared[image] = Repair.POOLED if every_annotator else Repair.LATEST
        entry = draft.photo(image, home)
        if asked:
            entry.checked = (entry.checked or {}) | {asked: 1.0}
        for verdict in opinions if every_annotator else opinions[-1:]:
            entry.size = entry.size or verdict.size
            entry.fractions |= verdict.fractions
            for category, box in verdict.boxes:
                entry.add(category, box)
    for image, repair in shared.items():
        draft.repairs.add(repair, image)
