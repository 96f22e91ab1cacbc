"""Label fusion: the answers, the photos' priors and the detector's votes become one label a question."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median_high

from partloop.consensus import Consensus, Evidence, Verdict
from partloop.data.labels import Answer, Key
from partloop.data.predictions import Predictions
from partloop.data.tasks import OWNER, Response, current_answers, is_model

MOST_DOUBT = 0.6
"""A label with more doubt than this is set aside: it is neither trained on nor exported."""


@dataclass(frozen=True, slots=True)
class FusionOptions:
    categories: tuple[str, ...]
    """Answers about others are left out."""
    method: str = "auto"
    min_tasks: int = 0

    @property
    def is_weighted(self) -> bool:
        """Whether labels have probabilities. The voting methods give none."""
        return self.method == "auto"


@dataclass(frozen=True, slots=True)
class MergedLabels:
    consensus: Consensus
    priors: Mapping[Key, float]
    """The log-odds of presence that the photos themselves gave."""
    responses: int
    """How many of the project's responses went in."""
    options: FusionOptions

    def is_set_aside(self, verdict: Verdict) -> bool:
        return verdict.needs_boxes or (self.options.is_weighted and verdict.doubt > MOST_DOUBT)

    def count_set_aside(self) -> int:
        return sum(map(self.is_set_aside, self.consensus.verdicts.values()))

    def in_doubt(self) -> list[Key]:
        """The most doubtful first. The owner's labels are never in doubt."""
        doubts = {key: verdict.doubt for key, verdict in self.consensus.verdicts.items() if verdict.doubt > 0}
        return sorted(doubts, key=lambda key: -doubts[key])


def fuse(
    responses: Sequence[Response], options: FusionOptions, priors: Mapping[Key, float], votes: Predictions
) -> MergedLabels:
    """Merge all of a project's responses.

    `priors` are log-odds of presence, and `votes` come from a detector that did not train on that photo.
    """
    from partloop.consensus import merge_answers

    wanted = set(options.categories)
    answers = [answer for answer in current_answers(responses) if answer.category in wanted]
    evidence = Evidence(
        trusted_workers={OWNER},
        presence=priors,
        detections={key: [(one.box, one.probability) for one in found] for key, found in votes.items()},
        model_workers={answer.worker for answer in answers if is_model(answer.worker)},
    )
    consensus = merge_answers(
        answers, options.method, evidence, min_tasks=min(options.min_tasks, _median_tasks(answers))
    )
    used = {key: priors[key] for key in consensus.verdicts if key in priors}
    return MergedLabels(consensus, used, len(responses), options)


def _median_tasks(answers: Sequence[Answer]) -> int:
    """The highest `min_tasks` that keeps half of the crowd's answers. Early on, nobody has given many."""
    workers = [one.worker for one in answers if one.worker != OWNER and not is_model(one.worker)]
    tasks = Counter(workers)
    return median_high(tasks[worker] for worker in workers) if workers else 0
