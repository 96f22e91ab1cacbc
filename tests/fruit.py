"""Drawn fruit on a plain table: kinds that are easy to tell apart, and others that lie between them."""

import numpy as np
from PIL import Image, ImageDraw

from partloop.data.labels import Annotation, LabelledPhoto

# Colour, width over height, and whether it has a stalk.
_KINDS = {
    "orange": ((240, 140, 20), 1.0, False),
    "apple": ((190, 30, 35), 1.05, True),
    "lemon": ((240, 215, 50), 1.3, False),
    "peach": ((245, 165, 120), 1.0, True),
}


def fruit_photos(folder, kind, count):
    random, photos = np.random.default_rng(list(kind.encode())), []
    colour, aspect, has_stalk = _KINDS[kind]
    for index in range(count):
        height = random.uniform(50, 80)
        x, y = random.uniform(5, 195 - aspect * height), random.uniform(12, 145 - height)
        box = (x, y, x + aspect * height, y + height)
        image = Image.new("RGB", (200, 150), tuple(random.integers(190, 235) + random.integers(-8, 8, 3)))
        pen, tint = ImageDraw.Draw(image), colour + random.integers(-10, 10, 3)
        for step in np.linspace(0, 1, 12, endpoint=False):  # Lighter towards a highlight.
            inset = np.array([0.35 * aspect, 0.35, -0.65 * aspect, -0.65]) * height * step
            pen.ellipse(list(box + inset), tuple(np.minimum(tint * (0.8 + 0.3 * step), 255).astype(int)))
        if has_stalk:
            middle = x + aspect * height / 2
            pen.line([middle, y + 8, middle + 3, y - 6], (70, 45, 20), 3)
        path = folder / f"{kind}-{index}.png"
        image.save(path)
        photos.append(LabelledPhoto(path.name, path, 200, 150, [Annotation(kind, box)]))
    return photos
