import json

import pytest
from PIL import Image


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
