"""Summing up a round."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

from partloop.data.labels import Labels
from partloop.data.scores import NO_BOXES, NO_DETECTOR, Scores
from partloop.data.tasks import Response, answers_bought
from partloop.loop.train import Trained
from partloop.project.history import CROSS_VALIDATION, TEST_SET, CategoryResult, Round


def sum_up(
    number: int,
    categories: Sequence[str],
    labels: Labels,
    responses: Sequence[Response],
    cents: int,
    trained: Trained | None,
    test_digest: str,
) -> Round:
    """`labels` are those that were trained on. An empty `test_digest` means that there is no test set."""
    bought = answers_bought(responses)
    positives = Counter(
        category
        for photo in labels.photos
        for category in {found.category for found in photo.annotations if not found.ignore}
    )
    estimated = trained.estimated if trained else None
    measured = trained.tested if trained and test_digest else estimated
    detected = set(trained.model.categories) if trained else set()

    def result(category: str) -> CategoryResult:
        estimate = estimated.categories.get(category) if estimated else None
        return CategoryResult(
            answers=bought[category],
            positives=positives[category],
            estimate=estimate.f if estimate else 0.0,
            **_scores(measured.categories.get(category) if measured else None, category in detected),
        )

    measured_by = TEST_SET if test_digest else CROSS_VALIDATION
    return Round(
        answers=bought.total(),
        positives=positives.total(),
        estimate=estimated.mean.f if estimated else 0.0,
        **_scores(measured.mean if measured else None, bool(detected)),
        round=number,
        spent=cents / 100,
        measured_by=measured_by,
        basis=f"every box, by {f'{measured_by} {test_digest}'.strip()}, for {', '.join(sorted(categories))}",
        categories={category: result(category) for category in categories},
        trained=trained is not None,
        minutes=sum(response.seconds or 0 for response in responses) / 60,
        model_labelled=not test_digest and any(photo.model_labelled for photo in labels.photos),
    )


def _scores(scores: Scores | None, has_detector: bool) -> dict[str, Any]:
    if scores is None:
        return {"unscored": NO_BOXES if has_detector else NO_DETECTOR}
    return {field.name: getattr(scores, field.name) for field in fields(Scores)}


def with_spending_of(earlier: Round, scored: Round) -> Round:
    """A round that is scored again is not charged for what the next one has bought so far."""
    bought = {name: row.answers for name, row in earlier.categories.items()}
    results = {name: replace(row, answers=bought.get(name, 0)) for name, row in scored.categories.items()}
    return replace(
        scored, answers=earlier.answers, spent=earlier.spent, minutes=earlier.minutes, categories=results
    )
