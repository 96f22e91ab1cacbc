"""What the owner is shown for a second look: likely faults, the crowd's doubts, and then their own labels."""

from partloop.checking.faults import find_faults
from partloop.data.findings import LIKELY, Finding
from partloop.data.labels import Annotation, Key
from partloop.data.tasks import Batch, Instructions, Kind, Question, Request, Task
from partloop.project.folder import ProjectFolder
from partloop.project.queries import confirmed_labels, merged_labels, owners_labels
from partloop.project.settings import About
from partloop.project.store import PredictionSource


def findings(project: ProjectFolder) -> list[Finding]:
    """The label check's findings, from the last model's held-out detections, the surest first.

    It only reads, and runs no network. A label that the owner has reviewed is not questioned again.
    """
    detections: dict[str, list[Annotation]] = {}
    for (image, category), found in project.store.predictions(PredictionSource.HELD_OUT).items():
        detections.setdefault(image, []).extend(
            Annotation(category, one.box, one.probability) for one in found
        )
    reviewed = _last_reviews(project)
    found_faults = find_faults(confirmed_labels(project), detections)
    return [one for one in found_faults if (one.image, one.category) not in reviewed]


def review_batch(project: ProjectFolder, count: int) -> Batch:
    """At most `count` review tasks.

    Of the owner's labels, those longest without a review come first; among them those likeliest to be at
    fault, and then the newest.
    """
    merged, reviews = merged_labels(project), _last_reviews(project)
    verdicts, faults = merged.consensus.verdicts, dict[Key, float]()
    for finding in findings(project):
        for category in (finding.category, finding.fix and finding.fix.category):
            if category and (finding.image, category) in verdicts:
                faults.setdefault((finding.image, category), finding.probability)
    likely = [key for key, probability in faults.items() if probability >= LIKELY]
    own = [key for key in owners_labels(project) if key in verdicts]
    own.sort(key=lambda key: (reviews.get(key, 0), -faults.get(key, 0)))
    keys = [
        key for key in dict.fromkeys([*likely, *merged.in_doubt(), *own]) if project.path_of(key[0]).exists()
    ]
    questions = [Question(*key, tuple(found.box for found in verdicts[key].objects)) for key in keys[:count]]
    serials = (one.task.serial for one in project.store.responses() if one.task.kind is Kind.REVIEW)
    about, serial = project.settings.about, max(serials, default=0) + 1
    return Batch(
        [Request(Task(Kind.REVIEW, (question,), serial)) for question in questions],
        {name: Instructions(about.get(name, About()).description) for name in project.categories()},
    )


def _last_reviews(project: ProjectFolder) -> dict[Key, int]:
    """For each label that was reviewed, the number of its last review."""
    reviews = (one for one in project.store.responses() if one.task.kind is Kind.REVIEW and not one.is_skip)
    return {key: one.task.serial for one in reviews for key in one.task.keys}
