"""Runs the Python blocks of each page in order, but for those under a `<!-- not run: REASON -->` line."""

import re
import shutil
import socket
from pathlib import Path
from textwrap import dedent

import pytest

import partloop
from clips import write_clip
from partloop import context
from partloop.backbone import FeatureCache, open_backbone
from partloop.photos import read_photo

_ROOT = Path(__file__).parents[2]
_BLOCK = re.compile(r"^ *(<!-- not run: .+ -->\n+ *)?```python\n((?s:.*?))^ *```", re.MULTILINE)
_PAGES = [
    page
    for page in (_ROOT / "README.md", *sorted(_ROOT.glob("docs/*.md")))
    if _BLOCK.search(page.read_text())
]


@pytest.fixture
def scene(page, studio, tmp_path, monkeypatch):
    """The files that the pages name. All the models and labels are of pizza and burger."""
    folder = shutil.copytree(studio, tmp_path / "scene")
    monkeypatch.chdir(folder)
    shutil.copy("search.json", "labels.json")
    shutil.copytree("test", "photos")
    for name in ("model", "dishes"):
        shutil.copy("hog.partloop", f"{name}.partloop")
    labels = partloop.read_labels("labels.json")
    shutil.copy(next(photo.path for photo in labels.photos if photo.objects("pizza")), "photo.jpg")
    if "detect_video" in page.read_text():
        write_clip(Path("lunch.mp4"), [read_photo("photo.jpg")] * 6)
    if "scenes.context" in page.read_text():
        cache = FeatureCache(open_backbone("tiny.onnx"))
        context.train(labels, "one-hot", cache=cache).save(Path("scenes.context"))


def refuse_the_network(monkeypatch):
    look_up = socket.getaddrinfo

    def only_loopback(host, *arguments, **options):
        if host not in ("127.0.0.1", "localhost"):
            pytest.fail(f"an example called {host}; mark it as not run")
        return look_up(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)


@pytest.mark.parametrize("page", _PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, scene, monkeypatch, request):
    text, names = page.read_text(), {"__name__": "example"}
    if "<!-- needs the backbone -->" in text:
        request.getfixturevalue("dinov2")
    refuse_the_network(monkeypatch)
    for block in _BLOCK.finditer(text):
        code = compile("\n" * text.count("\n", 0, block.start(2)) + dedent(block[2]), page, "exec")
        if not block[1]:
            exec(code, names)
