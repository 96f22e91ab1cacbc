"""Choosing a category's threshold by score, by probability or by the precision wanted."""

import logging
import math
from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import Any, NoReturn, Self

from partloop import _core
from partloop.errors import PartloopError

log = logging.getLogger(__name__)

Setting = float | Mapping[str | None, float] | Mapping[str, float]
"""One number for all categories, or one for each that is named. The key None stands for all the others."""


def choose_thresholds(
    categories: Sequence[_core.Category],
    threshold: Setting | None = None,
    confidence: Setting | None = None,
    precision: Setting | None = None,
) -> list[float]:
    """Each category's lowest score. One that no setting covers keeps its own."""
    names = [category.name for category in categories]
    rules: dict[str | None, tuple[Callable[[_core.Category, float], float], float]] = {}
    for kind, setting, convert in (
        ("threshold", threshold, lambda _, score: score),
        ("confidence", confidence, _core.Category.score_at),
        ("precision", precision, _score_for_precision),
    ):
        for name, value in _checked(kind, setting, names).items():
            if name in rules:
                whom = name or "a category"
                raise PartloopError(f"give {whom} only one of a threshold, a confidence and a precision")
            rules[name] = convert, float(value)
    return [
        rule[0](category, rule[1]) if (rule := rules.get(name, rules.get(None))) else category.threshold
        for name, category in zip(names, categories, strict=True)
    ]


def _checked(kind: str, setting: Setting | None, names: Sequence[str]) -> Mapping[Any, float]:
    if setting is None:
        return {}
    given: Mapping[Any, float] = setting if isinstance(setting, Mapping) else {None: setting}
    for name, value in given.items():
        if name is not None and name not in names:
            raise PartloopError(f"the model has no category {name!r}; it has {', '.join(names)}")
        if not isinstance(value, Real) or math.isnan(value):
            raise PartloopError(f"{kind} must be a number, not {value!r}")
        if kind != "threshold" and not 0 <= value <= 1:
            raise PartloopError(f"{kind} must lie between 0 and 1, not {value:g}")
    return given


def _score_for_precision(category: _core.Category, wanted: float) -> float:
    """The lowest score down to which the held-out detections were, and were likely to be, so precise."""
    curve = category.validation.curve
    reached = [score for score, found, _, expected in curve if min(found, expected) >= wanted]
    if reached:
        return reached[-1]
    score = category.score_at(wanted)
    log.warning(
        "%s: no held-out detections show %s precision, so only boxes that are at least %s likely are kept",
        *(category.name, f"{wanted:.0%}", f"{wanted:.0%}"),
    )
    return score


class LiveThresholds(dict[str, float]):
    """A number for each of a model's categories. Assigning to it changes the model."""

    def __init__(self, values: Mapping[str, float], apply: Callable[[Mapping[str, float]], None]) -> None:
        super().__init__(values)
        self._apply = apply

    def update(self, *args: Any, **named: float) -> None:
        changes = dict(*args, **named)
        self._apply(changes)
        super().update(changes)

    def __setitem__(self, name: str, value: float) -> None:
        self.update({name: value})

    def __ior__(self, changes: Any) -> Self:  # type: ignore[override, misc]
        self.update(changes)
        return self

    def _refuse(self, *_: Any) -> NoReturn:
        raise PartloopError("a model has one threshold for each category; it can only be assigned to")

    __delitem__ = pop = popitem = clear = setdefault = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy is a plain dict."""
        return dict, (dict(self),)
