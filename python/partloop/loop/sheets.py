"""Sheets of tiles: which boxes to put up for confirming, and the checks that are planted among them."""

import math
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from partloop.consensus import Consensus
from partloop.data.boxes import Box, iou_matrix
from partloop.data.predictions import Prediction
from partloop.data.tasks import Kind, Question, Response, Task, Tile, latest_responses

SHEET = 20
"""The most tiles on a sheet, besides planted checks."""
MOST_TRIES = 3
"""How often a photo is put up for confirming, each time with other boxes."""
_PLANTED_TO_TAP, _PLANTED_TO_LEAVE = 3, 2
_SURE = 0.2
"""A settled label with less doubt than this may serve as a planted check."""
_SAME_BOX = 0.7


class Proposal(NamedTuple):
    """Boxes for every category of a photo, and the probability that a person calls them all right."""

    tile: Tile
    probability: float

    @property
    def boxes(self) -> int:
        return sum(len(question.boxes) for question in self.tile)


def _counts(presence: float, found: Sequence[Prediction]) -> list[float]:
    """For each k from 0, the probability that the photo's objects are exactly the best k predictions."""
    beliefs = [one.probability for one in found]
    first = min(0.9, max(0.3, beliefs[0] / max(presence, 1e-3))) if found else 0
    return [1 - presence] + [
        presence * first * math.prod(beliefs[1:count]) * math.prod(1 - belief for belief in beliefs[count:])
        for count in range(1, len(found) + 1)
    ]


def propose(
    image: str,
    presence: Mapping[str, float],
    predictions: Mapping[str, Sequence[Prediction]],
    rejected: Sequence[Tile],
) -> Proposal | None:
    """The likeliest label with at least one box, leaving out those that were put up before.

    presence: the probability of each category that the tile is to cover.
    """
    if len(rejected) >= MOST_TRIES:
        return None
    odds = {name: _counts(belief, predictions.get(name, ())) for name, belief in presence.items()}
    likeliest = {name: int(np.argmax(row)) for name, row in odds.items()}
    variants = (likeliest | {name: count} for name, row in odds.items() for count in range(len(row)))
    proposals = (
        Proposal(
            tuple(
                Question(image, name, tuple(one.box for one in predictions.get(name, ())[:count]))
                for name, count in counts.items()
            ),
            math.prod(odds[name][count] for name, count in counts.items()),
        )
        for counts in variants
        if any(counts.values())
    )
    ranked = sorted(proposals, key=lambda proposal: -proposal.probability)
    return next((one for one in ranked if not any(_is_same(one.tile, old) for old in rejected)), None)


def _is_same(first: Tile, second: Tile) -> bool:
    earlier = {question.category: question.boxes for question in second}
    return all(
        len(question.boxes) == len(boxes := earlier.get(question.category, ()))
        and bool((iou_matrix(question.boxes, boxes).max(axis=1, initial=0) >= _SAME_BOX).all())
        for question in first
    )


def overrepresented(responses: Sequence[Response]) -> set[str]:
    """The confirmed photos to leave out of an estimate, so that it does not flatter the detector.

    A photo that the detector got right is labelled by its tile, and one that it got wrong only once somebody
    draws on it. So the same share of the right ones is scored as has been drawn of the wrong ones.
    """
    shown, wrong, drawn = set[str](), set[str](), set[str]()
    for response in latest_responses(responses):
        if not response.task.kind.is_sheet:
            drawn.update(answer.image for answer in response.answers)
        elif response.task.kind is Kind.CONFIRM and not response.is_skip and not response.fails_checks:
            for index, tile in enumerate(response.task.tiles):
                if tile[0].planted is None:
                    (wrong if index in response.tapped else shown).add(tile[0].image)
    right = sorted(shown - wrong - drawn, key=lambda image: zlib.crc32(image.encode(errors="replace")))
    share = len(wrong & (drawn | shown)) / len(wrong) if wrong else 1
    return set(right[round(share * len(right)) :])


class Planter:
    """Makes a stranger's sheets, with tiles of known labels among the real ones."""

    def __init__(self, consensus: Consensus, usable: Iterable[str], random: np.random.Generator) -> None:
        images = set(usable)
        self._random = random
        self._known: dict[str, dict[str, tuple[Box, ...]]] = {}
        for (image, category), verdict in consensus.verdicts.items():
            sure = verdict.settled and verdict.doubt < _SURE and not verdict.disputed and not verdict.by_model
            if sure and image in images:
                self._known.setdefault(image, {})[category] = tuple(one.box for one in verdict.objects)

    def _tiles(self, categories: Sequence[str], with_boxes: bool) -> list[Tile]:
        tiles = [
            tuple(Question(image, name, labels[name]) for name in categories)
            for image, labels in self._known.items()
            if all(name in labels for name in categories)
            and any(labels[name] for name in categories) == with_boxes
        ]
        return [tiles[index] for index in self._random.permutation(len(tiles))]

    def checks(self, kind: Kind, categories: Sequence[str], beside: Iterable[str] = ()) -> list[Tile] | None:
        """One sheet's planted tiles, of other photos than `beside`. None if too few labels are sure."""
        taken = set(beside)
        boxed, empty = (
            [tile for tile in self._tiles(categories, with_boxes) if tile[0].image not in taken]
            for with_boxes in (True, False)
        )
        to_tap = boxed[:_PLANTED_TO_TAP]
        to_leave = (empty if kind is Kind.SCREEN else boxed[_PLANTED_TO_TAP:])[:_PLANTED_TO_LEAVE]
        if len(to_tap) + len(to_leave) < _PLANTED_TO_TAP + _PLANTED_TO_LEAVE:
            return None

        def plant(question: Question, tap: bool) -> Question:
            boxes = () if kind is Kind.SCREEN else question.boxes
            return replace(question, boxes=tuple(map(self._spoil, boxes)) if tap else boxes, planted=tap)

        return [
            tuple(plant(question, tap) for question in tile)
            for tiles, tap in ((to_tap, True), (to_leave, False))
            for tile in tiles
        ]

    def _spoil(self, box: Box) -> Box:
        """A corner of the box, which no one who looks takes for the object."""
        x1, y1, x2, y2 = box
        width, height = np.array([x2 - x1, y2 - y1]) * self._random.uniform(0.3, 0.45, 2)
        left = x1 if self._random.random() < 0.5 else x2 - width
        top = y1 if self._random.random() < 0.5 else y2 - height
        return float(left), float(top), float(left + width), float(top + height)

    def mix(self, tiles: Sequence[Tile], checks: Sequence[Tile]) -> list[Tile]:
        mixed = [*tiles, *checks]
        return [mixed[index] for index in self._random.permutation(len(mixed))]


def make_sheets(kind: Kind, tiles: Sequence[Tile], planter: Planter | None) -> Iterator[Task]:
    """Sheets of about equal size. With a `planter`, one that can get no checks is left out."""
    count = math.ceil(len(tiles) / SHEET)
    for index in range(count):
        sheet = list(tiles[len(tiles) * index // count : len(tiles) * (index + 1) // count])
        if planter:
            categories = [*dict.fromkeys(question.category for tile in sheet for question in tile)]
            if not (checks := planter.checks(kind, categories, (tile[0].image for tile in sheet))):
                continue
            sheet = planter.mix(sheet, checks)
        yield Task(kind, tuple(question for tile in sheet for question in tile))
