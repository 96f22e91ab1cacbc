"""When a category gets no more questions."""

from collections.abc import Mapping, Sequence

from partloop.project.history import Round

NO_PHOTOS = "ran out of photos worth asking about"
UNTRUSTED = "the model cannot be trusted with"
_GAIN = 0.01


def still_improves(rounds: Sequence[Round], category: str, patience: int, warm_up: int = 0) -> bool:
    """False once `patience` rounds of new answers have not raised the estimate above its best earlier one.

    The first `warm_up` estimates are passed over, unless they are 0.
    """
    results = (past.categories[category] for past in rounds if category in past.categories)
    estimates = list({row.answers: row.estimate for row in results if row.estimate is not None}.values())
    estimates = [estimate for index, estimate in enumerate(estimates) if index >= warm_up or not estimate]
    if not patience or len(estimates) <= patience:
        return True
    return max(estimates[-patience:]) > max(estimates[:-patience]) + _GAIN


def explain(reasons: Mapping[str, str]) -> str:
    """One clause for each reason, with the categories that it applies to."""
    alike: dict[str, list[str]] = {}
    for category, reason in reasons.items():
        alike.setdefault(reason, []).append(category)
    return "; ".join(f"{', '.join(categories)} {reason}" for reason, categories in alike.items())
