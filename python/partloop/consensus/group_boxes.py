"""Group boxes: one box around several objects. Workers who draw them agree, so a vote cannot tell.

Where s workers drew the pieces and the workers in G drew one box around them:

    odds(several objects) = prod_{w in G} min(rate[w], MAX_RATE) / SPLITTING^s

rate[w] is how often w drew a group box on other photos, shrunk towards the crowd's rate.
"""

import numpy as np

from partloop.consensus.groups import Flags, largest, pairs, total, winners
from partloop.consensus.table import Table
from partloop.data.boxes import Floats, area, intersection, iou

GROUP_RATE = 0.15
"""How often an unknown crowd draws a group box, when there are several objects."""
CROWD_PHOTOS = 1.0
"""How many photos the crowd's rate counts for in a worker's own. Few, since workers differ widely."""
SPLITTING = 0.02
"""The odds that one object is drawn as several."""
MAX_RATE = 0.35
"""This caps the rate, so one worker who draws pieces outvotes three at the most."""
PRIOR_PHOTOS = 4.0
MAX_SEVERAL = 0.7
"""The share of photos with several objects is taken to be no more, so a lone box can always be right."""


class GroupBoxes:
    def __init__(self, table: Table) -> None:
        self._table = table
        questions, workers = len(table.questions), len(table.workers)
        person = ~table.is_detector[table.worker]
        self._drew = drew = person & (table.box_counts > 0)
        several = person & (table.box_counts > 1)
        self._splitters = splitters = total(table.question, several, questions)
        around = _surrounds_pieces(table, several)

        tried = drew & (splitters[table.question] > 0)
        fair = tried & (splitters[table.question] > several)
        # Each answer is judged by the crowd's and its worker's record on the other photos.
        events, trials = (total(table.question, flags, questions) for flags in (around & fair, fair))
        crowd = (events.sum() - events + GROUP_RATE * PRIOR_PHOTOS) / (trials.sum() - trials + PRIOR_PHOTOS)
        grouped = total(table.worker, around, workers)[table.worker] - around
        chances = total(table.worker, tried, workers)[table.worker] - tried
        self._log_rate = np.log((grouped + CROWD_PHOTOS * crowd[table.question]) / (chances + CROWD_PHOTOS))

        each = np.minimum(self._log_rate, np.log(MAX_RATE))
        odds = total(table.question, each * around * drew, questions) - splitters * np.log(SPLITTING)
        odds[table.question[several & table.is_truth[table.worker]]] = np.inf
        self.answers: Flags = around & (odds[table.question] > 0) & ~table.is_truth[table.worker]
        """Those whose box surrounds objects that someone else drew apart."""

    def all_grouped(self, presence: Floats) -> Floats:
        """For each question on which nobody drew more than one box, the probability of a group box."""
        table, count = self._table, self._table.category.max() + 1
        all_group = np.exp(total(table.question, self._log_rate * self._drew, len(presence)))
        weight = presence * (total(table.question, self._drew, len(presence)) > 0)
        photos = total(table.category, weight, count) + PRIOR_PHOTOS
        several = (self._splitters > 0) * 1.0
        for _ in range(3):
            share = total(table.category, weight * several, count) / photos
            share = np.minimum(share, MAX_SEVERAL)[table.category]
            several = np.where(self._splitters > 0, 1, share * all_group / (share * all_group + 1 - share))
        return np.where(self._splitters > 0, 0, several)


def _surrounds_pieces(table: Table, several: Flags) -> Flags:
    """The answers whose only box fits several boxes of the fullest answer better than any one of them."""
    candidates = np.flatnonzero(several)
    merit = np.where(table.is_truth[table.worker], np.inf, table.box_counts)[candidates]
    pieces = np.flatnonzero(np.isin(table.answer, candidates[winners(table.question[candidates], merit)]))
    lone = np.flatnonzero(table.box_counts[table.answer] == 1)
    row, column = pairs(table.box_question[lone], table.box_question[pieces])
    outer, piece = table.boxes[lone[row]], table.boxes[pieces[column]]
    best_piece = largest(row, iou(outer, piece), len(lone))

    inside = intersection(outer, piece) > 0.6 * area(piece)
    row, piece = row[inside], piece[inside]
    starts = np.flatnonzero(np.diff(row, prepend=-1))
    hull = np.hstack([np.minimum.reduceat(piece[:, :2], starts), np.maximum.reduceat(piece[:, 2:], starts)])
    row = row[starts]
    fits = iou(table.boxes[lone[row]], hull) > np.maximum(1.2 * best_piece[row], 0.5)
    around = np.zeros(len(table.question), dtype=bool)
    around[table.answer[lone[row[fits]]]] = True
    return around
