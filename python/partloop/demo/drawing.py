"""Cartoon photos: dishes on a cluttered table, among things that look like them."""

import math
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance

from partloop.data.boxes import Box, iou_matrix
from partloop.data.labels import Annotation

Random = np.random.Generator
SIZE = (200, 150)
_FINE = 2
"""Everything is drawn this many times too large and then shrunk, which smooths its edges."""
_SIDE = 200
"""Each thing is drawn on a square of this side."""
Painter = Callable[[ImageDraw.ImageDraw, Random], None]


def _colour(random: Random, low: int = 40, high: int = 230) -> tuple[int, ...]:
    return tuple(random.integers(low, high, 3).tolist())


def _on_circle(angle: float, radius: float) -> tuple[float, float]:
    return 100 + radius * math.cos(angle), 100 + radius * math.sin(angle)


def _pizza(pen: ImageDraw.ImageDraw, random: Random) -> None:
    pen.circle((100, 100), 98, "#c98a3d", "#7d4d1a", 3)
    pen.circle((100, 100), 82, "#f6d462", "#c4432b", 6)
    turn = random.normal(0, 0.15)
    for piece in range(6):
        angle = turn + piece * math.tau / 6
        pen.line([(100, 100), _on_circle(angle, 96)], "#8a5a1e", 4)
        if random.random() < 0.85:
            topping = "#b5281e" if random.random() < 0.7 else "#3f7d33"
            pen.circle(
                _on_circle(angle + math.tau / 12, random.uniform(42, 62)), random.uniform(9, 14), topping
            )


def _burger(pen: ImageDraw.ImageDraw, random: Random) -> None:
    top = random.uniform(78, 100)
    pen.rounded_rectangle((10, 155, 190, 198), 20, "#d99a48", "#7d4d1a", 3)
    pen.rounded_rectangle((2, top + 32, 198, 160), 16, "#4f2c18")
    pen.polygon([(12, top + 26), (188, top + 26), (random.uniform(70, 130), top + 52)], "#f8c630")
    pen.rounded_rectangle((10, top + 12, 190, top + 28), 7, "#d23a28")
    for x in range(16, 200, 24):
        pen.circle((x, top + 2), 14, "#5aa83c")
    pen.chord((6, 2, 194, 2 * top), 180, 360, "#e0a24e", "#7d4d1a", 3)
    for x, y in random.uniform((50, 25), (150, top - 15), (8, 2)):
        pen.ellipse((x - 4, y - 2, x + 4, y + 2), "#fdf1d2")


def _clock(pen: ImageDraw.ImageDraw, random: Random) -> None:
    pen.circle((100, 100), 98, "#f4efe2", _colour(random, high=160), 14)
    for hour in range(12):
        pen.line([_on_circle(hour * math.tau / 12, radius) for radius in (68, 80)], "#333", 4)
    for length in (45, 66):
        pen.line([(100, 100), _on_circle(random.uniform(0, math.tau), length)], "#222", 6)


def _wheel(pen: ImageDraw.ImageDraw, random: Random) -> None:
    spokes, turn, colour = int(random.integers(4, 10)), random.random(), _colour(random, high=170)
    pen.circle((100, 100), 98, None, colour, 16)
    for spoke in range(spokes):
        pen.line([(100, 100), _on_circle(turn + spoke * math.tau / spokes, 90)], colour, 6)
    pen.circle((100, 100), 18, colour)


def _macaron(pen: ImageDraw.ImageDraw, random: Random) -> None:
    colour = _colour(random, low=130)
    pen.rectangle((16, 80, 184, 120), "#fbf3e4")
    pen.chord((2, 10, 198, 166), 180, 360, colour, "#554", 3)
    pen.chord((2, 40, 198, 190), 0, 180, colour, "#554", 3)


def _books(pen: ImageDraw.ImageDraw, random: Random) -> None:
    for y in range(0, 200, 50):
        left = random.uniform(0, 30)
        pen.rounded_rectangle((left, y, left + 168, y + 48), 6, _colour(random), "#222", 3)


DISHES: dict[str, Painter] = {"pizza": _pizza, "burger": _burger}
_LOOKALIKES = (_clock, _wheel, _macaron, _books)


def draw_photo(dishes: list[str], random: Random) -> tuple[Image.Image, list[Annotation]]:
    """A photo of these dishes, as far as they fit, and their boxes."""
    width, height = (side * _FINE for side in SIZE)
    photo = Image.new("RGB", (width, height), _colour(random, 120, 220))
    pen = ImageDraw.Draw(photo)
    for x, y, across, down in random.uniform((-40, -40, 10, 10), (width, height, 130, 130), (14, 4)):
        shape = (pen.line, pen.ellipse, pen.rectangle)[random.integers(3)]
        shape((x, y, x + across, y + down), fill=_colour(random, 90, 225), width=4)

    others = [_LOOKALIKES[index] for index in random.integers(len(_LOOKALIKES), size=2 - bool(dishes))]
    taken: list[Box] = []
    annotations = []
    for name, paint in [*((dish, DISHES[dish]) for dish in dishes), *(("", other) for other in others)]:
        thing = Image.new("RGBA", (_SIDE, _SIDE))
        paint(ImageDraw.Draw(thing), random)
        side = random.uniform(54, 92) * _FINE
        thing = thing.resize((round(side), round(side * random.uniform(0.82, 1))))
        thing = thing.rotate(random.normal(0, 7), Image.Resampling.BICUBIC, expand=True)
        thing = thing.crop(thing.getbbox())
        for x, y in random.integers(0, (width - thing.width, height - thing.height), (20, 2)).tolist():
            box = (x / _FINE, y / _FINE, (x + thing.width) / _FINE, (y + thing.height) / _FINE)
            if iou_matrix(box, taken).max(initial=0) < 0.08:
                photo.paste(thing, (x, y), thing)
                taken.append(box)
                annotations += [Annotation(name, box)] if name else []
                break

    lit = ImageEnhance.Brightness(photo.reduce(_FINE)).enhance(random.uniform(0.75, 1.1))
    grainy = np.asarray(lit) + random.normal(0, 4, (SIZE[1], SIZE[0], 1))
    return Image.fromarray(grainy.clip(0, 255).astype(np.uint8)), annotations
