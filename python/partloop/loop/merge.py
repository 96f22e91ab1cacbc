"""Merging the answers, with priors from classifiers that are fitted to them."""

from collections.abc import Sequence

from partloop.data.predictions import Predictions
from partloop.data.tasks import Response, current_answers
from partloop.labelling.fusion import FusionOptions, MergedLabels, fuse
from partloop.labelling.priors import Priors


def merge(
    responses: Sequence[Response], options: FusionOptions, priors: Priors, votes: Predictions
) -> MergedLabels:
    """A first merge labels the photos for the classifiers, whose leave-one-out scores go into a second."""
    first = fuse(responses, options, {}, votes)
    if not options.is_weighted:
        return first
    log_odds = priors.of_questions(current_answers(responses), first.consensus.presence())
    return fuse(responses, options, log_odds, votes) if log_odds else first
