"""What each round achieved."""

from collections.abc import Sequence
from dataclasses import dataclass

from partloop.loop.store import Store

_GAIN = 0.01


@dataclass(frozen=True, slots=True)
class Standing:
    """Counts are running totals. A category that has no detector yet scores 0."""

    answers: int
    positives: int
    """Photos labelled with at least one box."""
    f: float
    precision: float
    recall: float
    ap50: float
    estimate: float
    """AP by cross-validation on the project's own labels. It steers the loop; the test set never does."""


@dataclass(frozen=True, slots=True)
class Round(Standing):
    """Counts are summed over the categories, and scores are their unweighted means."""

    round: int
    spent: float
    measured_by: str
    """Where the scores come from: "test set" or "cross-validation"."""
    categories: dict[str, Standing]
    trained: bool = True
    """False while no category has enough boxes for a detector."""


def read_rounds(store: Store) -> list[Round]:
    rounds = store.rounds()
    for summary in rounds:
        summary["categories"] = {name: Standing(**row) for name, row in summary["categories"].items()}
    return [Round(**summary) for summary in rounds]


def still_improves(rounds: Sequence[Round], category: str, patience: int) -> bool:
    """False once `patience` rounds of new answers have not raised the category's estimate."""
    standings = [past.categories[category] for past in rounds if category in past.categories]
    estimates = list({row.answers: row.estimate for row in standings if row.estimate > 0}.values())
    if not patience or len(estimates) <= patience:
        return True
    return max(estimates[-patience:]) > estimates[-patience - 1] + _GAIN
