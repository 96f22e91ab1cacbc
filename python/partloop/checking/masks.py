"""Boxes, as shares of a photo, against masks: each patch's probability of showing one class."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from partloop.context.regions import Indices
from partloop.data.boxes import Floats, iou
from partloop.data.pooling import Float32s

SURE = 0.5
_REACH = 0.4
_OF_THE_PEAK = 0.6
"""An unusual object has a faint mask. So within a box, this share of its highest value counts as sure."""
_FEWEST_PATCHES = 2
_WITHIN_A_MASK = np.pad(ndimage.generate_binary_structure(2, 1)[None], ((1, 1), (0, 0), (0, 0)))


def components(masks: Float32s) -> tuple[Indices, Floats]:
    """The box of each connected set of sure patches in (masks, rows, cols), and the number of its mask."""
    numbers = ndimage.label(masks > SURE, _WITHIN_A_MASK)[0]
    spans = ndimage.find_objects(numbers) if numbers.size else []
    found = np.array([(mask.start, x.start, y.start, x.stop, y.stop) for mask, y, x in spans], np.intp)
    found = found.reshape(-1, 5)[np.bincount(numbers.ravel())[1:] >= _FEWEST_PATCHES]
    return found[:, 0], found[:, 1:] / (masks.shape[2:0:-1] * 2)


@dataclass(frozen=True, slots=True)
class Extents:
    """For each box, in units of its width and height."""

    filled: Floats
    """(boxes, 2): how much of the width and the height the mask spans."""
    beyond: Floats
    """(boxes, 2): how much it spans near the box, outside it."""
    slack: Floats
    """(boxes, 4): the gap between each edge and the mask within."""
    cut: Floats
    """(boxes, 4): how far the mask runs on past each edge."""

    @staticmethod
    def of(boxes: Float32s, masks: Float32s, unlabelled: Float32s) -> "Extents":
        """Each box has its own mask, and that mask where no other label is, which alone counts outside it."""
        # For x and then y: the share of each column or row that lies before the low edge, and the high one.
        sizes, before = masks.shape[2:0:-1], []
        for axis, cells in enumerate(sizes):
            before.append(np.clip(boxes[:, axis::2].T[..., None] * cells - np.arange(cells), 0, 1))
        wide, tall = (high - low for low, high in before)
        both = np.stack([masks, unlabelled])
        profiles = (both * tall[:, :, None]).max(axis=2), (both * wide[:, None]).max(axis=3)
        axes = []
        for axis, ((own, free), (low, high)) in enumerate(zip(profiles, before, strict=True)):
            inside, cells = high - low, np.arange(sizes[axis])
            side = inside.sum(axis=1) + 1e-6
            ends = boxes[:, axis::2].T[..., None] * sizes[axis] + _REACH * np.array([-side, side])[..., None]
            near = np.diff(np.clip(ends - cells, 0, 1), axis=0)[0] - inside
            spans = [(own * inside).sum(axis=1), (free * near).sum(axis=1)]
            within = own * (inside > 0)
            within = np.minimum(within / (_OF_THE_PEAK * within.max(axis=1, keepdims=True) + 0.02), 1)
            for outside, step in ((low, 1), (1 - high, -1)):
                reached = np.maximum.accumulate(within[:, ::step], axis=1)[:, ::step]
                unbroken = np.minimum.accumulate(np.where(outside > 0, free, 1)[:, ::-step], axis=1)[
                    :, ::-step
                ]
                spans += [((1 - reached) * inside).sum(axis=1), (unbroken * outside).sum(axis=1)]
            axes.append(np.array(spans) / side)
        filled, beyond, low_slack, low_cut, high_slack, high_cut = np.stack(axes, axis=2)
        return Extents(filled, beyond, np.hstack([low_slack, high_slack]), np.hstack([low_cut, high_cut]))

    def moves(self) -> Floats:
        """What to add to x1, y1, x2 and y2 to fit the mask. A box keeps at least a tenth of each side."""
        moves: Floats = (np.minimum(self.slack, 0.45) - np.minimum(self.cut, 1)) * [1, 1, -1, -1]
        return moves

    def features(self) -> Floats:
        """They end with the IoU with the fitted box, how full the box is, and the mask's IoU with it."""
        both, box, cut = self.filled.prod(axis=1), np.array([0.0, 0, 1, 1]), np.minimum(self.cut, 1)
        edges = [summary(one, axis=1) for one in (self.slack, cut) for summary in (np.max, np.mean)]
        fitted, overall = iou(box + self.moves(), box), both / (self.beyond + 1).prod(axis=1)
        return np.column_stack([self.filled, self.beyond, *edges, fitted, np.sqrt(both), overall])
