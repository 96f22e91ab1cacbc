"""What each round achieved, and what each model was trained from."""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from partloop.data.labels import Answer
from partloop.data.scores import PaperScores, Scores
from partloop.data.tasks import Action, Response

TEST_SET, CROSS_VALIDATION = "test set", "cross-validation"
_ZERO = PaperScores(0.0, 0.0, 0.0)


@dataclass(frozen=True, slots=True, kw_only=True)
class CategoryResult:
    """Counts are running totals. The scores are those of `data.scores.Scores`.

    In rounds that version 0.1 stored, only `paper` and `ap50` were measured, and the others are None.
    """

    answers: int
    positives: int
    """Photos labelled with at least one box."""
    f: float | None = 0.0
    precision: float | None = 0.0
    recall: float | None = 0.0
    ap: float | None = 0.0
    ap50: float = 0.0
    ap75: float | None = 0.0
    paper: PaperScores = _ZERO
    estimate: float | None = 0.0
    """F by cross-validation on the project's own labels. It steers the loop; the test set never does."""
    unscored: str = ""
    """Why nothing was measured, if so. The scores are then 0, and count in no mean."""

    @property
    def scores(self) -> Scores | None:
        """None if the scores over every box were not measured."""
        if self.unscored or self.f is None:
            return None
        assert self.ap is not None and self.ap75 is not None
        assert self.precision is not None and self.recall is not None
        return Scores(self.ap, self.ap50, self.ap75, self.precision, self.recall, self.f, self.paper)


@dataclass(frozen=True, slots=True, kw_only=True)
class Round(CategoryResult):
    """Counts are summed over the categories, and scores are the unweighted means of those that have any."""

    round: int
    spent: float
    """In dollars."""
    measured_by: str
    """Where the scores come from: "test set" or "cross-validation"."""
    basis: str
    """Names the kind of scores, the test set and the categories. Only rounds that share it are comparable."""
    categories: dict[str, CategoryResult]
    trained: bool = True
    """False while no category has enough boxes for a detector."""
    minutes: float = 0.0
    """People's time, where it was recorded."""
    model_labelled: bool = False
    """Whether the scores were measured against labels of which some are a model's."""


@dataclass(frozen=True, slots=True)
class ModelInputs:
    """All that a model and its scores depend on. When these change, it is trained again."""

    features: str = ""
    settings: str = ""
    """The settings that shape the labels."""
    given: int = 0
    bought: int = 0
    """The numbers of answers that came unasked, and that were ordered."""
    test_photos: tuple[str, ...] = ()
    """The project's photos that were left out because the test set has them."""
    test: str | None = ""
    """A digest of the test set, or None if it is not known."""

    @classmethod
    def counting(cls, responses: Iterable[Response]) -> Self:
        """With the numbers of answers that were new or changed, so that repeating one trains nothing."""
        counts: Counter[bool] = Counter()
        last: dict[tuple[str, str, str], Answer] = {}
        for response in responses:
            counts[response.bought] += response.action is Action.WITHDRAWAL
            for answer in response.answers:
                key = answer.image, answer.category, answer.worker
                counts[response.bought] += last.get(key) != answer
                last[key] = answer
        return cls(given=counts[False], bought=counts[True])


def label_settings(categories: Iterable[str], consensus: str, min_tasks: int, negatives: str) -> str:
    """The settings that shape the labels, as `ModelInputs` holds them."""
    return json.dumps([sorted(categories), consensus, min_tasks, negatives])


@dataclass(frozen=True, slots=True)
class ModelRecord:
    file: str = ""
    """Relative to the project; empty while there are too few boxes to train on."""
    checksum: str = ""
    inputs: ModelInputs = ModelInputs()
    scores: Round | None = None
    id: int = 0
