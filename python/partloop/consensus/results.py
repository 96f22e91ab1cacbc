"""What goes into a merge besides the answers, and what comes out. All of it is plain data."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from partloop.data.boxes import Box
from partloop.data.labels import Annotation, Answer, Key


@dataclass(frozen=True, slots=True)
class Evidence:
    """What is known apart from the crowd's answers."""

    trusted_workers: Collection[str] = ()
    """Their answer settles a question, under every method. No name is trusted unless it is listed."""
    known: Sequence[Answer] = ()
    """Examples and corrections, under any worker's name. They outrank everyone, the last one first, and are
    checks on the workers."""
    presence: Mapping[Key, float] = field(default_factory=dict)
    """A classifier's log-odds that the photo holds the category. Questions may be left out.

    Each must be a leave-one-out score: it must not depend on the answers to its own question."""
    detections: Mapping[Key, Sequence[tuple[Box, float]]] = field(default_factory=dict)
    """Boxes and their probabilities, from a detector that did not train on that photo."""
    model_workers: Collection[str] = ()
    """Workers that are models. They label only what no person has, and people's labels calibrate them."""


@dataclass(frozen=True, slots=True)
class Verdict:
    """The merged answer to one question."""

    presence: float
    """The probability that the photo holds at least one object."""
    objects: tuple[Annotation, ...]
    """The accepted boxes, surest first."""
    disputed: tuple[Annotation, ...]
    """Regions that may hold an object, to be neither learnt nor mined. Their `ignore` is set."""
    completeness: float
    """The probability that no object lies outside `objects` and `disputed`."""
    doubt: float
    """From 0 to 1: about the share of the label that is expected to be wrong, missed or loose."""
    settled: bool
    """Whether another answer is not worth buying."""
    answers: int
    needs_boxes: bool = False
    """The category was reported present, but no box is accepted yet. It is no negative; its doubt is 1."""
    by_model: bool = False
    """The label rests on a model's answer, and is to be called model-labelled."""


@dataclass(frozen=True, slots=True)
class WorkerRecord:
    score: float
    """From 0 to 1: the F1 of their answers against the merged labels. A right answer with no box scores 1."""
    tasks: int
    careless: bool = False
    """Their answers are shown to say next to nothing about the photos."""


@dataclass(frozen=True, slots=True)
class Consensus:
    """A question that nobody answered has no verdict: it is unlabelled, not a negative."""

    verdicts: dict[Key, Verdict]
    workers: dict[str, WorkerRecord]

    def presence(self) -> dict[Key, float]:
        """Each question's probability of presence, on which to fit the classifier of `Evidence.presence`."""
        return {key: verdict.presence for key, verdict in self.verdicts.items()}
