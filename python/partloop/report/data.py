"""The plain data that a report and a comparison are drawn from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from partloop.data.boxes import Box
from partloop.data.labels import Answer, LabelledPhoto


@dataclass(frozen=True, slots=True)
class Scores:
    f: float
    precision: float
    recall: float
    ap50: float


@dataclass(frozen=True, slots=True)
class RoundRow:
    """Counts and money are running totals."""

    round: int
    answers: int
    spent: float
    """In dollars."""
    positives: int
    mean: Scores | None = None
    """None if no detector could be trained yet."""
    categories: Mapping[str, Scores] = field(default_factory=dict)
    label_accuracy: float | None = None
    """The share of the merged labels that are right, where the truth is known."""


@dataclass(frozen=True, slots=True)
class WorkerRow:
    name: str
    tasks: int
    score: float
    careless: bool = False


@dataclass(frozen=True, slots=True)
class DoubtfulLabel:
    photo: LabelledPhoto
    """With its path, size and credit. Its annotations of this category are the merged label."""
    category: str
    doubt: float
    answers: Sequence[Answer]


@dataclass(frozen=True, slots=True)
class Trial:
    """The detector's best window for one category in a labelled photo that it did not train on."""

    photo: LabelledPhoto
    """With its path, size, credit and true boxes."""
    category: str
    box: Box | None
    margin: float
    """The window's score less the threshold."""
    astray: bool
    """Whether the window matches neither a true box nor an ignored region."""


@dataclass(frozen=True, slots=True)
class Report:
    title: str
    facts: Mapping[str, str] = field(default_factory=dict)
    """The settings to show under the title, such as the crowd and the strategy."""
    rounds: Sequence[RoundRow] = ()
    cross_validated: bool = False
    """Whether the scores are estimates from the crowd's own labels, for want of a test set."""
    workers: Sequence[WorkerRow] = ()
    doubtful: Sequence[DoubtfulLabel] = ()
    """The most doubtful first. The page shows twelve."""
    trials: Sequence[Trial] = ()
    """The page shows the twelve worst mistakes among them."""
    filters: Mapping[str, Sequence[NDArray[Any]]] = field(default_factory=dict)
    """Each category's HOG root filters, (rows, columns, 31 or 32). Empty for deep features."""
    notes: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class Run:
    """One seed of one set-up in a comparison."""

    name: str
    """Runs of the same name are averaged."""
    rounds: Sequence[RoundRow]
    workers: Sequence[WorkerRow] = ()
    experts: bool = False
    """Whether it kept only experts. It is drawn against the runs of its name that kept everyone."""
    facts: Mapping[str, str] = field(default_factory=dict)
    """Its settings. Those that all runs share are shown under the title, and the rest beside its name."""
    categories: int = 1
    """How many categories its counts are summed over."""
    cross_validated: bool = False
