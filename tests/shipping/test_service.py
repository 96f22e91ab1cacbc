"""Runs the HTTP service of docs/embedding.md as that page says."""

import io
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import requests
from PIL import Image

import partloop

_PAGE = Path(__file__).parents[2] / "docs" / "embedding.md"


@pytest.fixture(scope="module")
def post(studio, tmp_path_factory):
    folder = tmp_path_factory.mktemp("service")
    code = re.search(r"`service.py`:\n\n```python\n(.*?)```", _PAGE.read_text(), re.DOTALL)[1]
    (folder / "service.py").write_text(code)
    (folder / "dishes.partloop").symlink_to(studio / "hog.partloop")
    command = [sys.executable, "-m", "waitress", "--listen=127.0.0.1:0", "--threads=4", "service:app"]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = next(line.split()[-1] for line in server.stderr if "Serving on" in line)
            yield lambda body: requests.post(f"{address}/detect", data=body, timeout=60)
        finally:
            server.terminate()


def test_requests_at_once_get_what_the_library_finds(post, studio):
    model, photos = partloop.load(studio / "hog.partloop"), sorted(studio.glob("test/*/*.jpg"))
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda photo: post(photo.read_bytes()).json()["detections"], photos))
    assert any(replies) and replies == [model.detect(photo).to_records() for photo in photos]


def test_bad_photos_are_refused_with_a_reason(post, studio):
    huge = io.BytesIO()
    Image.new("1", (8000, 8000)).save(huge, "PNG")
    cut_short = (studio / "test/pizza/000.jpg").read_bytes()[:1000]
    for body, status, reason in (
        (b"", 400, "empty"),
        (b"photo.jpg", 400, "not a JPEG"),
        (cut_short, 400, "cannot read"),
        (huge.getvalue(), 413, "50 million"),
    ):
        reply = post(body)
        assert reply.status_code == status and reason in reply.json()["error"]
