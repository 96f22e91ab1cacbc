"""What the owner is shown for a second look: the labels that the crowd left in doubt, and then their own."""

from partloop.data.labels import Annotation, Key
from partloop.data.tasks import Batch, Instructions, Kind, Question, Request, Task
from partloop.labelling.checks import disagreement
from partloop.project.folder import ProjectFolder
from partloop.project.queries import merged_labels, owners_labels
from partloop.project.settings import About
from partloop.project.store import PredictionSource


def review_batch(project: ProjectFolder, count: int) -> Batch:
    """At most `count` review tasks.

    Of the owner's labels, those longest without a review come first; among them those that the detector
    disputes most, and then the newest.
    """
    store, merged = project.store, merged_labels(project)
    verdicts, ignored = merged.consensus.verdicts, store.ignored_regions()
    predictions = store.predictions(PredictionSource.HELD_OUT)
    reviews = [one for one in store.responses() if one.task.kind is Kind.REVIEW]
    sittings = {key: one.task.serial for one in reviews if not one.is_skip for key in one.task.keys}
    sitting = max((one.task.serial for one in reviews), default=0) + 1

    def rank(key: Key) -> tuple[int, float]:
        regions = (Annotation(key[1], box, ignore=True) for box in ignored.get(key, ()))
        return sittings.get(key, 0), -disagreement(
            [*verdicts[key].objects, *regions], predictions.get(key, ())
        )

    own = sorted((key for key in owners_labels(project) if key in verdicts), key=rank)
    keys = [key for key in dict.fromkeys([*merged.in_doubt(), *own]) if project.path_of(key[0]).exists()]
    questions = [Question(*key, tuple(found.box for found in verdicts[key].objects)) for key in keys[:count]]
    about = project.settings.about
    return Batch(
        [Request(Task(Kind.REVIEW, (question,), sitting)) for question in questions],
        {name: Instructions(about.get(name, About()).description) for name in project.categories()},
    )
