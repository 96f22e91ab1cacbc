"""Seeded pictures that differ from one another as photos do."""

import io

import numpy as np
from PIL import Image, ImageDraw


def picture(seed, size=(128, 96)):
    coarse = np.random.default_rng(seed).integers(0, 256, (9, 12, 3), np.uint8)
    return Image.fromarray(coarse).resize(size, Image.Resampling.BICUBIC)


def encode(image, format="JPEG", **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def jpeg(seed, **options):
    return encode(picture(seed), **options)


def notice():
    image = Image.new("RGB", (500, 374), (242, 242, 242))
    ImageDraw.Draw(image).text((90, 170), "This photo is no longer available", fill="grey", font_size=22)
    return encode(image, "PNG")
