"""Reading a project. Nothing here takes its lock or loads a network, so all of it works during a run."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from partloop.crowd.statement import Statement
from partloop.data.frames import clip_of
from partloop.data.labels import Key, LabelledPhoto, Labels
from partloop.data.tasks import (
    OWNER,
    UNTRUSTED_ADVICE,
    answers_bought,
    is_model,
    latest_responses,
    untrusted_categories,
)
from partloop.labelling.fusion import MergedLabels, fuse
from partloop.labelling.label_set import label_set
from partloop.project.folder import ProjectFolder
from partloop.project.history import Round
from partloop.project.store import PredictionSource
from partloop.sources import Photo


@dataclass(frozen=True, slots=True)
class Status:
    answers: int
    spent: float
    """Dollars for the work that is in. `money` says what is paid, owed, and reserved for work still out."""
    rounds: list[Round]
    budget: float | None
    money: Statement
    newest_model: Round | None
    """Its scores, if they are not those of the last round: it was trained since, and scored another way."""
    stop_reason: str
    """Why the last run stopped early, if it did."""
    model_labelled: int = 0
    """The labels, each of one photo and category, that rest on a model and on no person."""
    untrusted: tuple[str, ...] = ()
    """The categories that the model gave no labels for, because it does not know them."""

    def model_lines(self) -> list[str]:
        """What a reader must know of the model's part."""
        lines = [f"Model-labelled labels: {self.model_labelled}."] if self.model_labelled else []
        return lines + [
            f"The model cannot be trusted with {name}. {UNTRUSTED_ADVICE}." for name in self.untrusted
        ]


def status(project: ProjectFolder) -> Status:
    store = project.store
    with store.transaction(write=False):
        responses, rounds, newest = store.responses(), store.rounds(), store.newest_model().scores
        payments, sessions, reason = store.payments(), store.sessions(), store.stop_reason()
    money = Statement.of(payments, sessions, responses)
    has_model = any(is_model(response.worker) for response in responses)
    verdicts = merged_labels(project).consensus.verdicts if has_model else {}
    return Status(
        answers_bought(responses).total(),
        money.spent / 100,
        rounds,
        None if store.budget_cents is None else store.budget_cents / 100,
        money,
        None if newest in rounds[-1:] else newest,
        reason,
        sum(verdict.by_model for verdict in verdicts.values()),
        tuple(name for name in untrusted_categories(responses) if name in project.settings.categories),
    )


def merged_labels(project: ProjectFolder) -> MergedLabels:
    """The stored labels. If responses or settings have changed since, a merge under the stored priors."""
    store, options = project.store, project.fusion_options()
    stored, responses = store.labels(), store.responses()
    if stored and (stored.responses, stored.options) == (len(responses), options):
        return stored
    return fuse(
        responses, options, stored.priors if stored else {}, store.predictions(PredictionSource.VOTES)
    )


def unlabelled(photos: Iterable[Photo], folder: Path) -> Iterator[LabelledPhoto]:
    """Photos that lie in `folder`, with their sizes, credits and groups, and no boxes yet."""
    for photo in photos:
        path, group = folder / photo.file, clip_of(photo.name)
        yield LabelledPhoto(photo.name, path, photo.width, photo.height, credit=photo.credit, group=group)


def confirmed_labels(project: ProjectFolder, test_photos: Collection[str] = ()) -> Labels:
    """The labels to export: none that was set aside or only assumed, and none of a test photo.

    test_photos: any besides those that the last run found.
    """
    store, merged = project.store, merged_labels(project)
    photos = unlabelled(store.photos().values(), project.photo_folder)
    labels = label_set(project.class_names(), photos, merged, store.ignored_regions())
    if aside := merged.count_set_aside():
        labels.notes.append(f"{aside} doubtful labels are left out; `partloop review` settles them.")
    tests = {*store.test_photos(), *test_photos}
    if count := sum(photo.name in tests for photo in labels.photos):
        labels.notes.append(f"{count} photos are left out because the test set has them.")
        labels.photos = [photo for photo in labels.photos if photo.name not in tests]
    answered = dict.fromkeys(answer.category for answer in store.answers())
    if unlisted := [name for name in answered if name not in merged.options.categories]:
        labels.notes.append(f"Labels of {', '.join(unlisted)} are left out; list them in categories again.")
    return labels


def owners_labels(project: ProjectFolder) -> list[Key]:
    """The questions that the owner has answered, the most recently answered first."""
    responses = (one for one in reversed(latest_responses(project.store.responses())) if one.worker == OWNER)
    return [*dict.fromkeys((answer.image, answer.category) for one in responses for answer in one.answers)]
