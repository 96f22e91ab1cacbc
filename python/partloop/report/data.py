"""The plain data that the pages are drawn from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from partloop.data.labels import Answer, LabelledPhoto
from partloop.data.scores import Analysis, PaperScores, Scores


@dataclass(frozen=True, slots=True)
class Result:
    """The scores to show. Those that a round of version 0.1 did not measure are None."""

    f: float
    precision: float
    recall: float
    ap50: float
    ap: float | None = None
    ap75: float | None = None
    other_f: float | None = None
    """The paper's F, or F over every box where the first three are the paper's."""

    @staticmethod
    def of(scores: Scores, paper: bool = False) -> "Result":
        """paper: lead with the paper's precision, recall and F."""
        first: Scores | PaperScores = scores.paper if paper else scores
        other_f = scores.f if paper else scores.paper.f
        return Result(first.f, first.precision, first.recall, scores.ap50, scores.ap, scores.ap75, other_f)


@dataclass(frozen=True, slots=True)
class CategoryRow:
    result: Result | None
    unscored: str = ""
    """Why there is no result."""
    answers: int = 0
    positives: int = 0


@dataclass(frozen=True, slots=True)
class RoundRow:
    """Counts and money are running totals."""

    round: int
    answers: int
    spent: float
    """In dollars."""
    positives: int
    mean: Result | None = None
    """Over the categories that have a result; None if none has."""
    categories: Mapping[str, CategoryRow] = field(default_factory=dict)
    label_accuracy: float | None = None
    """The share of the merged labels that are right, where the truth is known."""
    paper: bool = False
    """Whether precision, recall and F are the paper's."""
    cross_validated: bool = False
    """Whether the scores are estimates from the project's own labels, for want of a test set."""
    basis: str = ""
    """Changes with the test set and the categories."""
    minutes: float = 0.0
    """People's time, where it was recorded."""
    model_labelled: bool = False
    """Whether the scores were measured against labels of which some are a model's."""

    def is_comparable(self, other: "RoundRow") -> bool:
        return (self.paper, self.cross_validated, self.basis) == (
            other.paper,
            other.cross_validated,
            other.basis,
        )


@dataclass(frozen=True, slots=True)
class Totals:
    """Up to now, a round in progress included."""

    answers: int = 0
    spent: float = 0.0
    budget: float | None = None
    rehearsed: bool = False
    """Whether the money is only what a replayed or simulated crowd would have cost."""
    stopped: str = ""
    """Why the last run stopped."""
    minutes: float = 0.0
    simulated: bool = False
    """Whether the minutes are a simulation's."""
    owed: float = 0.0
    """The part of `spent` that the service has not yet been told to pay."""
    reserved: float = 0.0
    """For work that is still out."""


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
class Report:
    title: str
    facts: Mapping[str, str] = field(default_factory=dict)
    """The settings to show under the title, such as the crowd and the strategy."""
    rounds: Sequence[RoundRow] = ()
    totals: Totals = Totals()
    workers: Sequence[WorkerRow] = ()
    doubtful: Sequence[DoubtfulLabel] = ()
    """The most doubtful first. The page shows twelve."""
    analysis: Analysis | None = None
    """Of the newest model, on the photos that gave the last round's scores."""
    filters: Mapping[str, Sequence[NDArray[Any]]] = field(default_factory=dict)
    """Each category's HOG root filters, (rows, columns, 31 or 32). Empty for other features."""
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
    stopped: str = ""
    """Why it stopped. This is shown if it has no scores."""
