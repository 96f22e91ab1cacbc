"""Merging the answers, with priors from classifiers that are fitted to them."""

from collections.abc import Iterable, Sequence
from statistics import fmean

from partloop.data.labels import Answer, Key
from partloop.data.predictions import Predictions
from partloop.data.tasks import OWNER, Response, current_answers, is_model
from partloop.labelling.fusion import FusionOptions, MergedLabels, fuse
from partloop.labelling.priors import Priors


def merge(
    responses: Sequence[Response], options: FusionOptions, priors: Priors, votes: Predictions
) -> MergedLabels:
    """The classifiers learn from a plain count of the answers; their leave-one-out scores are the priors."""
    answers = current_answers(responses)
    log_odds = priors.of_questions(answers, _shares_present(answers)) if options.is_weighted else {}
    return fuse(responses, options, log_odds, votes)


def _shares_present(answers: Iterable[Answer]) -> dict[Key, float]:
    """The share who saw the category. The owner's answer hides the crowd's, and any person's a model's."""
    votes: dict[Key, dict[int, list[bool]]] = {}
    for answer in answers:
        rank = 2 if answer.worker == OWNER else 0 if is_model(answer.worker) else 1
        by_rank = votes.setdefault((answer.image, answer.category), {})
        by_rank.setdefault(rank, []).append(bool(answer.boxes) or answer.unboxed)
    return {key: fmean(by_rank[max(by_rank)]) for key, by_rank in votes.items()}
