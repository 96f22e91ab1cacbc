import json

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from partloop.cli import main


@pytest.fixture
def put(tmp_path):
    """Writes text, bytes, JSON, or for a (width, height) a photo with a white patch at (0, 0, 10, 5)."""

    def write(name, content=(100, 100), orientation=1):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, tuple):
            image, exif = Image.new("RGB", content), Image.Exif()
            image.paste("white", (0, 0, 10, 5))
            exif[274] = orientation
            image.save(path, exif=exif)
        else:
            content = json.dumps(content) if isinstance(content, dict | list) else content
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture(scope="session")
def boxes():
    """Labels as {photo: [(category, x1, y1, x2, y2), ...]}."""
    return lambda labels: {
        photo.name: [(item.category, *item.box) for item in photo.annotations] for photo in labels.photos
    }


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs a command in the test's folder, with a cache of its own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PARTLOOP_CACHE", str(tmp_path / ".cache"))
    return lambda words: CliRunner().invoke(main, words.split(), catch_exceptions=False)


@pytest.fixture
def scene(tmp_path):
    """Draws a photo that is like no other, or with a `size`, a resized copy of the one with that seed."""

    def draw(name, seed, size=(48, 48)):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        cells = np.random.default_rng(seed).integers(0, 255, (6, 6, 3), np.uint8)
        Image.fromarray(cells).resize(size, Image.Resampling.BICUBIC).save(path)
        return path

    return draw
