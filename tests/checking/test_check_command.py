"""`partloop check` on drawn photos, with a tiny network."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image, ImageDraw

from partloop import write_labels
from partloop.cli import main
from partloop.data.labels import Annotation, LabelledPhoto, Labels
from tiny_backbone import write_tiny_backbone

COLOURS = {"<b>red</b>": (230, 30, 30), "blue": (30, 30, 230)}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Discs, as COCO splits. Photo 0 lacks its box, 1 has the wrong class, and 2 is copied."""
    folder, random, photos = tmp_path_factory.mktemp("check"), np.random.default_rng(0), []
    for number in range(40):
        name = list(COLOURS)[number % 2]
        image = Image.fromarray(random.integers(90, 170, (8, 8), np.uint8)).convert("RGB").resize((96, 96))
        x, y = random.integers(4, 52, 2).tolist()
        ImageDraw.Draw(image).ellipse((x, y, x + 39, y + 39), COLOURS[name])
        image.save(path := folder / f"{number}.png")
        photos.append(
            LabelledPhoto(path.name, path, 96, 96, [Annotation(name, (x, y, x + 40, y + 40))], split="train")
        )
    photos[0].annotations.clear()
    photos[1].annotations[0] = replace(photos[1].annotations[0], category="<b>red</b>")
    Image.open(photos[2].path).save(folder / "copy.jpg", quality=70)
    photos.append(replace(photos[2], name="copy.jpg", path=folder / "copy.jpg", split="test"))
    write_labels(Labels(list(COLOURS), photos), folder / "set", "coco")
    write_labels(Labels(list(COLOURS), photos[:5]), folder / "few.json")
    write_tiny_backbone(folder / "tiny.onnx", with_maps=True)
    return folder


@pytest.fixture
def check(folder, monkeypatch):
    monkeypatch.setenv("PARTLOOP_CACHE", str(folder / "cache"))
    options = "--backbone", folder / "tiny.onnx", "--threads", 1
    return lambda *given: CliRunner().invoke(
        main, [*map(str, ("check", *given, *options))], catch_exceptions=False
    )


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_it_lists_and_pictures_the_faults_and_leaves_the_input_alone(folder, check, monkeypatch):
    before = contents(folder / "set")
    monkeypatch.chdir(folder / "set")
    result = check(".", "--json")
    assert result.exit_code == 0 and contents(folder / "set") == before
    findings = [json.loads(line) for line in result.stdout.splitlines()]
    assert findings == sorted(findings, key=lambda one: -one["probability"])
    first = {one["kind"]: one for one in findings[:3]}
    photos = {kind: Path(one["image"]).name for kind, one in first.items()}
    assert photos == {"missing": "0.png", "wrong_class": "1.png", "near_copy": "2.png"}
    assert first["wrong_class"]["fix"] == {"category": "blue", "box": first["wrong_class"]["box"]}
    assert first["near_copy"]["copy_of"].endswith("copy.jpg")
    page = (folder / "set-check.html").read_text()
    assert "change &lt;b&gt;red&lt;/b&gt; to blue" in page and "<b>red" not in page
    assert page.count("<figure") == len(findings) + 1


def test_a_broken_photo_and_categories_with_no_detector_are_reported(folder, check, tmp_path):
    write_labels(folder / "set", tmp_path / "set", "coco")
    photo = next((tmp_path / "set").rglob("7.png"))
    photo.write_bytes(photo.read_bytes()[:200])
    result = check(tmp_path / "set", "--detectors", 0, "--subset", "train", "-o", tmp_path / "page.html")
    assert result.exit_code == 1 and "7.png" in result.stderr and "were not looked for" in result.stderr
    assert "wrong class" in result.stdout.splitlines()[0] and "near copy" not in result.stdout
    assert "were not looked for" in (tmp_path / "page.html").read_text()


def test_refusals(folder, check, tmp_path):
    assert (
        "8 or more photos with boxes; there are 4"
        in check(folder / "few.json", "-o", tmp_path / "a.html").stderr
    )
    assert "is an input" in check(folder / "few.json", "-o", folder / "few.json").stderr
