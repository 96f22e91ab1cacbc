"""Summing up a round."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import fields, replace
from statistics import fmean
from typing import Any

from partloop.data.labels import Labels
from partloop.detector import Evaluation
from partloop.loop.history import Round, Standing

_COUNTS = ("answers", "positives")


def sum_up(
    number: int,
    categories: list[str],
    labels: Labels,
    bought: Mapping[str, int],
    cents: int,
    estimated: Evaluation | None,
    test: Labels | None,
    tested: Evaluation | None,
) -> Round:
    """The evaluations are None while there is no model."""
    positives = Counter(
        category
        for photo in labels.photos
        for category in {found.category for found in photo.annotations if not found.ignore}
    )

    def score(evaluation: Evaluation | None, category: str, name: str) -> float:
        known = evaluation is not None and category in evaluation.categories
        return float(getattr(evaluation.categories[category], name)) if evaluation and known else 0.0

    measured = tested if test else estimated
    standings = {
        category: Standing(
            bought.get(category, 0),
            positives[category],
            **{name: score(measured, category, name) for name in ("f", "precision", "recall", "ap50")},
            estimate=score(estimated, category, "ap50"),
        )
        for category in categories
    }
    scored = [standings[name] for name in (test.categories if test else categories)]
    overall: dict[str, Any] = {
        field.name: fmean(getattr(row, field.name) for row in scored)
        for field in fields(Standing)
        if field.name not in _COUNTS
    }
    return Round(
        answers=sum(bought.values()),
        positives=positives.total(),
        **overall,
        round=number,
        spent=cents / 100,
        measured_by="test set" if test else "cross-validation",
        categories=standings,
        trained=estimated is not None,
    )


def with_spending_of(earlier: Round, scored: Round) -> Round:
    """A round that is scored again is not charged for what the next one has bought so far."""
    bought = {name: row.answers for name, row in earlier.categories.items()}
    standings = {name: replace(row, answers=bought.get(name, 0)) for name, row in scored.categories.items()}
    return replace(scored, answers=earlier.answers, spent=earlier.spent, categories=standings)
