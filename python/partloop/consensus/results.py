"""What goes into a merge besides the answers, and what comes out."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

from partloop.data.boxes import Box
from partloop.data.labels import Annotation, Answer, Key


@dataclass(frozen=True, slots=True)
class Evidence:
    """What is known apart from the crowd's answers."""

    trusted_workers: Collection[str] = ()
    """Their answer settles a question, under every method."""
    known: Sequence[Answer] = ()
    """Examples and corrections. They outrank everyone, the last one first, and are checks on the workers."""
    presence: Callable[[Mapping[Key, float]], Mapping[Key, float]] | None = None
    """From the current probabilities of presence to the log-odds that the photos themselves give.

    A question's log-odds must not depend on its own probability. Questions may be left out."""
    detections: Mapping[Key, Sequence[tuple[Box, float]]] = field(default_factory=dict)
    """Boxes and their probabilities, from a detector that did not train on that photo."""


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


@dataclass(frozen=True, slots=True)
class WorkerRecord:
    score: float
    """From 0 to 1: the F1 of their answers against the merged labels. A right "no object" counts as a hit."""
    tasks: int
    careless: bool = False
    """Their answers are shown to say next to nothing about the photos."""


@dataclass(frozen=True, slots=True)
class Consensus:
    """A question that nobody answered has no verdict: it is unlabelled, not a negative."""

    verdicts: dict[Key, Verdict]
    workers: dict[str, WorkerRecord]
