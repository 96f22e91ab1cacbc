"""Whole detection with a mixture of star models on HOG: every window, box regression and suppression."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from partloop._core import Category, Component
from partloop.data import boxes
from partloop.data.boxes import Floats
from partloop.reference.features import CELL, Cells, pyramid
from partloop.reference.scoring import best_placement, correlate, distance_transform


@dataclass(frozen=True)
class Window:
    """A root's top-left cell on a padded level."""

    score: float
    component: int
    level: int
    x: int
    y: int
    filter_boxes: Floats
    """The root's box, then the parts', in pixels and not clipped."""


def detect(image: ArrayLike, category: Category, threshold: float) -> tuple[Floats, Floats]:
    """The boxes and their scores, best first."""
    height, width = np.shape(image)[:2]
    found = windows(pyramid(image, category.interval), category, threshold)
    components = category.components
    placed = boxes.as_array([regress(each, components[each.component], width, height) for each in found])
    visible = (placed[:, 2:] > placed[:, :2]).all(axis=1)
    placed, scores = placed[visible], np.array([each.score for each in found])[visible]
    kept = suppress(placed, category.max_iou, category.max_cover)
    return placed[kept], scores[kept]


def windows(levels: Sequence[Cells], category: Category, threshold: float) -> list[Window]:
    """Every position whose best component reaches the threshold, best first."""
    padded = [_pad(level, category.pad_x + 1, category.pad_y + 1) for level in levels]
    found = [
        window
        for level in range(category.interval, len(levels))
        for window in _search_level(padded, level, category, threshold)
    ]
    return sorted(found, key=lambda window: -window.score)


def _pad(level: Cells, across: int, down: int) -> Cells:
    padded = np.zeros((level.shape[0] + 2 * down, level.shape[1] + 2 * across, level.shape[2]), np.float32)
    padded[..., -1] = 1
    padded[down:-down, across:-across] = level
    return padded


def _shifted(plane: Cells, x: int, y: int, step: int, shape: tuple[int, ...]) -> Cells:
    """plane[y + step * row, x + step * col] for each row and col of `shape`; -inf outside the plane."""
    result = np.full(shape, -np.inf, np.float32)
    top, left = max(-(y // step), 0), max(-(x // step), 0)
    target = result[top:, left:]
    inside = plane[y + step * top :: step, x + step * left :: step][: target.shape[0], : target.shape[1]]
    target[: inside.shape[0], : inside.shape[1]] = inside
    return result


def _search_level(
    padded: Sequence[Cells], level: int, category: Category, threshold: float
) -> Iterator[Window]:
    components, reach, fine_level = category.components, category.reach, level - category.interval
    roots = correlate(padded[level], [component.root for component in components])
    filters = [part.filter for component in components for part in component.parts]
    fine = correlate(padded[fine_level], filters)
    # A level's responses share one grid, as large as the largest of them; roots count if they run there.
    on_fine_level = filters + [each.root for each in components if fine_level >= category.interval]
    smallest = np.min([weights.shape[:2] for weights in on_fine_level or [components[0].root]], axis=0)
    grid = tuple(np.maximum(padded[fine_level].shape[:2] - smallest + 1, 0))
    upcoming = (_shifted(plane, 0, 0, 1, grid) for plane in fine)
    responses = [[next(upcoming) for _ in component.parts] for component in components]

    shape = tuple(np.max([root.shape for root in roots], axis=0))
    scores = np.stack([_shifted(root, 0, 0, 1, shape) for root in roots])
    for score, component, planes in zip(scores, components, responses, strict=True):
        score += component.bias + component.prior[min(level // category.interval, 2)]
        for part, plane in zip(component.parts, planes, strict=True):
            moved = distance_transform(plane, part.deformation, reach)
            score += _shifted(moved, part.anchor_x - category.pad_x, part.anchor_y - category.pad_y, 2, shape)

    best, winner = scores.max(axis=0), scores.argmax(axis=0)
    sizes = [[each.root.shape, *(part.filter.shape for part in each.parts)] for each in components]
    for y, x in np.argwhere(np.isfinite(best) & (best >= threshold)).tolist():
        index = int(winner[y, x])
        places = [(level, x, y)]
        for part, plane in zip(components[index].parts, responses[index], strict=True):
            anchor = 2 * x - category.pad_x + part.anchor_x, 2 * y - category.pad_y + part.anchor_y
            places.append((fine_level, *best_placement(plane, part.deformation, reach, *anchor)))
        yield Window(float(best[y, x]), index, level, x, y, _pixel_boxes(places, sizes[index], category))


def _pixel_boxes(places: ArrayLike, sizes: ArrayLike, category: Category) -> Floats:
    cells = np.array(places, np.float64)
    corners = cells[:, 1:] - (category.pad_x, category.pad_y)
    cell_pixels = CELL * 2 ** (cells[:, :1] / category.interval - 1)
    return np.hstack([corners, corners + np.array(sizes)[:, 1::-1]]) * cell_pixels


def regress(window: Window, component: Component, width: int, height: int) -> Floats:
    """The window's box, moved by where its filters lie, and clipped to the photo."""
    limits = (width, height, width, height)
    box: Floats = window.filter_boxes[0].clip(0, limits)
    if not component.regression or (box[2:] <= box[:2]).any():
        return box
    # The original measures a side from its first pixel to its last.
    sides = np.maximum(box[2:] - box[:2] - 1, 1)
    offsets = (window.filter_boxes[:, :2] + window.filter_boxes[:, 2:] - box[:2] - box[2:]) / 2 / sides
    moved: Floats = box + np.tile(sides, 2) * (
        np.reshape(component.regression, (4, -1)) @ [*offsets.ravel(), 1]
    )
    return moved.clip(0, limits)


def suppress(ranked: Floats, max_iou: float, max_cover: float) -> list[int]:
    """The rows that no stronger, kept box overlaps or covers by more than these shares."""
    kept, left = [], np.arange(len(ranked))
    while len(left):
        kept.append(int(left[0]))
        strongest, weaker = ranked[left[0]], ranked[left[1:]]
        cover = boxes.intersection(strongest, weaker) / boxes.area(weaker)
        left = left[1:][(cover <= max_cover) & (boxes.iou(strongest, weaker) <= max_iou)]
    return kept
