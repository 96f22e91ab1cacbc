"""Whether more labels are likely to help, judged from each category's learning curve."""

import math
from collections.abc import Sequence

from partloop.data.scores import NO_DETECTOR
from partloop.report.data import RoundRow

_FEW_POSITIVES = 50
_LEAST_GAIN = 0.02  # In AP50, for twice the positives.
_LEAST_GROWTH = 1.4  # A shorter stretch of the curve shows only noise.
_HIGH_AP50 = 0.95
_NAMED = 3


def outlook(rounds: Sequence[RoundRow]) -> str:
    """One sentence, or nothing before the first round."""
    if not rounds:
        return ""
    last = rounds[-1].categories
    if untrained := [name for name, row in last.items() if row.unscored == NO_DETECTOR]:
        return f"More labels are needed for {_listed(untrained)}: there are too few boxes to train on."
    ap50 = {name: row.result.ap50 for name, row in last.items() if row.result}
    if not ap50:
        return ""
    weak = sorted((name for name in ap50 if ap50[name] < _HIGH_AP50), key=ap50.__getitem__)
    if not weak:
        return f"More labels are unlikely to help: every AP50 is already {_HIGH_AP50} or more."
    gains = {name: gain for name in weak if (gain := _gain(rounds, name)) is not None}
    if rising := sorted(
        (name for name in gains if gains[name] >= _LEAST_GAIN), key=lambda name: -gains[name]
    ):
        return (
            f"More labels are likely to help, most of all for {rising[0]}, whose AP50 has lately risen by "
            f"{gains[rising[0]]:.2f} for each doubling of its positives"
            + (f"; also for {_listed(rising[1:])}." if rising[1:] else ".")
        )
    if few := [name for name in weak if last[name].positives < _FEW_POSITIVES]:
        return (
            f"More labels are likely to help, most of all for {few[0]}, which has an AP50 of "
            f"{ap50[few[0]]:.2f} from only {last[few[0]].positives} positives."
        )
    if unknown := [name for name in weak if name not in gains]:
        return (
            f"It is too early to tell whether more labels will help; {unknown[0]} has the most to gain, "
            f"with an AP50 of {ap50[unknown[0]]:.2f}."
        )
    return (
        "More labels of the same kind are unlikely to help much, as no category's AP50 is still rising; "
        f"checking the labels of {weak[0]}, the weakest, may do more."
    )


def _gain(rounds: Sequence[RoundRow], name: str) -> float | None:
    """The rise in AP50 for each doubling of the positives, since the round that had about half of them."""
    curve = [
        (row.positives, row.result.ap50)
        for done in rounds
        if done.is_comparable(rounds[-1]) and (row := done.categories.get(name)) and row.result
    ]
    positives, ap50 = curve[-1]
    earlier = [point for point in curve if 0 < point[0] * _LEAST_GROWTH <= positives]
    if not earlier:
        return None
    fewer, lower = min(earlier, key=lambda point: abs(math.log2(positives / point[0]) - 1))
    return (ap50 - lower) / math.log2(positives / fewer)


def _listed(names: Sequence[str]) -> str:
    shown = [*names[:_NAMED], f"{len(names) - _NAMED} more"] if len(names) > _NAMED else list(names)
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))
