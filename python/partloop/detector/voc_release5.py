"""Reading the star models of voc-release5 (Girshick, Felzenszwalb and McAllester)."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.io import loadmat

from partloop import _core
from partloop.errors import PartloopError

# These models learnt from photos of about 500 pixels, where a root covers at least twice this share.
_SMALLEST = 0.05


def read_star_model(path: Path) -> _core.Detector:
    try:
        model = loadmat(path, squeeze_me=True, struct_as_record=False, mat_dtype=True)["model"]
        return _core.Detector([_StarModel(model).category(getattr(model, "class", path.stem))])
    except PartloopError as error:
        raise PartloopError(f"{path}: {error}") from error
    except Exception as error:  # A foreign or damaged file can fail anywhere in SciPy or below.
        raise PartloopError(f"{path} is damaged, or is not a voc-release5 model ({error!r})") from error


def _require_star(condition: object) -> None:
    if not condition:
        raise PartloopError(
            "this is a grammar model; only mixtures of star models with parts one octave down can be read"
        )


def _at(items: Any, number: float) -> Any:
    """MATLAB counts from 1, and a list of one arrives as its item."""
    return np.atleast_1d(items)[int(number) - 1]


class _StarModel:
    def __init__(self, model: Any) -> None:
        self.model = model
        _require_star(model.type == "M")
        if (model.sbin, model.features.dim, model.features.extra_octave) != (8, 32, 0):
            raise PartloopError("only models with 8-pixel cells, 32 channels and no extra octave can be read")

    def category(self, name: object) -> _core.Category:
        rules = np.atleast_1d(_at(self.model.rules, self.model.start))
        regressions = np.atleast_1d(getattr(self.model, "bboxpred", []))
        components = [
            self.component(rule, regressions[index] if len(regressions) else None)
            for index, rule in enumerate(rules)
        ]
        pad_y, pad_x = map(int, self.model.maxsize)
        interval = int(self.model.interval)
        return _core.Category(str(name), components, self.model.thresh, interval, pad_x, pad_y, _SMALLEST)

    def component(self, rule: Any, regression: Any) -> _core.Component:
        _require_star(rule.type == "S")
        anchors = np.vstack(list(rule.anchor)).reshape(-1, 3).astype(int)
        _require_star(not anchors[0].any() and (anchors[1:, 2] == 1).all() and not np.any(rule.shiftwindow))
        moves = [_at(self.model.rules, symbol) for symbol in np.atleast_1d(rule.rhs)]
        _require_star(all(getattr(move, "type", None) == "D" for move in moves))
        root, *filters = map(self.filter, moves)
        _require_star(tuple(rule.detwindow) == root.shape[:2])
        parts = [
            _core.Part(weights, anchor[0], anchor[1], self.deformation(move))
            for weights, anchor, move in zip(filters, anchors[1:], moves[1:], strict=True)
        ]
        bias = sum(self.block(item.offset).item() for item in (rule, *moves)) * self.model.features.bias
        octaves = self.block(rule.loc).ravel()
        edges = ("x1", "y1", "x2", "y2") if hasattr(regression, "x1") else ()
        weights = [float(weight) for edge in edges for weight in getattr(regression, edge)]
        return _core.Component(root, parts, bias, [*octaves, 0], weights)

    def block(self, owner: Any) -> NDArray[np.float64]:
        block = _at(self.model.blocks, owner.blocklabel)
        return np.reshape(block.w, block.shape.astype(int), order="F").astype(np.float64)

    def filter(self, move: Any) -> NDArray[np.float64]:
        symbol = _at(self.model.symbols, move.rhs)
        _require_star(symbol.type == "T")
        entry = _at(self.model.filters, symbol.filter)
        return self.block(entry)[:, ::-1, _core.HOG_MIRROR] if entry.flip else self.block(entry)

    def deformation(self, move: Any) -> list[float]:
        costs = getattr(move, "def")
        a_x, b_x, a_y, b_y = self.block(costs).ravel()
        return [a_x, -b_x if costs.flip else b_x, a_y, b_y]
